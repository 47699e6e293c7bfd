//! A reply answers only its own request.

use zmtp_simulator::Writing;

use crate::support::*;

fn request(world: &mut World, client: Id, number: usize) {
    assert!(world.request(client, &numbered(number, 8), Writing::Queued));
    world.settle();
}

fn echo_all(world: &mut World, server: Id) {
    while let Some(request) = world.recv(server) {
        let target = world.reply_target(server, &request, IfFull::HoldBack).unwrap();
        world.send(server, target, &Vec::from_iter(&request.message));
        world.settle();
    }
}

fn assert_in_step(world: &mut World, client: Id, server: Id) {
    let mut next = 100;
    for n in 100..105 {
        request(world, client, n);
        world.wait(secs(1));
        echo_all(world, server);
        world.read(client, &mut next, 1);
    }
    assert_eq!(next, 105);
}

#[test]
fn a_bound_req_takes_no_late_reply_from_a_server_that_keeps_its_queue() {
    for server_type in [Rep, Router] {
        for is_cut in [false, true] {
            let mut world = World::default();
            let (client, server) = (
                world.bound(Settings::new(Req)),
                world.connected(Make::Libzmq, Settings::new(server_type)),
            );
            request(&mut world, client, 0);
            if is_cut {
                world.network().reset(0);
            }
            world.wait(secs(1));
            assert_in_step(&mut world, client, server);
        }
    }
}

#[test]
fn nor_one_that_was_meant_for_the_process_before_it() {
    let mut world = World::default();
    let (former, server) =
        (world.bound(Settings::new(Req)), world.connected(Make::Libzmq, Settings::new(Rep)));
    request(&mut world, former, 0);
    world.kill(former);
    let client = world.bound(Settings::new(Req));
    world.wait(secs(1));
    assert_in_step(&mut world, client, server);
}

#[test]
fn a_req_that_connects_cuts_the_connection_and_keeps_the_plain_envelope() {
    let mut world = World::default();
    let (server, client) =
        (world.bound(Settings::new(Rep)), world.connected(Make::Ours, Settings::new(Req)));
    (0..2).for_each(|n| request(&mut world, client, n));
    assert!(std::iter::from_fn(|| world.recv(server)).all(|request| request.message.len() == 2));
    assert_eq!(
        times_of!(world, client, Event::Disconnected { reason: Reason::RequestAbandoned, .. })
            .len(),
        1
    );
    assert_in_step(&mut world, client, server);
}

#[test]
fn a_req_whose_last_request_was_answered_closes_without_waiting() {
    for (is_answered, waited) in [(true, secs(0)), (false, secs(10))] {
        let mut world = World::default();
        let (server, client) =
            (world.bound(Settings::new(Rep)), world.connected(Make::Ours, Settings::new(Req)));
        request(&mut world, client, 0);
        if is_answered {
            echo_all(&mut world, server);
        }
        world.freeze(server, secs(1000));
        let loss = world.await_close(client, |_| {});
        assert_eq!((world.elapsed(), loss.unconfirmed_bytes), (waited, usize::from(!is_answered)));
    }
}
