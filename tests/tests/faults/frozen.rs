//! A peer that has stopped holds up nobody for long, costs bounded memory, and has its loss counted.

use zmtp_mio::{
    Admit, Event, Options, Pub, Pull, Push, Reason, Security, SocketType, WhenFull, keys,
};
use zmtp_tests::{conversation::PAIRINGS, *};

use crate::{Suite, gauges};

const POLICIES: [WhenFull; 2] = [WhenFull::Wait, WhenFull::Drop];

pub(crate) fn cases(suite: &mut Suite) {
    case!(suite, what_a_frozen_subscriber_misses_is_counted, api in APIS, peer in BOTH, wire in WIRES, policy in POLICIES);
    case!(suite, an_only_subscriber_is_waited_for, api in APIS, peer in BOTH, wire in WIRES);
    case!(suite, large_messages_stay_within_the_byte_limit, api in APIS, wire in WIRES, policy in POLICIES);
    case!(suite, a_frozen_pull_holds_a_bounded_share, api in APIS, peer in BOTH, wire in WIRES);
    case!(suite, what_a_killed_pull_never_got_goes_to_the_next, api in APIS, peer in BOTH, wire in WIRES);
    case!(suite, a_subscriber_whose_application_is_stuck_is_passed_over, api in APIS, wire in WIRES);
    case!(suite, an_encrypted_queue_is_handed_on_whole, api in APIS);
    case!(suite, a_peer_is_killed_while_a_huge_message_is_written, api in APIS, wire in WIRES);
    case!(suite, a_killed_peer_gives_one_event, api in APIS, peer in BOTH, wire in WIRES);
    case!(suite, a_flood_does_not_starve_a_quiet_sender, api in APIS);
}

fn what_a_frozen_subscriber_misses_is_counted(
    api: Api,
    peer: Peer,
    wire: Transport,
    policy: WhenFull,
) {
    // More than the queue, the reserve of 16 MiB and the kernel hold.
    const COUNT: u64 = 4000;
    let options = Options::new().when_full(policy).stall_timeout(ms(500)).queue_limit(MIB);
    let (mut publisher, endpoint) = api.bound::<Pub>(wire.vacant(), options);
    let monitor = publisher.monitor();
    let frozen = Process::counter(peer, SocketType::Sub, &endpoint);
    let mut fast = Party::new(peer, SocketType::Sub, "").connect(&endpoint);
    publisher.wait_for_subscribers(2, PATIENCE).unwrap();
    frozen.freeze();

    // In step, so that the fast one is fast however busy the machine is.
    for round in (0..COUNT).step_by(100).map(|first| first..first + 100) {
        round.clone().for_each(|n| publisher.send(numbered(n, 8 * KIB)).unwrap());
        round.for_each(|n| assert_eq!(number(&fast.recv()), n));
    }
    expect_event!(monitor, Event::PeerPassedOver { .. });
    frozen.thaw();
    let reported = await_event(&monitor, |event| match event {
        Event::PeerResumed { dropped, .. } => Some(*dropped),
        _ => None,
    });
    publisher.send(numbered(END, 8)).unwrap();
    assert!(reported > 0);
    assert_eq!(frozen.count() + reported, COUNT);
    assert_eq!(publisher.stats().dropped, reported);
}

fn an_only_subscriber_is_waited_for(api: Api, peer: Peer, wire: Transport) {
    let (mut publisher, endpoint) =
        api.bound::<Pub>(wire.vacant(), Options::new().stall_timeout(ms(20)));
    let frozen = Process::counter(peer, SocketType::Sub, &endpoint);
    publisher.wait_for_subscribers(1, PATIENCE).unwrap();
    frozen.freeze();
    let sent = fill(&publisher.monitor(), KIB, |body, limit| publisher.send_timeout(body, limit));
    frozen.thaw();
    publisher.send(numbered(END, 8)).unwrap();
    assert_eq!(frozen.count(), sent);
}

fn large_messages_stay_within_the_byte_limit(api: Api, wire: Transport, policy: WhenFull) {
    let options = Options::new().when_full(policy).stall_timeout(ms(200)).linger(ms(0));
    let (mut publisher, endpoint) = api.bound::<Pub>(wire.vacant(), options);
    let frozen = Process::counter(Peer::Libzmq, SocketType::Sub, &endpoint);
    publisher.wait_for_subscribers(1, PATIENCE).unwrap();
    frozen.freeze();
    let body = numbered(0, MIB);
    // The queue, one message that crosses its limit, and one that waits for room.
    gauges::cap_memory(4 * MIB + 2 * MIB + MIB / 2);
    let accepted = (0..1000).take_while(|_| publisher.send_timeout(&body, ms(500)).is_ok()).count();
    match policy {
        WhenFull::Wait => assert_eq!(publisher.stats().dropped, 0),
        WhenFull::Drop => assert!(accepted == 1000 && publisher.stats().dropped > 950),
    }
}

fn a_frozen_pull_holds_a_bounded_share(api: Api, peer: Peer, wire: Transport) {
    const COUNT: u64 = 20_000;
    let (mut push, endpoint) = api.bound::<Push>(wire.vacant(), Options::new());
    let pulls = [(); 2].map(|()| Process::counter(peer, SocketType::Pull, &endpoint));
    push.wait_for_peers(2, PATIENCE).unwrap();
    pulls[0].freeze();
    (0..COUNT).for_each(|n| push.send_timeout(numbered(n, 4 * KIB), PATIENCE).unwrap());
    pulls[0].thaw();
    push.flush().unwrap();
    (0..2).for_each(|_| push.send(numbered(END, 8)).unwrap());
    let shares = pulls.map(|pull| pull.count());
    assert_eq!(shares[0] + shares[1], COUNT);
    // Its queue, and the kernel's buffers.
    assert!(shares[0] as usize * 4 * KIB < 16 * MIB, "{shares:?}");
}

