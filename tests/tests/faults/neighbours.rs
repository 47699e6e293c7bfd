//! A full peer costs the sender's other peers nothing. With no stall timeout, a wait would hang.

use std::{thread, time::Duration};

use futures_util::SinkExt;
use zmtp_mio::{
    Dealer, Error, Event, Message, Options, Pub, Router, RoutingId, SocketType, Sub, WhenFull,
};
use zmtp_tests::*;

use crate::Suite;

#[derive(Debug, Clone, Copy)]
enum Call {
    Try,
    Timed,
}

pub(crate) fn cases(suite: &mut Suite) {
    case!(suite, healthy_subscribers_go_on_and_frozen_ones_lose_nothing, api in APIS, peer in BOTH, wire in WIRES);
    case!(suite, try_send_to_answers_for_each_peer_alone, api in APIS, wire in WIRES);
    case!(suite, a_call_that_may_fail_holds_back_no_input, api in APIS, call in [Call::Try, Call::Timed]);
    case!(suite, a_split_sender_holds_back_no_input);
    case!(suite, a_sink_waits_no_longer_than_send, policy in [WhenFull::Wait, WhenFull::Drop]);
}

fn never_stalling() -> Options {
    Options::new().stall_timeout(Duration::MAX)
}

fn healthy_subscribers_go_on_and_frozen_ones_lose_nothing(api: Api, peer: Peer, wire: Transport) {
    // 28 MiB: far more than a queue and the kernel hold, and within the reserve.
    const COUNT: u64 = 3500;
    let (mut publisher, endpoint) =
        api.bound::<Pub>(wire.vacant(), never_stalling().queue_limit(2 * MIB));
    let monitor = publisher.monitor();
    let frozen = [(); 2].map(|()| Process::counter(peer, SocketType::Sub, &endpoint));
    let mut healthy = BOTH.map(|peer| Party::new(peer, SocketType::Sub, "").connect(&endpoint));
    publisher.wait_for_subscribers(4, PATIENCE).unwrap();

    for first in (0..COUNT).step_by(100) {
        match first {
            0 => frozen[0].freeze(),
            1000 => frozen[1].freeze(),
            _ => {}
        }
        let round = first..first + 100;
        round.clone().for_each(|n| publisher.send_timeout(numbered(n, 8 * KIB), PATIENCE).unwrap());
        for subscriber in &mut healthy {
            round.clone().for_each(|n| assert_eq!(number(&subscriber.recv()), n));
        }
    }
    expect_event!(monitor, Event::PeerFull { .. });
    // What is in the reserve has not been flushed.
    assert_is!(publisher.flush_timeout(BRIEFLY), Err(Error::TimedOut));
    publisher.send(numbered(END, 8)).unwrap();
    frozen.iter().for_each(Process::thaw);
    assert_eq!(publisher.close().unwrap().dropped, 0);
    assert_eq!(frozen.map(|subscriber| subscriber.count()), [COUNT; 2]);
}

fn try_send_to_answers_for_each_peer_alone(api: Api, wire: Transport) {
    let (mut router, endpoint) =
        api.bound::<Router>(wire.vacant(), small_queue().stall_timeout(ms(1)));
    let [(full_id, mut full), (idle_id, mut idle)] = ["full", "idle"].map(|name| {
        let id: RoutingId = name.parse().unwrap();
        (id, api.dialing::<Dealer>(&endpoint, named(name).queue_limit(4 * KIB)))
    });
    router.wait_for_peers(2, PATIENCE).unwrap();
    let mut accepted = 0;
    for round in 0..100 {
        let refusal = loop {
            match router.try_send_to(&full_id, numbered(accepted, 16 * KIB)) {
                Ok(()) => accepted += 1,
                Err(error) => break error,
            }
            assert_eq!(router.stats().dropped, 0);
        };
        assert_is!(refusal, Error::WouldBlock);
        router.try_send_to(&idle_id, numbered(round, 8)).unwrap();
        assert_eq!(number(&idle.recv_timeout(PATIENCE).unwrap()[0]), round);
        // Long enough for the full peer to count as stalled.
        assert_is!(idle.recv_timeout(ms(2)), Err(Error::TimedOut));
    }
    (0..accepted).for_each(|n| assert_eq!(number(&full.recv_timeout(PATIENCE).unwrap()[0]), n));
    assert_eq!(router.stats().dropped, 0);
}

