//! One client of a ROUTER or REP cannot spoil it for the others.

use zmtp_simulator::{Buffers, Received};

use crate::support::*;

const SERVERS: [SocketType; 2] = [Rep, Router];

fn ask(world: &mut World, client: Id, number: usize) -> bool {
    world.send(client, Target::ByPattern, &[b"", &numbered(number, 8)])
}

fn answer(world: &mut World, server: Id, request: &Received, size: usize, if_full: IfFull) -> bool {
    let target = world.reply_target(server, request, if_full).unwrap_or_default();
    world.send(server, target, &[b"", &numbered(number(&request.message[1]), size)])
}

/// Answers every request that it is given, and never has to wait.
fn serve(world: &mut World, server: Id, size: usize) {
    world.settle();
    while let Some(request) = world.recv(server) {
        assert!(answer(world, server, &request, size, IfFull::HoldBack));
        world.settle();
    }
}

#[test]
fn a_client_that_does_not_read_is_held_back_and_loses_nothing() {
    for server_type in SERVERS {
        let mut world = World::default();
        let server = world.bound(Settings::new(server_type));
        let (healthy, mut answered, mut greedy) =
            (world.connected(Make::Ours, Settings::new(Dealer)), 0, Vec::new());
        for round in 0..10 {
            greedy.push(world.connected(Make::Ours, Settings::new(Dealer)));
            assert!(
                (0..2000).all(|n| ask(&mut world, greedy[round], n))
                    && ask(&mut world, healthy, round)
            );
            serve(&mut world, server, 16 * KIB);
            world.read(healthy, &mut answered, 1);
            assert_eq!(answered, round + 1);
            world.wait(secs(3));
        }
        assert!(times_of!(world, server, Event::PeerHeldBack { .. }).len() >= 10);
        assert!(world.stats(server).queued_bytes < 10 * (4200 * KIB));

        let mut answered = 0;
        while answered < 2000 {
            world.read(greedy[0], &mut answered, 100);
            serve(&mut world, server, 16 * KIB);
        }
        assert_eq!(world.stats(server).dropped, 0);
    }
}

#[test]
fn a_proxy_holds_back_such_a_client_too() {
    let mut world = World::default();
    let (front, back, worker) = (
        world.bound(Settings::new(Router)),
        world.add(Settings::new(Dealer)),
        world.add(Settings::new(Dealer)),
    );
    world.bind(back, Port(2));
    world.connect(worker, Port(2));
    world.add_proxy([front, back]);
    let [healthy, greedy] = [(); 2].map(|()| world.connected(Make::Ours, Settings::new(Dealer)));
    let work = |world: &mut World| {
        world.settle();
        let requests = Vec::from_iter(std::iter::from_fn(|| world.recv(worker)));
        for Received { message, .. } in &requests {
            assert!(world.send(
                worker,
                Target::ByPattern,
                &[&message[0], b"", &numbered(number(&message[2]), 16 * KIB)]
            ));
            world.settle();
        }
        requests.len()
    };
    assert!((0..2000).all(|n| ask(&mut world, greedy, n)));
    assert_eq!(work(&mut world), 2000);
    assert!((2000..4000).all(|n| ask(&mut world, greedy, n)) && ask(&mut world, healthy, 0));
    assert_eq!(work(&mut world), 1);
    assert!(world.recv(healthy).is_some());

    let mut answered = 0;
    world.read(greedy, &mut answered, usize::MAX);
    assert_eq!(work(&mut world), 2000);
    world.read(greedy, &mut answered, usize::MAX);
    assert_eq!(answered, 4000);
}

