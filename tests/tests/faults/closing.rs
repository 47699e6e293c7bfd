//! Closing gets the tail out, or ends in bounded time and says what did not get out.

use std::{
    io::Write,
    thread,
    time::{Duration, Instant},
};

use zmtp_mio::{Endpoint, Error, Event, Options, Pub, Pull, Push, Req, SocketType};
use zmtp_tests::*;

use crate::{Suite, gauges};

#[derive(Debug, Clone, Copy)]
enum Chatter {
    Heartbeats,
    Subscriptions,
}

pub(crate) fn cases(suite: &mut Suite) {
    case!(suite, a_process_that_sends_one_and_returns_loses_nothing, peer in BOTH, wire in WIRES);
    case!(suite, a_chatty_receiver_gets_the_tail, api in APIS, wire in WIRES, chatter in [Chatter::Heartbeats, Chatter::Subscriptions]);
    case!(suite, a_request_for_a_server_that_never_appears_is_reported, api in APIS, transport in TRANSPORTS);
    case!(suite, what_a_frozen_peer_was_not_sent_is_reported, api in APIS, peer in BOTH, wire in WIRES);
    case!(suite, a_peer_that_dies_with_the_tail_unread_is_reported, api in APIS, peer in BOTH, wire in WIRES);
    case!(suite, what_a_frozen_pull_was_not_sent_goes_to_a_live_one, api in APIS, wire in WIRES);
    case!(suite, a_receiver_counts_what_it_leaves_unread, api in APIS, transport in TRANSPORTS);
    case!(suite, unbinding_with_a_full_inbox_loses_nothing_uncounted, api in APIS, wire in WIRES);
    case!(suite, a_peer_that_only_says_that_it_is_reading_cannot_hold_close, api in APIS);
    case!(suite, a_peer_that_never_closes_is_not_vouched_for, api in APIS, linger in [ms(200), PATIENCE]);
    case!(suite, our_receiver_confirms_the_tail_before_its_application_reads, api in APIS, transport in TRANSPORTS);
    case!(suite, unbinding_waits_for_a_sender_that_is_still_sending, api in APIS);
    case!(suite, a_receiver_closes_under_a_flood, api in APIS);
    case!(suite, five_thousand_sockets_come_and_go, api in APIS, transport in TRANSPORTS);
    case!(suite, contexts_come_and_go, api in APIS);
    case!(suite, what_is_in_doubt_over_ipc_is_a_true_bound, api in APIS);
    case!(suite, a_req_that_has_its_reply_does_not_wait_for_its_server, api in APIS, peer in BOTH, wire in WIRES);
}

fn a_process_that_sends_one_and_returns_loses_nothing(peer: Peer, wire: Transport) {
    let endpoint = wire.vacant();
    let mut pull = Party::new(peer, SocketType::Pull, "").bind(&endpoint);
    for trial in (0..200).map(|trial| trial.to_string()) {
        let sender = Process::start(&["send and return", &endpoint.to_string(), &trial]);
        assert_eq!(pull.recv(), trial.as_bytes());
        sender.await_success();
    }
}

/// Closing a connection with unread input resets it, which costs libzmq's own senders their tail.
fn a_chatty_receiver_gets_the_tail(api: Api, wire: Transport, chatter: Chatter) {
    const COUNT: u64 = 3000;
    let (mut publisher, endpoint) = api.bound::<Pub>(wire.vacant(), Options::new());
    let reader = thread::spawn(move || {
        let subscriber = libzmq::socket(SocketType::Sub);
        if let Chatter::Heartbeats = chatter {
            subscriber.set_heartbeat_ivl(10).unwrap();
            subscriber.set_heartbeat_timeout(PATIENCE.as_millis() as i32).unwrap();
        }
        subscriber.set_subscribe(b"").unwrap();
        subscriber.connect(&endpoint.to_string()).unwrap();
        for n in 0..COUNT {
            assert_eq!(number(&subscriber.recv_bytes(0).unwrap()), n);
            if n % 10 == 0 {
                thread::sleep(ms(2));
                if let Chatter::Subscriptions = chatter {
                    subscriber.set_subscribe(&n.to_be_bytes()).unwrap();
                }
            }
        }
    });
    publisher.wait_for_subscribers(1, PATIENCE).unwrap();
    (0..COUNT).for_each(|n| publisher.send(numbered(n, KIB)).unwrap());
    publisher.close().unwrap();
    reader.join().unwrap();
}