/// A broker must go on hearing from a worker that it has saturated.
fn a_call_that_may_fail_holds_back_no_input(api: Api, call: Call) {
    let options = never_stalling().queue_limit(4 * KIB).linger(ms(0));
    let (mut router, endpoint) = api.bound::<Router>(Transport::Tcp.vacant(), options);
    let mut workers = ["full", "idle"]
        .map(|name| api.dialing::<Dealer>(&endpoint, named(name).queue_limit(KIB).linger(ms(0))));
    router.wait_for_peers(2, PATIENCE).unwrap();
    let (id, job) = ("full".parse().unwrap(), numbered(0, 16 * KIB));
    for n in 0..20 {
        let mut offer = || match call {
            Call::Try => router.try_send_to(&id, &job),
            Call::Timed => router.send_to_timeout(&id, &job, ms(10)),
        };
        let refusal = (0..10_000).find_map(|_| offer().err());
        assert_is!(refusal, Some(Error::WouldBlock | Error::TimedOut));
        workers[0].send(numbered(n, 8)).unwrap();
        assert_eq!(number(&router.recv_from(PATIENCE).unwrap().1[0]), n);
    }
}

fn a_split_sender_holds_back_no_input() {
    const JOBS: u64 = 2000;
    let options = never_stalling().queue_limit(4 * KIB);
    let (router, endpoint) = context().bound::<Router>(Transport::Tcp.vacant(), options);
    let monitor = router.monitor();
    let [mut full, _idle] = ["full", "idle"]
        .map(|name| context().dialing::<Dealer>(&endpoint, named(name).queue_limit(KIB)));
    let (mut sender, mut receiver) = router.split();
    sender.wait_for_peers(2, PATIENCE).unwrap();
    thread::scope(|scope| {
        scope.spawn(|| {
            let id = "full".parse().unwrap();
            (0..JOBS).for_each(|n| sender.send_to(&id, numbered(n, 16 * KIB)).unwrap());
        });
        expect_event!(monitor, Event::PeerFull { .. });
        for n in 0..1000 {
            full.send(numbered(n, 8)).unwrap();
            assert_eq!(number(&receiver.recv_timeout(PATIENCE).unwrap().1[0]), n);
        }
        (0..JOBS).for_each(|n| assert_eq!(number(&next(&mut full)[0]), n));
    });
}

fn a_sink_waits_no_longer_than_send(policy: WhenFull) {
    let context = context();
    let options = never_stalling().when_full(policy).linger(ms(0));
    let mut publisher = context.async_socket_with::<Pub>(options).unwrap();
    let endpoint = publisher.bind(Transport::Tcp.vacant()).unwrap();
    let [_stuck, mut live] = [(); 2].map(|()| {
        let mut subscriber = context.dialing::<Sub>(&endpoint, small_queue());
        subscriber.subscribe("").unwrap();
        subscriber
    });
    block_on(publisher.wait_for_subscribers(2, PATIENCE)).unwrap();
    for n in 0..2000 {
        let message = Message::from_iter([numbered(n, 16 * KIB)]);
        let sent =
            async { tokio::time::timeout(PATIENCE, SinkExt::send(&mut publisher, message)).await };
        block_on(sent).expect("it hung").unwrap();
        assert_eq!(number(&next(&mut live)[0]), n);
    }
    assert_eq!(publisher.stats().dropped > 0, policy == WhenFull::Drop);
}