#[test]
fn each_peer_answers_for_itself_and_only_an_untimed_send_holds_input_back() {
    let mut world = World::default();
    let router = world.bound(Settings::new(Router));
    let [full, _idle] =
        ["full", "idle"].map(|name| world.connected(Make::Ours, named(Dealer, name)));
    let to = |world: &World, name: &str, if_full| {
        Target::Peer(world.host(router).socket().find_peer(name.as_bytes()).unwrap(), if_full)
    };
    let send = |world: &mut World, name, if_full| {
        world.settle();
        world.send(router, to(world, name, if_full), &[&[0; 16 * KIB]])
    };
    while send(&mut world, "full", IfFull::Refuse) {}
    for _ in 0..2 {
        assert!(
            send(&mut world, "idle", IfFull::Refuse) && !send(&mut world, "full", IfFull::Refuse)
        );
        world.wait(secs(60));
    }
    assert!(
        send(&mut world, "full", IfFull::Reserve)
            && ask(&mut world, full, 0)
            && ask(&mut world, full, 1)
    );
    world.settle();
    assert!(world.recv(router).is_some());
    assert!(send(&mut world, "full", IfFull::HoldBack) && world.recv(router).is_none());
    assert_eq!(world.stats(router).dropped, 0);

    // Once the reserve is used up it is passed over, and that ends the holding back too.
    while world.stats(router).dropped == 0 {
        assert!(send(&mut world, "full", IfFull::Reserve));
    }
    assert!(world.recv(router).is_some() && !send(&mut world, "full", IfFull::Refuse));
}

/// How many other requests a server that needs `work` for each answers before a newcomer's.
fn served_before_newcomer(world: &mut World, server: Id, work: std::time::Duration) -> usize {
    let newcomer = world.connected(Make::Ours, Settings::new(Dealer));
    let next = |world: &mut World| {
        world.wait(work);
        number(&world.recv(server).unwrap().message[1])
    };
    (0..200).for_each(|_| _ = next(world));
    ask(world, newcomer, usize::MAX);
    (0..).find(|_| next(world) == usize::MAX).unwrap()
}

#[test]
fn a_slow_server_gives_each_client_one_request_a_turn() {
    for (server_type, clients) in SERVERS.into_iter().flat_map(|server| [(server, 1), (server, 4)])
    {
        for have_left in [false, true] {
            let mut world = World::default();
            let server = world.bound(Settings::new(server_type));
            for _ in 0..clients {
                let client = world.connected(Make::Ours, Settings::new(Dealer));
                assert!((0..5000).all(|n| ask(&mut world, client, n)));
                if have_left {
                    assert_eq!(world.await_close(client, |_| {}), Loss::default());
                }
            }
            assert!(served_before_newcomer(&mut world, server, ms(1)) <= clients);
        }
    }
}

#[test]
fn a_quick_server_takes_longer_turns() {
    let mut world = World::default();
    let server = world.bound(Settings::new(Router));
    for _ in 0..2 {
        let client = world.connected(Make::Ours, Settings::new(Dealer));
        assert!((0..5000).all(|n| ask(&mut world, client, n)));
    }
    assert!((16..=64).contains(&served_before_newcomer(&mut world, server, ms(0))));
}

#[test]
fn a_puller_gets_what_a_departed_peer_left_before_a_later_peers() {
    let mut world = World::default();
    let pull = world.bound(Settings::new(Pull));
    for first in [0, 100, 200] {
        let push = world.connected(Make::Ours, Settings::new(Push));
        assert!((first..first + 100).all(|n| world.offer(push, n, 8)));
        world.await_close(push, |_| {});
    }
    let mut next = 0;
    world.read(pull, &mut next, usize::MAX);
    assert_eq!(next, 300);
}

#[test]
fn two_clients_of_one_name_make_one_takeover() {
    let mut world = World::default();
    let router = world.bound(Settings::new(Router));
    let [loser, winner] = [(); 2].map(|()| world.connected(Make::Ours, named(Dealer, "a")));
    let mut answered = 0;
    for n in 0..60 {
        assert!(ask(&mut world, loser, n) && ask(&mut world, winner, n));
        serve(&mut world, router, 8);
        world.read(winner, &mut answered, usize::MAX);
        world.wait(secs(1));
    }
    assert!(answered == 60 && world.recv(loser).is_none() && world.stats(router).peers == 1);
    assert_eq!(times_of!(world, router, Event::PeerSetAside { .. }), [secs(0)]);
    assert!(times_of!(world, router, Event::Disconnected { .. }).is_empty());

    world.await_close(winner, |_| {});
    serve(&mut world, router, 8);
    answered = 0;
    world.read(loser, &mut answered, usize::MAX);
    assert_eq!((answered, times_of!(world, router, Event::PeerReinstated { .. }).len()), (60, 1));
}