fn a_request_for_a_server_that_never_appears_is_reported(api: Api, transport: Transport) {
    let options = Options::new().linger(ms(200));
    let mut req = api.dialing::<Req>(&transport.vacant(), options.clone());
    assert!(matches!(req.request_timeout("anyone?", ms(10)), Err(Error::TimedOut)));
    let mut push = api.dialing::<Push>(&transport.vacant(), options);
    push.send("anyone?").unwrap();
    for outcome in [req.close(), push.close()] {
        assert!(matches!(outcome, Err(Error::Unsent { messages: 1, .. })), "{outcome:?}");
    }
}

fn what_a_frozen_peer_was_not_sent_is_reported(api: Api, peer: Peer, wire: Transport) {
    let (mut push, endpoint) = api.bound::<Push>(wire.vacant(), Options::new().linger(ms(300)));
    let frozen = Process::party("echo", peer, SocketType::Pull, "", &endpoint);
    push.wait_for_peers(1, PATIENCE).unwrap();
    push.send(numbered(END, 8)).unwrap();
    assert_eq!(frozen.count(), END);
    frozen.freeze();
    let sent = fill(&push.monitor(), KIB, |body, limit| push.send_timeout(body, limit));
    let Err(Error::Unsent { messages, unconfirmed_bytes: 1.., .. }) = push.close() else {
        panic!("the loss went unreported");
    };
    frozen.thaw();
    // The kernel still delivers what it was given, though libzmq drops it at a Unix socket's hang-up.
    if (peer, wire) != (Peer::Libzmq, Transport::Ipc) {
        (0..sent - messages).for_each(|n| assert_eq!(frozen.count(), n));
    }
    assert!(messages as usize >= 4 * MIB / (KIB + 9) && messages < sent);
}

fn a_peer_that_only_says_that_it_is_reading_cannot_hold_close(api: Api) {
    let (mut push, endpoint) =
        api.bound::<Push>(Transport::Tcp.vacant(), Options::new().linger(ms(20)));
    let mut liar = Raw::join(&endpoint, "PULL");
    fill(&push.monitor(), KIB, |body, limit| push.send_timeout(body, limit));
    let closer = thread::spawn(move || push.close());
    let deadline = Instant::now() + PATIENCE;
    while liar.0.write_all(&raw::command("READING", b"")).is_ok() {
        assert!(Instant::now() < deadline, "it is still being waited for");
        thread::sleep(ms(1));
    }
    let outcome = closer.join().unwrap();
    assert!(matches!(outcome, Err(Error::Unsent { messages: 1.., .. })), "{outcome:?}");
}

/// Its kernel has everything, but would drop it for the reset that answers the peer's next byte.
fn a_peer_that_never_closes_is_not_vouched_for(api: Api, linger: Duration) {
    let (mut push, endpoint) =
        api.bound::<Push>(Transport::Tcp.vacant(), Options::new().linger(linger));
    let _idle = Raw::join(&endpoint, "PULL");
    push.send("tail").unwrap();
    let outcome = push.close_timeout(ms(1000));
    assert!(
        matches!(outcome, Err(Error::Unsent { messages: 0, unconfirmed_bytes: 1, .. })),
        "{outcome:?}"
    );
}

fn our_receiver_confirms_the_tail_before_its_application_reads(api: Api, transport: Transport) {
    let context = context();
    let mut pull = Either::<Pull>::new(&context, api, Options::new().queue_limit(1));
    let mut push = Either::<Push>::new(&context, api, Options::new());
    push.connect(pull.bind(transport.vacant()).unwrap()).unwrap();
    for n in 0..20 {
        push.send(numbered(n, KIB)).unwrap();
        push.flush().unwrap();
        // Waiting drives the context, so that the receiver reads, fills up and pauses.
        assert!(matches!(push.wait_for_peers(2, ms(1)), Err(Error::TimedOut)));
    }
    push.close().unwrap();
    (0..20).for_each(|n| assert_eq!(number(&pull.recv_timeout(PATIENCE).unwrap()[0]), n));
}

