//! Heartbeats notice a link that has gone silent, and spare one whose reader has only paused.

use std::{
    thread,
    time::{Duration, Instant},
};

use zmtp_mio::{
    Endpoint, Error, Event, Heartbeat, Monitor, Options, ProtocolError, Pub, Pull, Reason,
    SocketType,
};
use zmtp_tests::*;

use crate::Suite;

pub(crate) fn cases(suite: &mut Suite) {
    case!(suite, a_subscriber_notices_a_jammed_relay_and_resubscribes, api in APIS, peer in BOTH);
    case!(suite, a_publisher_with_a_full_queue_notices_a_jammed_relay, api in APIS, peer in BOTH);
    case!(suite, what_a_jammed_relay_swallows_is_left_in_doubt, api in APIS, peer in BOTH);
    case!(suite, a_close_without_limit_notices_a_jammed_relay, api in APIS, peer in BOTH);
    case!(suite, a_close_waits_for_a_paused_peer_that_pings, api in APIS, wire in WIRES);
    case!(suite, a_subscriber_may_pause_past_its_own_timeout, api in APIS, peer in BOTH, wire in WIRES);
    case!(suite, a_subscriber_may_pause_past_the_timeout_of_its_publisher, api in APIS, peer in BOTH);
    case!(suite, a_thawed_process_reads_before_it_blames_its_peer);
    case!(suite, our_pings_do_not_cost_a_closing_libzmq_its_tail, api in APIS);
    case!(suite, a_subscriber_without_heartbeats_may_pause_too, api in APIS, peer in BOTH);
}

const TIMEOUT_MS: u64 = 2000;

fn beating() -> Options {
    eager().heartbeat(Heartbeat::new(ms(100), ms(TIMEOUT_MS)))
}

fn a_subscriber_notices_a_jammed_relay_and_resubscribes(api: Api, peer: Peer) {
    let endpoint = Transport::Tcp.vacant();
    let mut publisher = Party::new(peer, SocketType::Pub, "").bind(&endpoint);
    let relay = Relay::to(&endpoint);
    let mut subscriber = Party::ours(api, SocketType::Sub, "", beating()).connect(&relay.endpoint);
    let monitor = subscriber.monitor();
    let mut publish_until_heard = |body: &str| {
        while subscriber.take_turn("").is_none_or(|heard| heard != body) {
            publisher.send(body);
        }
    };
    publish_until_heard("before");
    relay.jam();
    let reason = await_event(&monitor, ending);
    assert!(matches!(reason, Reason::Protocol(ProtocolError::HeartbeatTimeout)), "{reason}");
    publish_until_heard("after");
}

fn a_publisher_with_a_full_queue_notices_a_jammed_relay(api: Api, peer: Peer) {
    let (mut publisher, endpoint) = api.bound::<Pub>(Transport::Tcp.vacant(), beating());
    let (monitor, relay) = (publisher.monitor(), Relay::to(&endpoint));
    let _subscriber = Party::new(peer, SocketType::Sub, "").connect(&relay.endpoint);
    publisher.wait_for_subscribers(1, PATIENCE).unwrap();
    relay.jam();
    while publisher.subscribers() > 0 {
        publisher.send_timeout(numbered(0, 8 * KIB), PATIENCE).unwrap();
    }
    let dropped = await_event(&monitor, |event| match event {
        Event::Disconnected {
            reason: Reason::Protocol(ProtocolError::HeartbeatTimeout),
            dropped,
            ..
        } => Some(*dropped),
        _ => None,
    });
    assert!(dropped > 0);
    assert_eq!(publisher.stats().dropped, dropped);
}

/// A publisher that has written one message into a relay that forwards no more.
fn jammed_after_one(api: Api, peer: Peer) -> (Either<Pub>, Monitor, (Relay, Party)) {
    let (mut publisher, endpoint) =
        api.bound::<Pub>(Transport::Tcp.vacant(), beating().linger(Duration::MAX));
    let (monitor, relay) = (publisher.monitor(), Relay::to(&endpoint));
    let subscriber = Party::new(peer, SocketType::Sub, "").connect(&relay.endpoint);
    publisher.wait_for_subscribers(1, PATIENCE).unwrap();
    relay.jam();
    publisher.send("swallowed").unwrap();
    (publisher, monitor, (relay, subscriber))
}

fn what_a_jammed_relay_swallows_is_left_in_doubt(api: Api, peer: Peer) {
    let (publisher, monitor, _others) = jammed_after_one(api, peer);
    await_event(&monitor, ending);
    let stats = publisher.stats();
    assert!(stats.dropped == 0 && stats.unconfirmed_bytes > 0, "{stats:?}");
}

fn a_close_without_limit_notices_a_jammed_relay(api: Api, peer: Peer) {
    let (publisher, monitor, _others) = jammed_after_one(api, peer);
    let closed = publisher.close_timeout(PATIENCE);
    assert!(matches!(closed, Err(Error::Unsent { unconfirmed_bytes: 1.., .. })), "{closed:?}");
    let reason = await_event(&monitor, ending);
    assert!(matches!(reason, Reason::Protocol(ProtocolError::HeartbeatTimeout)), "{reason}");
}

