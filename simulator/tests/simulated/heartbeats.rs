//! Heartbeats notice a link that has gone silent, and harm none whose reader is only behind.

use zmtp_core::{Error, Heartbeat};
use zmtp_simulator::Pings;

use crate::support::*;

fn beating(socket_type: SocketType) -> Settings {
    with(socket_type, |settings| {
        settings.connection.heartbeat = Some(Heartbeat::new(secs(1), secs(3)))
    })
}

#[test]
fn a_silent_link_is_noticed_after_the_interval_and_the_timeout() {
    for is_closing in [false, true] {
        let mut world = World::default();
        let push = world
            .bound(with(Push, |it| (*it, it.linger) = (beating(Push), std::time::Duration::MAX)));
        world.connected(Make::Ours, Settings::new(Pull));
        let until = world.later(secs(1000));
        world.network().stall_all(until);
        assert!(world.offer(push, 0, 8));
        if is_closing {
            world.close(push);
        }
        world.wait(secs(60));
        let noticed = times_of!(
            world,
            push,
            Event::Disconnected { reason: Reason::Protocol(Error::HeartbeatTimeout), .. }
        );
        assert!((secs(4)..ms(4500)).contains(&noticed[0]), "{noticed:?}");
        assert_eq!(world.stats(push).unconfirmed_bytes, 10);
    }
}

#[test]
fn our_pings_do_not_cost_a_libzmq_sender_that_has_closed_its_last_messages() {
    let mut world = World::default();
    let (pull, push) =
        (world.bound(beating(Pull)), world.connected(Make::Libzmq, Settings::new(Push)));
    assert!((0..12_000).all(|n| world.offer(push, n, KIB)));
    world.close(push);
    let mut next = 0;
    for _ in 0..120 {
        world.wait(secs(1));
        world.read(pull, &mut next, 100);
    }
    assert_eq!(next, 12_000);
}

#[test]
fn a_sender_that_pings_stays_connected_to_a_paused_receiver() {
    for (make, receiver) in [Make::Ours, Make::Libzmq]
        .into_iter()
        .flat_map(|make| [(make, Settings::new(Pull)), (make, beating(Pull))])
    {
        let mut world = World::default();
        let (pull, pings) = (world.bound(receiver), Pings { interval: secs(1), timeout: ms(500) });
        let push = match make {
            Make::Ours => world.add(beating(Push)),
            Make::Libzmq => world.add_foreign(Config::new(Push), Some(pings)),
        };
        world.connect(push, PORT);
        // Ours pings at once, and libzmq only after an interval.
        world.wait(if make == Make::Ours { secs(0) } else { secs(1) });
        assert!((0..10_000).all(|n| world.offer(push, n, KIB)));
        world.wait(secs(120));
        let mut next = 0;
        world.read(pull, &mut next, usize::MAX);
        assert_eq!(
            (next, times_of!(world, pull, Event::Disconnected { .. })),
            (10_000, vec![]),
            "{make:?}"
        );
    }
}

#[test]
fn a_thawed_process_reads_before_it_blames_its_peer() {
    let mut world = World::default();
    let pull = world.bound(beating(Pull));
    let push = world.connected(Make::Ours, Settings::new(Push));
    world.freeze(push, ms(1500));
    world.wait(ms(1200));
    world.freeze(pull, secs(60));
    world.wait(secs(120));
    assert!(times_of!(world, pull, Event::Disconnected { .. }).is_empty());
}