/// The sender stands for one behind a slow link, with much left in its kernel when it sees our end.
fn unbinding_waits_for_a_sender_that_is_still_sending(api: Api) {
    const COUNT: u64 = 60;
    let (mut pull, endpoint) =
        api.bound::<Pull>(Transport::Tcp.vacant(), Options::new().queue_limit(1));
    let mut sender = Raw::join(&endpoint, "PUSH");
    pull.wait_for_peers(1, PATIENCE).unwrap();
    pull.unbind(&endpoint).unwrap();
    for n in 0..COUNT {
        sender.write(&raw::message(&[&numbered(n, KIB)]));
        thread::sleep(ms(30));
    }
    sender.leave();
    (0..COUNT).for_each(|n| assert_eq!(number(&pull.recv_timeout(PATIENCE).unwrap()[0]), n));
}

fn a_peer_that_dies_with_the_tail_unread_is_reported(api: Api, peer: Peer, wire: Transport) {
    let (mut push, endpoint) = api.bound::<Push>(wire.vacant(), Options::new());
    let doomed = Process::counter(peer, SocketType::Pull, &endpoint);
    push.wait_for_peers(1, PATIENCE).unwrap();
    doomed.freeze();
    (0..10).for_each(|n| push.send(numbered(n, 100)).unwrap());
    let closer = thread::spawn(move || push.close());
    // Closing has begun once the endpoint is free.
    let mut successor = context().socket::<Push>().unwrap();
    falls_to("binds that fail", 0, || successor.bind(&endpoint).is_err().into());
    drop(doomed);
    let outcome = closer.join().unwrap();
    assert!(matches!(outcome, Err(Error::Unsent { .. })), "{outcome:?}");
}

fn what_a_frozen_pull_was_not_sent_goes_to_a_live_one(api: Api, wire: Transport) {
    let (mut push, endpoint) = api.bound::<Push>(wire.vacant(), Options::new().linger(ms(2000)));
    let frozen = Process::counter(Peer::Libzmq, SocketType::Pull, &endpoint);
    push.wait_for_peers(1, PATIENCE).unwrap();
    frozen.freeze();
    fill(&push.monitor(), KIB, |body, limit| push.send_timeout(body, limit));
    let mut live = Party::ours(api, SocketType::Pull, "", eager()).connect(&endpoint);
    push.wait_for_peers(2, PATIENCE).unwrap();
    thread::spawn(move || while live.recv_timeout(PATIENCE).is_some() {});
    let outcome = push.close();
    // Only a message that was cut short is not passed on.
    assert!(matches!(outcome, Err(Error::Unsent { messages: 0 | 1, .. })), "{outcome:?}");
}

fn a_receiver_counts_what_it_leaves_unread(api: Api, transport: Transport) {
    let (mut pull, mut push) = api.joined::<Pull, Push>(transport.vacant());
    (0..1000).for_each(|n| push.send(numbered(n, 100)).unwrap());
    push.flush().unwrap();
    pull.recv().unwrap();
    let stats = pull.close().unwrap();
    assert_eq!((stats.received, stats.discarded), (1, 999));
}

fn unbinding_with_a_full_inbox_loses_nothing_uncounted(api: Api, wire: Transport) {
    let (mut pull, endpoint) = api.bound::<Pull>(wire.vacant(), Options::new().queue_limit(1));
    let (monitor, mut push) = (pull.monitor(), api.dialing::<Push>(&endpoint, eager()));
    pull.wait_for_peers(1, PATIENCE).unwrap();
    // Few enough for the receiving kernel to take them all.
    for n in 0..50 {
        push.send(numbered(n, 256)).unwrap();
        push.flush().unwrap();
    }
    pull.unbind(&endpoint).unwrap();
    expect_event!(monitor, Event::Disconnected { .. });
    while pull.try_recv().is_ok() {}
    let stats = pull.stats();
    assert_eq!(stats.received + stats.discarded, 50);
}