fn what_a_killed_pull_never_got_goes_to_the_next(api: Api, peer: Peer, wire: Transport) {
    let (mut push, endpoint) = api.bound::<Push>(wire.vacant(), Options::new());
    let (monitor, doomed) = (push.monitor(), Process::counter(peer, SocketType::Pull, &endpoint));
    push.wait_for_peers(1, PATIENCE).unwrap();
    doomed.freeze();
    let sent = fill(&monitor, KIB, |body, limit| push.send_timeout(body, limit));
    let queued = (push.stats().queued_bytes / (KIB + 9)) as u64;
    drop(doomed);
    expect_event!(monitor, Event::Disconnected { dropped: 0 | 1, .. });

    let mut next = Party::new(peer, SocketType::Pull, "").connect(&endpoint);
    let first = number(&next.recv());
    // The kernel may have taken a little more before the connection broke.
    assert!(sent - first > queued * 9 / 10, "{first} of {sent}, with {queued} queued");
    (first + 1..sent).for_each(|n| assert_eq!(number(&next.recv()), n));
}

/// Its background thread still runs, and must not vouch for it.
fn a_subscriber_whose_application_is_stuck_is_passed_over(api: Api, wire: Transport) {
    let (mut publisher, endpoint) =
        api.bound::<Pub>(wire.vacant(), Options::new().stall_timeout(ms(500)));
    let [_stuck, mut live] =
        [(); 2].map(|()| Party::ours(api, SocketType::Sub, "", eager()).connect(&endpoint));
    publisher.wait_for_subscribers(2, PATIENCE).unwrap();
    while publisher.stats().dropped == 0 {
        publisher.send_timeout(numbered(0, 64 * KIB), PATIENCE).unwrap();
        live.recv();
    }
    assert!(publisher.close_timeout(ms(0)).is_err());
}

fn an_encrypted_queue_is_handed_on_whole(api: Api) {
    let key = keys::generate().unwrap();
    let client = Security::curve_client(keys::generate().unwrap(), key.public_key());
    let server = Options::new().security(Security::curve_server(key, Admit::any()));
    let (mut push, endpoint) = api.bound::<Push>(Transport::Tcp.vacant(), server);
    let pull = || {
        Party::ours(api, SocketType::Pull, "", eager().security(client.clone()).queue_limit(KIB))
            .connect(&endpoint)
    };
    let (monitor, doomed) = (push.monitor(), pull());
    push.wait_for_peers(1, PATIENCE).unwrap();
    let sent = fill(&monitor, KIB, |body, limit| push.send_timeout(body, limit));
    drop(doomed);
    expect_event!(monitor, Event::Disconnected { dropped: 0 | 1, .. });
    let mut next = pull();
    (number(&next.recv()) + 1..sent).for_each(|n| assert_eq!(number(&next.recv()), n));
}

/// It is written from the caller's memory, and has more pieces than one system call takes.
fn a_peer_is_killed_while_a_huge_message_is_written(api: Api, wire: Transport) {
    let (mut push, endpoint) = api.bound::<Push>(wire.vacant(), Options::new());
    let (monitor, frames) = (push.monitor(), vec![numbered(1, 8 * KIB); 5000]);
    let doomed = Process::counter(Peer::Libzmq, SocketType::Pull, &endpoint);
    push.wait_for_peers(1, PATIENCE).unwrap();
    doomed.freeze();
    push.send_multipart(&frames).unwrap();
    drop(doomed);
    expect_event!(monitor, Event::Disconnected { dropped: 1, .. });

    let mut next = api.dialing::<Pull>(&endpoint, Options::new());
    push.send_multipart(&frames).unwrap();
    assert!(next.recv_timeout(PATIENCE).unwrap().iter().eq(&frames));
}

fn a_killed_peer_gives_one_event(api: Api, peer: Peer, wire: Transport) {
    for (near_type, far_type) in PAIRINGS.into_iter().flat_map(|(a, b)| [(a, b), (b, a)]) {
        let endpoint = wire.vacant();
        let near = Party::ours(api, near_type, "near", eager()).bind(&endpoint);
        let (monitor, far) = (near.monitor(), Process::client(peer, far_type, "far", &endpoint));
        expect_event!(monitor, Event::HandshakeDone { .. });
        drop(far);
        let event = monitor.recv_timeout(PATIENCE).unwrap();
        assert!(
            matches!(
                event,
                Event::Disconnected { reason: Reason::ClosedByPeer | Reason::Io(_), .. }
                    | Event::Disconnected {
                        reason: Reason::Protocol(zmtp_mio::ProtocolError::Truncated),
                        ..
                    }
            ),
            "{near_type}: {event}"
        );
        drop(near);
        assert_eq!(monitor.map(|event| event.to_string()).next(), None);
    }
}

fn a_flood_does_not_starve_a_quiet_sender(api: Api) {
    let (mut pull, endpoint) = api.bound::<Pull>(Transport::Tcp.vacant(), Options::new());
    let mut flood = api.dialing::<Push>(&endpoint, Options::new().linger(ms(0)));
    fill(&flood.monitor(), 256, |body, limit| flood.send_timeout(body, limit));
    let mut quiet = Raw::join(&endpoint, "PUSH");
    for _ in 0..10 {
        quiet.write(&raw::message(&[b"quiet"]));
        quiet.sync();
        assert!((0..100).any(|_| pull.recv().unwrap()[0] == *b"quiet"));
    }
}