fn a_close_waits_for_a_paused_peer_that_pings(api: Api, wire: Transport) {
    const COUNT: u64 = 4000;
    let options = beating().linger(Duration::MAX).queue_limit(64 * KIB * KIB);
    let (mut publisher, endpoint) = api.bound::<Pub>(wire.vacant(), options);
    let mut subscriber =
        Party::ours(api, SocketType::Sub, "", beating().queue_limit(64 * KIB)).connect(&endpoint);
    publisher.wait_for_subscribers(1, PATIENCE).unwrap();
    (0..COUNT).for_each(|n| publisher.send(numbered(n, 8 * KIB)).unwrap());
    let monitor = publisher.monitor();
    let closing = thread::spawn(|| publisher.close());
    assert_stays_connected(&monitor, ms(TIMEOUT_MS * 2));
    (0..COUNT).for_each(|n| assert_eq!(number(&subscriber.recv()), n));
    assert_eq!(closing.join().unwrap().unwrap().unconfirmed_bytes, 0);
}

/// Sends more than the subscriber's queue holds, and reads it only after the timeout has passed.
fn pause_and_read(publisher: &mut Party, subscriber: &mut Party) {
    const COUNT: u64 = 2000;
    let monitor = subscriber.monitor();
    assert_eq!(publisher.recv(), [1]);
    // A paused reader pings only a peer that it has heard ping, which libzmq does after an interval.
    assert_stays_connected(&monitor, ms(TIMEOUT_MS));
    (0..COUNT).for_each(|n| publisher.send(numbered(n, KIB)));
    assert_stays_connected(&monitor, ms(TIMEOUT_MS * 2));
    (0..COUNT).for_each(|n| assert_eq!(number(&subscriber.recv()), n));
    publisher.send("still there");
    assert_eq!(subscriber.recv(), b"still there");
    assert_eq!(
        pending(&monitor).find_map(|event| ending(&event)).map(|reason| reason.to_string()),
        None
    );
}

fn assert_stays_connected(monitor: &Monitor, time: Duration) {
    let until = Instant::now() + time;
    while let Ok(event) = monitor.recv_timeout(until.saturating_duration_since(Instant::now())) {
        assert!(ending(&event).is_none(), "{event}");
    }
}

fn a_subscriber_may_pause_past_its_own_timeout(api: Api, peer: Peer, wire: Transport) {
    let (endpoint, options) = (wire.vacant(), beating().queue_limit(64 * KIB));
    pause_and_read(
        &mut Party::new(peer, SocketType::XPub, "").bind(&endpoint),
        &mut Party::ours(api, SocketType::Sub, "", options).connect(&endpoint),
    );
}

fn beating_publisher(api: Api, peer: Peer) -> Party {
    match peer {
        Peer::Ours => Party::ours(api, SocketType::XPub, "", beating()),
        Peer::Libzmq => Party::libzmq(SocketType::XPub, "", |socket| {
            socket.set_heartbeat_ivl(100)?;
            socket.set_heartbeat_timeout(TIMEOUT_MS as i32)
        }),
    }
}

fn a_subscriber_may_pause_past_the_timeout_of_its_publisher(api: Api, peer: Peer) {
    let (endpoint, options) = (Transport::Tcp.vacant(), beating().queue_limit(64 * KIB));
    pause_and_read(
        &mut beating_publisher(api, peer).bind(&endpoint),
        &mut Party::ours(api, SocketType::Sub, "", options).connect(&endpoint),
    );
}

fn a_thawed_process_reads_before_it_blames_its_peer() {
    let listener = listener();
    let endpoint = Endpoint::from(listener.local_addr().unwrap());
    let process = Process::start(&["impatient", &endpoint.to_string()]);
    let mut peer = Raw::new(listener.accept().unwrap().0).shake_hands("PUSH");
    assert!(peer.read_frame().starts_with(b"\x04PING"));
    process.freeze();
    peer.write(&raw::command("PONG", b""));
    // The length of the freeze.
    thread::sleep(ms(TIMEOUT_MS + 200));
    process.thaw();
    // Only a connection that is kept sends this many more.
    for _ in 0..50 {
        assert!(peer.read_frame().starts_with(b"\x04PING"));
        peer.write(&raw::command("PONG", b""));
    }
}

fn a_subscriber_without_heartbeats_may_pause_too(api: Api, peer: Peer) {
    let (endpoint, options) = (Transport::Tcp.vacant(), eager().queue_limit(64 * KIB));
    let mut publisher = beating_publisher(api, peer).bind(&endpoint);
    let mut subscriber = Party::ours(api, SocketType::Sub, "", options).connect(&endpoint);
    pause_and_read(&mut publisher, &mut subscriber);
}

/// libzmq closes once its kernel has everything. A PING would then be answered with a reset.
fn our_pings_do_not_cost_a_closing_libzmq_its_tail(api: Api) {
    const COUNT: u64 = 12_000;
    let options = Options::new().heartbeat(Heartbeat::new(ms(100), PATIENCE)).queue_limit(64 * KIB);
    let (mut pull, endpoint) = api.bound::<Pull>(Transport::Tcp.vacant(), options);
    let sender = thread::spawn(move || {
        let push = libzmq::socket(SocketType::Push);
        push.set_linger(-1).unwrap();
        push.connect(&endpoint.to_string()).unwrap();
        (0..COUNT).for_each(|n| push.send(numbered(n, KIB), 0).unwrap());
    });
    let next = || number(&pull.recv_timeout(PATIENCE).unwrap()[0]);
    read_slowly(COUNT, Duration::from_micros(200), Duration::MAX, next);
    sender.join().unwrap();
}
