//! A socket's halves in different threads.

use std::thread;

use zmtp_mio::*;
use zmtp_tests::*;

#[test]
fn halves_stream_both_ways_at_once_through_small_queues() {
    const COUNT: u64 = 20_000;
    let (router, dealer) =
        context().joined_with::<Router, Dealer>(TCP, small_queue(), small_queue());
    let ((mut replies, mut requests), (mut asks, mut answers)) = (router.split(), dealer.split());
    thread::scope(|scope| {
        scope.spawn(|| {
            (0..COUNT).for_each(|n| asks.send_timeout(numbered(n, 1000), PATIENCE).unwrap())
        });
        scope.spawn(|| {
            for _ in 0..COUNT {
                let (id, request) = requests.recv_ref_timeout(PATIENCE).unwrap();
                replies.send_multipart_to_timeout(id, request, PATIENCE).unwrap();
            }
        });
        (0..COUNT).for_each(|n| assert_eq!(number(&next(&mut answers)[0]), n));
    });
}

#[test]
fn splitting_keeps_what_was_under_way() {
    let (mut left, mut right) = context().joined::<Pair, Pair>(TCP);
    for socket in [&mut left, &mut right] {
        (0..500).for_each(|n| socket.send(numbered(n, 8)).unwrap());
    }
    assert_eq!(number(&next(&mut left)[0]), 0);
    let (mut sender, mut receiver) = left.split();
    sender.send(numbered(500, 8)).unwrap();
    (1..500).for_each(|n| assert_eq!(number(&next(&mut receiver)[0]), n));
    (0..=500).for_each(|n| assert_eq!(number(&next(&mut right)[0]), n));
}

#[test]
fn the_socket_lives_until_both_halves_are_dropped() {
    let (left, mut right) = context().joined::<Pair, Pair>(TCP);
    let (mut sender, mut receiver) = left.split();
    sender.send("last word").unwrap();
    drop(sender);
    assert_eq!(next(&mut right), ["last word"]);
    right.send("still heard").unwrap();
    assert_eq!(next(&mut receiver), ["still heard"]);
    drop(receiver);
    expect_event!(right.monitor(), Event::Disconnected { reason: Reason::ClosedByPeer, .. });
}

#[test]
fn closing_the_sender_wakes_the_receiver() {
    let (left, _right) = context().joined::<Pair, Pair>(TCP);
    let (sender, mut receiver) = left.split();
    let waiter = thread::spawn(move || receiver.recv_timeout(PATIENCE));
    sender.close().unwrap();
    assert_is!(waiter.join().unwrap(), Err(Error::Closed));
}

#[test]
fn each_send_that_succeeds_arrives_though_the_other_half_closes() {
    for _ in 0..20 {
        let (left, mut right) = context().joined::<Pair, Pair>(TCP);
        let (mut sender, receiver) = left.split();
        let streamer = thread::spawn(move || {
            let count = (0..).find(|&n| sender.send(numbered(n, 8)).is_err()).unwrap();
            assert_is!(sender.send("more"), Err(Error::Closed));
            count
        });
        next(&mut right);
        let closer = thread::spawn(|| receiver.close());
        let count = streamer.join().unwrap();
        (1..count).for_each(|n| assert_eq!(number(&next(&mut right)[0]), n));
        closer.join().unwrap().unwrap();
        assert_eq!(right.close().unwrap().discarded, 0);
    }
}

#[test]
fn each_half_has_its_own_interrupter() {
    let (socket, _) = context().bound::<Dealer>(TCP, Options::new());
    let (mut sender, mut receiver) = socket.split();
    sender.interrupter().interrupt();
    assert_is!(receiver.recv_timeout(BRIEFLY), Err(Error::TimedOut));
    assert_is!(sender.send("x"), Err(Error::Interrupted));
    receiver.interrupter().interrupt();
    assert_is!(sender.send_timeout("x", BRIEFLY), Err(Error::TimedOut));
    assert_is!(receiver.recv(), Err(Error::Interrupted));
}

#[test]
fn the_sending_halves_keep_the_calls_of_their_pattern() {
    let (xpub, xsub) = context().joined::<XPub, XSub>(TCP);
    let ((mut publisher, mut changes), (mut subscriber, mut feed)) = (xpub.split(), xsub.split());
    subscriber.subscribe("a").unwrap();
    publisher.wait_for_subscribers(1, PATIENCE).unwrap();
    publisher.send("a1").unwrap();
    assert_eq!(next(&mut changes), ["\x01a"]);
    assert_eq!(next(&mut feed), ["a1"]);
}
