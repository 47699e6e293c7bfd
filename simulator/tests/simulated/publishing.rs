//! What a publisher knows of its subscribers, and keeps for them.

use zmtp_core::pattern::Verbosity;

use crate::support::*;

/// A publisher that connects, whose subscriber has just died.
fn bereft(settings: Settings) -> (World, Id) {
    let mut world = World::default();
    let (subscriber, publisher) =
        (world.bound(Settings::new(Sub)), world.connected(Make::Ours, settings));
    world.wait(secs(1));
    world.kill(subscriber);
    world.settle();
    (world, publisher)
}

#[test]
fn a_publisher_that_connects_keeps_messages_across_a_restart() {
    let (mut world, publisher) = bereft(Settings::new(Pub));
    let (mut subscriber, mut next) = (None, 0);
    for n in 0..30 {
        assert!(world.offer(publisher, n, 8));
        world.wait(ms(100));
        subscriber = subscriber.or_else(|| (n == 10).then(|| world.bound(Settings::new(Sub))));
    }
    world.read(subscriber.unwrap(), &mut next, usize::MAX);
    assert_eq!((next, world.stats(publisher).unmatched), (30, 0));
}

#[test]
fn it_keeps_them_within_the_queue_limit_and_waits_for_none() {
    let (mut world, publisher) = bereft(with(Pub, |settings| settings.queue_limit = 1000));
    assert!((0..1000).all(|n| world.offer(publisher, n, 8)));
    assert_eq!((world.stats(publisher).queued, world.stats(publisher).unmatched), (100, 900));
    assert!(world.flush(publisher) && world.stats(publisher).unmatched == 1000);

    assert!(world.offer(publisher, 0, 8));
    assert_eq!(world.await_close(publisher, |_| panic!("it waits")), Loss::default());
    assert_eq!(world.stats(publisher).unmatched, 1001);
}

#[test]
fn a_successor_gets_only_what_it_subscribes_to() {
    let (mut world, publisher) = bereft(Settings::new(Pub));
    ["a1", "b1", "a2"]
        .iter()
        .for_each(|body| assert!(world.send(publisher, Target::ByPattern, &[body.as_bytes()])));
    let successor = world.bound(Settings::new(XSub));
    world.subscribe(successor, Subscription::Subscribe(b"a"));
    world.wait(secs(1));
    let heard = Vec::from_iter(
        std::iter::from_fn(|| world.recv(successor)).map(|it| it.message[0].to_vec()),
    );
    assert_eq!(
        (heard, world.stats(publisher).unmatched),
        (vec![b"a1".to_vec(), b"a2".to_vec()], 1)
    );
}

#[test]
fn a_holding_publisher_waits_instead_until_subscriptions_have_settled() {
    let (mut world, publisher) =
        bereft(with(Pub, |settings| settings.hold_for_subscribers = Some(ms(500))));
    assert!(!world.offer(publisher, 0, 8));
    let subscriber = world.bound(Settings::new(Sub));
    for prefix in [b"a", b"b", b"c"] {
        world.wait(ms(400));
        assert!(!world.offer(publisher, 0, 8));
        world.subscribe(subscriber, Subscription::Subscribe(prefix));
    }
    world.wait(ms(500));
    assert!(world.offer(publisher, 0, 8));
}

#[test]
fn a_publisher_learns_through_a_proxy_that_all_have_left() {
    for verbosity in [Verbosity::Distinct, Verbosity::Subscribes, Verbosity::All] {
        let mut world = World::default();
        let (publisher, front) =
            (world.bound(Settings::new(Pub)), world.connected(Make::Ours, Settings::new(XSub)));
        let back = world.add(with(XPub, |settings| settings.verbosity = verbosity));
        world.bind(back, Port(2));
        world.add_proxy([front, back]);
        let subscribers = [(); 3].map(|()| world.started(Make::Ours, Settings::new(Sub)));
        for subscriber in subscribers {
            world.connect(subscriber, Port(2));
            world.settle();
            world.subscribe(subscriber, Subscription::Subscribe(b""));
        }
        for subscriber in subscribers {
            world.settle();
            assert_eq!(world.host(publisher).socket().subscriber_count(), 1);
            world.kill(subscriber);
        }
        world.settle();
        assert_eq!(world.host(publisher).socket().subscriber_count(), 0, "{verbosity:?}");
    }
}

#[test]
fn a_conflating_receiver_has_only_the_newest_however_often_its_sender_comes_back() {
    let mut world = World::default();
    let pull =
        world.bound(with(Pull, |settings| (settings.conflate, settings.queue_limit) = (true, 1)));
    for life in 0..5 {
        let push = world.connected(Make::Ours, Settings::new(Push));
        assert!((0..1000).all(|n| world.offer(push, life * 1000 + n, KIB)));
        world.await_close(push, |_| {});
    }
    let mut next = 4999;
    world.read(pull, &mut next, usize::MAX);
    assert_eq!((next, world.stats(pull).conflated), (5000, 4999));
}
