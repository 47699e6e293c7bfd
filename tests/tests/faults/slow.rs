//! A reader that is slow, but alive, misses nothing.

use std::{
    thread,
    time::{Duration, Instant},
};

use zmtp_mio::{Options, Pub, SocketType, Sub};
use zmtp_tests::*;

use crate::{Suite, gauges};

pub(crate) fn cases(suite: &mut Suite) {
    case!(suite, a_million_messages_reach_a_subscriber_that_needs_20_us_each, peer in BOTH);
    case!(suite, a_crawling_subscriber_is_not_passed_over, peer in BOTH, wire in WIRES);
    case!(suite, our_subscriber_may_crawl_through_small_messages, wire in WIRES);
    case!(suite, close_waits_for_a_crawling_subscriber, peer in BOTH, wire in WIRES);
    case!(suite, a_slow_subscriber_in_the_same_context_misses_nothing, api in APIS, transport in TRANSPORTS);
}

/// Longer than the default stall and close limits.
const CRAWL: Duration = Duration::from_secs(13);

/// Receives `count` messages in order. For the first `slow_for`, each takes `each`.
fn read_slowly(count: u64, each: Duration, slow_for: Duration, mut next: impl FnMut() -> u64) {
    let mut start = None;
    for expected in 0..count {
        assert_eq!(next(), expected);
        let due = *start.get_or_insert_with(Instant::now) + (each * expected as u32).min(slow_for);
        // Sleeping for each 20 µs would take several times that.
        let ahead = due.saturating_duration_since(Instant::now());
        if ahead > ms(2) {
            thread::sleep(ahead);
        }
    }
}

fn a_million_messages_reach_a_subscriber_that_needs_20_us_each(peer: Peer) {
    const COUNT: u64 = 1_000_000;
    let (mut publisher, endpoint) = context().bound::<Pub>(Transport::Tcp.vacant(), Options::new());
    let mut subscriber = Party::new(peer, SocketType::Sub, "").connect(&endpoint);
    let reader = thread::spawn(move || {
        read_slowly(COUNT, Duration::from_micros(20), Duration::MAX, || number(&subscriber.recv()));
    });
    gauges::cap_memory(32 * MIB);
    publisher.wait_for_subscribers(1, PATIENCE).unwrap();
    (0..COUNT).for_each(|n| publisher.send(numbered(n, 100)).unwrap());
    let stats = publisher.close().unwrap();
    assert_eq!((stats.sent, stats.dropped, stats.unmatched), (COUNT, 0, 0));
    reader.join().unwrap();
}

/// One subscriber is fast, and one reads 100 messages a second for a while.
fn publish_to_fast_and_crawling(peer: Peer, wire: Transport, options: Options, size: usize) {
    let count = (30 * MIB / size) as u64;
    let (mut publisher, endpoint) = context().bound::<Pub>(wire.vacant(), options);
    let readers = [Duration::ZERO, CRAWL].map(|slow_for| {
        let mut subscriber = Party::new(peer, SocketType::Sub, "").connect(&endpoint);
        thread::spawn(move || read_slowly(count, ms(10), slow_for, || number(&subscriber.recv())))
    });
    publisher.wait_for_subscribers(2, PATIENCE).unwrap();
    (0..count).for_each(|n| publisher.send(numbered(n, size)).unwrap());
    assert_eq!(publisher.close().unwrap().dropped, 0);
    for reader in readers {
        reader.join().unwrap();
    }
}

fn a_crawling_subscriber_is_not_passed_over(peer: Peer, wire: Transport) {
    publish_to_fast_and_crawling(peer, wire, Options::new(), KIB);
}

fn close_waits_for_a_crawling_subscriber(peer: Peer, wire: Transport) {
    // With room for everything, all the waiting falls to `close`.
    publish_to_fast_and_crawling(peer, wire, Options::new().queue_limit(64 * MIB), KIB);
}

/// It frees too little of its buffer for the kernel to show any progress, so it has to say so.
fn our_subscriber_may_crawl_through_small_messages(wire: Transport) {
    publish_to_fast_and_crawling(Peer::Ours, wire, Options::new(), 100);
}

fn a_slow_subscriber_in_the_same_context_misses_nothing(api: Api, transport: Transport) {
    const COUNT: u64 = 20_000;
    let (context, options) = (context(), Options::new().queue_limit(64 * KIB));
    let mut publisher = Either::<Pub>::new(&context, api, options.clone());
    let mut subscriber = Either::<Sub>::new(&context, api, options);
    subscriber.subscribe("").unwrap();
    subscriber.connect(publisher.bind(transport.vacant()).unwrap()).unwrap();
    let reader = thread::spawn(move || {
        let next = || number(&subscriber.recv_timeout(PATIENCE).unwrap()[0]);
        read_slowly(COUNT, Duration::from_micros(50), Duration::MAX, next);
    });
    publisher.wait_for_subscribers(1, PATIENCE).unwrap();
    // Sizes on both sides of each way of queueing a message.
    let size = |n| {
        if n % 500 == 0 {
            300 * KIB
        } else if n % 50 == 0 {
            20 * KIB
        } else {
            100
        }
    };
    (0..COUNT).for_each(|n| publisher.send(numbered(n, size(n))).unwrap());
    assert_eq!(publisher.close().unwrap().dropped, 0);
    reader.join().unwrap();
}
