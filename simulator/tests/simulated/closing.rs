//! Closing gets the last messages out, or ends in bounded time and says what did not get out.

use zmtp_core::socket::Medium;
use zmtp_simulator::Buffers;

use crate::support::*;

const MEDIA: [Medium; 3] = [Medium::Tcp, Medium::Unix, Medium::Memory];

fn pipeline(medium: Medium) -> (World, Id, Id) {
    let mut world = World::new(Buffers { medium, ..Buffers::default() });
    let (push, pull) =
        (world.bound(Settings::new(Push)), world.connected(Make::Ours, Settings::new(Pull)));
    (world, push, pull)
}

#[test]
fn close_gives_up_on_a_peer_that_never_comes_after_ten_seconds() {
    let mut world = World::default();
    let push = world.connected(Make::Ours, Settings::new(Push));
    assert!(world.offer(push, 0, 8));
    assert_eq!((world.await_close(push, |_| {}).messages, world.elapsed()), (1, secs(10)));
}

#[test]
fn a_peer_that_comes_late_in_the_linger_is_served() {
    let mut world = World::default();
    let push = world.connected(Make::Ours, with(Push, |settings| settings.queue_limit = 64 << 20));
    assert!((0..20_000).all(|n| world.offer(push, n, KIB)));
    world.close(push);
    world.wait(ms(9500));
    let (pull, mut next) = (world.bound(Settings::new(Pull)), 0);
    world.wait(secs(5));
    assert_eq!(
        world.await_close(push, |world| world.read(pull, &mut next, usize::MAX)),
        Loss::default()
    );
    assert_eq!(next, 20_000);
}

#[test]
fn close_gives_up_on_a_frozen_peer_with_true_figures() {
    for medium in MEDIA {
        let (mut world, push, pull) = pipeline(medium);
        let sent = world.fill(push, KIB);
        let loss = world.await_close(push, |_| {});
        assert!((secs(10)..=secs(11)).contains(&world.elapsed()));
        assert!(
            loss.unconfirmed_bytes > 0 && (medium != Medium::Unix || loss.unconfirmed_bytes == 1)
        );
        let mut next = 0;
        world.read(pull, &mut next, usize::MAX);
        assert!(next + loss.messages as usize <= sent && loss.messages > 4000, "{loss:?}");
    }
}

#[test]
fn close_waits_for_a_crawling_reader_however_many_hops_away() {
    for hops in 0..3 {
        let mut world = World::default();
        let small = |socket_type| with(socket_type, |settings| settings.queue_limit = 64 * KIB);
        let push = world.bound(small(Push));
        let mut last = world.connected(Make::Ours, small(Pull));
        for hop in 0..hops {
            let (back, next) = (world.add(small(Push)), world.add(small(Pull)));
            world.add_proxy([last, back]);
            world.bind(back, Port(2 + hop));
            world.connect(next, Port(2 + hop));
            last = next;
        }
        let (sent, mut next) = (world.fill(push, KIB), 0);
        let read = |world: &mut World| {
            world.read(last, &mut next, if world.elapsed() < secs(300) { 1 } else { 1000 })
        };
        assert_eq!(world.await_close(push, read), Loss::default());
        world.read(last, &mut next, usize::MAX);
        assert!(next == sent && world.elapsed() > secs(300));
    }
}

#[test]
fn a_peers_word_alone_counts_for_a_hundred_lingers() {
    let (mut world, push, pull) = pipeline(Medium::Tcp);
    world.fill(push, KIB);
    let loss = world.await_close(push, |world| {
        _ = world.call(pull, |host, _| host.socket_mut().note_reception())
    });
    assert!(loss.messages > 0 && (secs(1000)..secs(1020)).contains(&world.elapsed()));
}

#[test]
fn close_and_flush_wait_for_the_reserve() {
    let mut world = World::default();
    let publisher = world.bound(Settings::new(Pub));
    let [quick, paused] = [(); 2].map(|()| world.connected(Make::Ours, Settings::new(Sub)));
    let mut next = [0; 2];
    for n in 0..2000 {
        assert!(world.offer(publisher, n, 16 * KIB));
        world.read(quick, &mut next[0], 1);
    }
    assert!(!world.flush(publisher));
    assert_eq!(
        world.await_close(publisher, |world| world.read(paused, &mut next[1], 50)),
        Loss::default()
    );
    world.read(paused, &mut next[1], usize::MAX);
    assert_eq!(next, [2000; 2]);
}

#[test]
fn a_process_may_exit_after_a_flush() {
    for has_reports in [true, false] {
        let mut world = World::default();
        let pull =
            world.bound(with(Pull, |settings| settings.connection.reading_reports = has_reports));
        let push =
            world.connected(Make::Ours, with(Push, |settings| settings.queue_limit = 64 << 20));
        assert!((0..20_000).all(|n| world.offer(push, n, KIB)));
        let mut next = 0;
        for _ in 0..2000 {
            world.wait(ms(100));
            world.read(pull, &mut next, 10);
            if world.is_active(push) && world.flush(push) {
                world.kill(push);
            }
        }
        assert_eq!((next, world.is_active(push)), (20_000, false));
    }
}

#[test]
fn a_worker_that_disconnects_and_drains_loses_no_job() {
    for medium in MEDIA {
        let (mut world, push, leaver) = pipeline(medium);
        let (sent, mut next) = (world.fill(push, 10_001), 0);
        world.detach(leaver, PORT);
        for _ in 0..200 {
            world.wait(secs(1));
            world.read(leaver, &mut next, 5);
        }
        let successor = world.connected(Make::Ours, Settings::new(Pull));
        world.read(successor, &mut next, usize::MAX);
        let stats = world.stats(push);
        assert_eq!((next, stats.dropped, stats.unconfirmed_bytes), (sent, 0, 0), "{medium:?}");
    }
}

#[test]
fn what_is_written_to_a_peer_that_has_just_hung_up_is_counted() {
    let mut world = World::default();
    let (pull, push) =
        (world.bound(Settings::new(Pull)), world.connected(Make::Ours, Settings::new(Push)));
    world.kill(pull);
    assert!(world.offer(push, 0, 8));
    world.wait(secs(1));
    assert_eq!(world.stats(push).unconfirmed_bytes, 10);
}
