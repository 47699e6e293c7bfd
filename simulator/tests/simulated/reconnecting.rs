//! When a socket connects again, and how long a handshake may take.

use std::time::Duration;

use zmtp_core::{Error, socket::Backoff};

use crate::support::*;

fn assert_delays(world: &World, id: Id, expected: &[u64]) {
    let delays = world.host(id).events().iter().filter_map(|(_, event)| match event {
        Event::Retrying { delay, .. } => Some(*delay),
        _ => None,
    });
    let pairs = Vec::from_iter(delays.zip(expected.iter().map(|&full| ms(full))));
    assert_eq!(pairs.len(), expected.len());
    assert!(pairs.iter().all(|&(delay, full)| (full * 3 / 4..=full).contains(&delay)), "{pairs:?}");
    assert!(pairs.iter().any(|(delay, full)| delay < full), "there is no jitter");
}

#[test]
fn retries_stay_quick_while_nothing_listens() {
    let mut world = World::default();
    let subscriber = world.connected(Make::Ours, Settings::new(Sub));
    world.wait(secs(30));
    assert_delays(&world, subscriber, &[&[100][..], &[200; 100]].concat());
    let publisher = world.bound(Settings::new(Pub));
    world.wait(ms(200));
    assert_eq!(world.host(publisher).socket().subscriber_count(), 1);
}

#[test]
fn retries_slow_down_to_five_seconds_after_other_failures() {
    let mut world = World::default();
    world.bound(Settings::new(Push));
    let subscriber = world.connected(Make::Ours, Settings::new(Sub));
    world.wait(secs(30));
    assert_delays(&world, subscriber, &[100, 200, 400, 800, 1600, 3200, 5000, 5000]);
}

#[test]
fn explicit_delays_hold_while_nothing_listens() {
    let (mut world, longest) = (World::default(), secs(4));
    let backoff = Backoff { first: secs(1), longest, longest_while_refused: longest };
    let subscriber = world.connected(Make::Ours, with(Sub, |settings| settings.backoff = backoff));
    world.wait(secs(30));
    assert_delays(&world, subscriber, &[1000, 2000, 4000, 4000]);
}

#[test]
fn an_endpoint_with_one_attempt_is_gone_after_it() {
    let (mut world, never) = (World::default(), Duration::MAX);
    let backoff = Backoff { first: never, longest: never, longest_while_refused: never };
    let push = world.connected(Make::Ours, with(Push, |settings| settings.backoff = backoff));
    assert!(!world.offer(push, 0, 8) && !world.detach(push, PORT));

    let pull = world.bound(Settings::new(Pull));
    world.connect(push, PORT);
    assert!(world.offer(push, 0, 8));
    world.settle();
    assert!(world.recv(pull).is_some());
    world.kill(pull);
    world.settle();
    assert_eq!(times_of!(world, push, Event::GaveUp { .. }).len(), 2);
    assert_eq!(world.host(push).socket().poll_timeout(), None);
}

#[test]
fn a_handshake_has_ten_seconds() {
    let mut world = World::default();
    let (pull, push) = (world.bound(Settings::new(Pull)), world.add(Settings::new(Push)));
    world.connect(push, PORT);
    world.freeze(push, secs(1000));
    world.wait(secs(60));
    let timeouts = times_of!(
        world,
        pull,
        Event::HandshakeFailed { reason: Reason::Protocol(Error::HandshakeTimeout), .. }
    );
    assert_eq!(timeouts, [secs(10)]);
}

#[test]
fn a_silent_connection_gives_up_its_place_after_a_second() {
    let mut world = World::default();
    let (pull, silent) = (
        world.bound(with(Pull, |settings| settings.max_handshakes = 1)),
        world.add(Settings::new(Push)),
    );
    world.connect(silent, PORT);
    world.freeze(silent, secs(1000));
    world.connected(Make::Ours, Settings::new(Push));
    (0..20).for_each(|_| world.wait(ms(100)));
    assert_eq!(times_of!(world, pull, Event::HandshakeDone { .. }), [secs(1)]);
}

#[test]
fn a_pair_keeps_its_queue_only_for_an_endpoint_that_it_connects_to() {
    for (near_binds, is_kept) in [(true, false), (false, true)] {
        let mut world = World::default();
        let join = |world: &mut World, binds| match binds {
            true => world.bound(Settings::new(Pair)),
            false => world.connected(Make::Ours, Settings::new(Pair)),
        };
        let (near, far) = (join(&mut world, near_binds), join(&mut world, !near_binds));
        world.wait(secs(1));
        world.fill(near, KIB);
        let queued = world.stats(near).queued;
        world.kill(far);
        world.settle();
        let next = join(&mut world, !near_binds);
        world.wait(secs(1));
        assert_eq!(
            (world.recv(next).is_some(), world.stats(near).dropped < queued / 2),
            (is_kept, is_kept)
        );
    }
}