#[test]
fn a_named_client_and_a_router_may_connect_to_each_other() {
    for client_type in [Dealer, Req] {
        let mut world = World::new(Buffers::default());
        let (router, client) = (
            world.bound(Settings::new(Router)),
            world.connected(Make::Ours, named(client_type, "a")),
        );
        world.bind(client, Port(2));
        world.connect(router, Port(2));
        let mut answered = 0;
        for n in 0..3000 {
            match client_type {
                Req => {
                    assert!(world.request(client, &numbered(n, 8), zmtp_simulator::Writing::Queued))
                }
                _ => assert!(ask(&mut world, client, n)),
            }
            serve(&mut world, router, 8);
            world.read(client, &mut answered, usize::MAX);
            world.wait(ms(10));
        }
        assert_eq!((answered, world.stats(router).peers), (3000, 2));
        assert!(times_of!(world, router, Event::Disconnected { .. }).is_empty());
    }
}

#[test]
fn a_req_that_takes_over_an_id_never_gets_its_predecessors_reply() {
    for (is_killed, is_in_hand) in [(false, false), (false, true), (true, false), (true, true)] {
        let mut world = World::default();
        let router = world.bound(Settings::new(Router));
        let request = |world: &mut World, client, number| {
            assert!(world.request(client, &numbered(number, 8), zmtp_simulator::Writing::Queued));
            world.settle();
        };
        let loser = world.connected(Make::Ours, named(Req, "a"));
        request(&mut world, loser, 1000);
        let in_hand = is_in_hand.then(|| world.recv(router).unwrap());
        if is_killed {
            world.kill(loser);
        }
        let (winner, mut answered) = (world.connected(Make::Ours, named(Req, "a")), 0);
        for n in 0..5 {
            request(&mut world, winner, n);
            if let Some(request) = in_hand.as_ref().filter(|_| n == 0) {
                answer(&mut world, router, request, 8, IfFull::HoldBack);
            }
            serve(&mut world, router, 8);
            world.read(winner, &mut answered, 1);
        }
        assert_eq!(answered, 5);
        assert!(is_killed || number(&world.recv(loser).unwrap().message[1]) == 1000);
    }
}

#[test]
fn nothing_waits_for_a_frozen_client_that_has_been_replaced() {
    for is_flushed in [true, false] {
        let mut world = World::default();
        let (router, frozen) =
            (world.bound(Settings::new(Router)), world.connected(Make::Ours, named(Dealer, "a")));
        world.freeze(frozen, secs(1000));
        let target =
            Target::Peer(world.host(router).socket().find_peer(b"a").unwrap(), IfFull::Refuse);
        while world.send(router, target, &[&[0; 16 * KIB]]) {
            world.settle();
        }
        world.connected(Make::Ours, named(Dealer, "a"));
        assert!(world.has_room(router, target), "a wait for room would not end");
        assert!(!is_flushed || world.flush(router));
        assert_eq!(world.await_close(router, |_| panic!("it waits")), Loss::default());
        let stats = world.stats(router);
        assert!(stats.dropped > 0 && stats.unconfirmed_bytes > 0, "{stats:?}");
    }
}

#[test]
fn what_a_replaced_client_has_sent_is_served_once_it_has_left() {
    let mut world = World::default();
    let router = world.bound(Settings::new(Router));
    let (old, new) = (
        world.connected(Make::Ours, named(Dealer, "a")),
        world.connected(Make::Ours, named(Dealer, "a")),
    );
    assert!((0..100).all(|n| world.offer(old, n, KIB)));
    world.wait(secs(1));
    assert!(world.recv(router).is_none(), "it is served while it is set aside");
    assert_eq!(world.await_close(old, |_| {}), Loss::default());

    let mut next = 0;
    world.read(router, &mut next, usize::MAX);
    assert!(world.offer(new, 100, KIB));
    world.read(router, &mut next, usize::MAX);
    assert_eq!((next, world.stats(router).discarded), (101, 0));
}
