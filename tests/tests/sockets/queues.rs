//! What happens when a peer is behind: limits, dropping, passing over and conflation.

use std::{thread, time::Duration};

use zmtp_mio::{
    kind::{Kind, Receives, Sends},
    *,
};
use zmtp_tests::*;

/// More than the kernel's buffers hold between two sockets, in messages of 16 KiB.
const FLOOD: u64 = 2000;

/// Messages move in batches, so a queue can be over its limit by the batch that it took last, one
/// that waits for it and one that is being filled.
const BATCH: usize = 63 << 10;

fn flood<T: Sends>(socket: &mut Socket<T>) {
    for n in 0..FLOOD {
        socket.send_timeout(numbered(n, 16 << 10), PATIENCE).unwrap();
    }
}

fn subscribed(ctx: &Context, options: Options, to: &Endpoint) -> Socket<Sub> {
    let mut sub = ctx.dialing::<Sub>(to, options);
    sub.subscribe("").unwrap();
    sub
}

#[test]
fn the_queue_limit_bounds_what_waits_and_nothing_is_lost() {
    for limit in [20_000, 2_000_000] {
        let options = Options::new().queue_limit(limit);
        let (mut pull, mut push) = context().joined_with::<Pull, Push>(TCP, small_queue(), options);
        let sent = fill(&push.monitor(), 16 * KIB, |body, limit| push.send_timeout(body, limit));
        let queued = push.stats().queued_bytes;
        assert!((limit / 2..limit + 3 * BATCH).contains(&queued), "{queued} of {limit}");
        (0..sent).for_each(|n| assert_eq!(number(&next(&mut pull)[0]), n));
        assert_eq!(push.close().unwrap().sent, sent);
    }
}

#[test]
fn push_deals_in_turn() {
    let ctx = context();
    let (mut push, endpoint) = ctx.bound::<Push>(TCP, Options::new());
    let mut pulls = [(); 3].map(|()| ctx.connected::<Pull>(&endpoint, Options::new()));
    push.wait_for_peers(3, PATIENCE).unwrap();
    (0..3000).for_each(|n| push.send(numbered(n, 8)).unwrap());
    for pull in &mut pulls {
        let first = number(&next(pull)[0]);
        (1..1000).for_each(|n| assert_eq!(number(&next(pull)[0]), first + 3 * n));
    }
}

#[test]
fn dropping_when_full_never_waits_and_counts_exactly() {
    let ctx = context();
    let (mut publisher, endpoint) = ctx.bound::<Pub>(TCP, small_queue().when_full(WhenFull::Drop));
    let mut sub = subscribed(&ctx, small_queue(), &endpoint);
    publisher.wait_for_subscribers(1, PATIENCE).unwrap();
    (0..FLOOD).for_each(|n| publisher.try_send(numbered(n, 16 << 10)).unwrap());
    publisher.try_flush().unwrap_err();

    let (events, dropped) = (publisher.monitor(), publisher.stats().dropped);
    assert!(dropped > 0);
    let numbers: Vec<u64> = (dropped..FLOOD).map(|_| number(&next(&mut sub)[0])).collect();
    assert!(numbers.is_sorted_by(|a, b| a < b));
    publisher.flush().unwrap();
    publisher.send("end").unwrap();
    assert_eq!(next(&mut sub), ["end"]);
    publisher.close().unwrap();
    let reported = events.map(|event| match event {
        Event::PeerResumed { dropped, .. } | Event::Disconnected { dropped, .. } => dropped,
        _ => 0,
    });
    assert_eq!(reported.sum::<u64>(), dropped);
}

#[test]
fn a_stalled_peer_is_passed_over_only_for_the_sake_of_another() {
    let ctx = context();
    let (mut publisher, endpoint) = ctx.bound::<Pub>(TCP, small_queue().stall_timeout(BRIEFLY));
    let _frozen = subscribed(&ctx, small_queue(), &endpoint);
    publisher.wait_for_subscribers(1, PATIENCE).unwrap();
    let events = publisher.monitor();
    fill(&events, 16 * KIB, |body, limit| publisher.send_timeout(body, limit));
    assert_eq!(publisher.stats().dropped, 0);

    let _other = ctx.connected::<Sub>(&endpoint, Options::new());
    let within_default = Duration::from_secs(8);
    // Twice what the reserve holds.
    (0..8).for_each(|n| publisher.send_timeout(numbered(n, 16 * KIB), within_default).unwrap());
    expect_event!(events, Event::PeerPassedOver { .. });
    assert!(publisher.stats().dropped > 0);
}

fn only_the_newest_is_received<R: Receives + Kind, S: Sends + Kind>(
    prepare: fn(&mut Socket<R>, &mut Socket<S>),
) {
    let (mut receiver, mut sender) =
        context().joined_with::<R, S>(TCP, Options::new().conflate(), Options::new());
    prepare(&mut receiver, &mut sender);
    for n in 0..1000 {
        sender.send_multipart(["reading", &n.to_string()]).unwrap();
    }
    sender.close().unwrap();
    assert_eq!(next(&mut receiver), ["reading", "999"]);
    let stats = receiver.close().unwrap();
    assert_eq!((stats.received, stats.conflated, stats.discarded), (1, 999, 0));
}

#[test]
fn a_conflating_receiver_gets_the_newest_message_whole() {
    only_the_newest_is_received::<Pull, Push>(|_, _| {});
    only_the_newest_is_received::<Dealer, Dealer>(|_, _| {});
    only_the_newest_is_received::<Sub, Pub>(|sub, publisher| {
        sub.subscribe("reading").unwrap();
        publisher.wait_for_subscribers(1, PATIENCE).unwrap();
    });
}

#[test]
fn a_conflating_sender_keeps_the_newest_for_a_peer_to_come() {
    let ctx = context();
    let (mut push, endpoint) = ctx.bound::<Push>(TCP, Options::new().conflate());
    (0..100).for_each(|n| push.try_send(numbered(n, 8)).unwrap());
    let mut pull = ctx.connected::<Pull>(&endpoint, Options::new());
    assert_eq!(number(&next(&mut pull)[0]), 99);
    assert_eq!(push.close().unwrap().conflated, 99);
}

#[test]
fn a_conflating_sender_never_waits_and_ends_on_the_newest() {
    let (mut pull, mut push) =
        context().joined_with::<Pull, Push>(TCP, small_queue(), Options::new().conflate());
    flood(&mut push);
    let closer = thread::spawn(|| push.close().unwrap());
    let mut numbers = Vec::new();
    while numbers.last() != Some(&(FLOOD - 1)) {
        numbers.push(number(&next(&mut pull)[0]));
    }
    assert!(numbers.is_sorted_by(|a, b| a < b));
    let conflated = closer.join().unwrap().conflated;
    assert!(conflated > 0);
    assert_eq!(conflated + numbers.len() as u64, FLOOD);
}