fn a_receiver_closes_under_a_flood(api: Api) {
    let (mut pull, endpoint) = api.bound::<Pull>(Transport::Tcp.vacant(), Options::new());
    let mut flooder = Raw::join(&endpoint, "PUSH");
    let flood = thread::spawn(move || {
        let bytes = raw::message(&[&[0; 8 * KIB]]);
        while std::io::Write::write_all(&mut flooder.0, &bytes).is_ok() {}
    });
    pull.recv().unwrap();
    pull.close().unwrap();
    flood.join().unwrap();
}

/// Runs `work` and checks that it leaves no descriptor, thread or memory behind.
fn leaks_nothing(work: impl FnOnce()) {
    let (descriptors, threads, memory) =
        (gauges::descriptors(), gauges::threads(), gauges::memory());
    work();
    falls_to("descriptors", descriptors, gauges::descriptors);
    falls_to("threads", threads, gauges::threads);
    falls_to("bytes left", 16 * KIB, || gauges::memory().saturating_sub(memory));
}

fn five_thousand_sockets_come_and_go(api: Api, transport: Transport) {
    leaks_nothing(|| {
        let context = context();
        let mut pull = Either::<Pull>::new(&context, api, Options::new());
        let (live, dead) = (pull.bind(transport.vacant()).unwrap(), transport.vacant());
        let send_and_drop = |endpoint: &Endpoint, options| {
            let mut push = Either::<Push>::new(&context, api, options);
            push.connect(endpoint).unwrap();
            push.send("once").unwrap();
            // Dropping an async socket does not wait, and thousands at once would pass the limit
            // on handshakes. A monitor ends when its socket has closed.
            let monitor = push.monitor();
            drop(push);
            monitor.for_each(drop);
        };
        thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| (0..1250).for_each(|_| send_and_drop(&live, Options::new())));
            }
            scope.spawn(|| {
                (0..1000).for_each(|n| send_and_drop(&dead, Options::new().linger(ms(n % 2))))
            });
            (0..5000).for_each(|_| drop(pull.recv_timeout(PATIENCE).unwrap()));
        });
        assert_eq!(pull.close().unwrap().discarded, 0);
    });
}

fn contexts_come_and_go(api: Api) {
    leaks_nothing(|| {
        let (mut pull, endpoint) = api.bound::<Pull>(Transport::Tcp.vacant(), Options::new());
        thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    (0..250).for_each(|_| {
                        api.dialing::<Push>(&endpoint, Options::new()).send("once").unwrap()
                    })
                });
            }
            (0..1000).for_each(|_| drop(pull.recv_timeout(PATIENCE).unwrap()));
        });
    });
}

/// The kernel's figure for a Unix socket includes its own overhead.
fn what_is_in_doubt_over_ipc_is_a_true_bound(api: Api) {
    let (mut push, endpoint) =
        api.bound::<Push>(Transport::Ipc.vacant(), Options::new().linger(ms(100)));
    let frozen = Process::counter(Peer::Libzmq, SocketType::Pull, &endpoint);
    push.wait_for_peers(1, PATIENCE).unwrap();
    frozen.freeze();
    for n in 0..20 {
        push.send(numbered(n, 100)).unwrap();
        push.flush().unwrap();
    }
    assert_is!(push.close(), Err(Error::Unsent { messages: 0, unconfirmed_bytes: 1..=2040, .. }));
}

fn a_req_that_has_its_reply_does_not_wait_for_its_server(api: Api, peer: Peer, wire: Transport) {
    let endpoint = wire.vacant();
    let server = Process::server(peer, SocketType::Rep, "server", &endpoint);
    let [closed, dropped] = [(); 2].map(|()| {
        let mut req = api.dialing::<Req>(&endpoint, Options::new().linger(Duration::MAX));
        assert_eq!(req.request_timeout("hello", PATIENCE).unwrap(), ["server"]);
        req
    });
    server.freeze();
    assert_eq!(closed.close_timeout(PATIENCE).unwrap().unconfirmed_bytes, 0);
    drop(dropped);
}
