//! Waiting on several sockets.

use std::thread;

use zmtp_mio::*;
use zmtp_tests::*;

#[test]
fn ready_sockets_take_turns() {
    let [mut a, mut b, mut c] = [(); 3].map(|()| {
        let (pull, mut push) = context().joined::<Pull, Push>(TCP);
        (0..100).for_each(|_| push.send("x").unwrap());
        push.close().unwrap();
        pull
    });
    let (mut idle, _push) = context().joined::<Pull, Push>(TCP);
    let mut poller = Poller::new();
    for expected in [0, 2, 3].repeat(100) {
        let interests = &mut [a.readable(), idle.readable(), b.readable(), c.readable()];
        let ready = poller.wait_timeout(interests, PATIENCE).unwrap();
        assert_eq!(ready, expected);
        [&mut a, &mut idle, &mut b, &mut c][ready].try_recv().unwrap();
    }
}

#[test]
fn a_wait_ends_by_timeout_or_by_any_sockets_interrupter() {
    let ((mut a, _a), (mut b, _b)) =
        (context().joined::<Pull, Push>(TCP), context().joined::<Router, Dealer>(TCP));
    let (mut poller, interrupter) = (Poller::new(), b.interrupter());
    let interests = &mut [a.readable(), b.readable()];
    assert_is!(poller.try_wait(interests), Err(Error::WouldBlock));
    assert_is!(poller.wait_timeout(interests, BRIEFLY), Err(Error::TimedOut));
    thread::spawn(move || interrupter.interrupt());
    assert_is!(poller.wait_timeout(interests, PATIENCE), Err(Error::Interrupted));
    assert_is!(poller.wait(&mut []), Err(Error::NothingToPoll));
}

#[test]
fn a_wait_is_woken_by_sockets_of_several_contexts() {
    let ((mut a, mut to_a), (mut b, mut to_b)) =
        (context().joined::<Rep, Req>(TCP), context().joined::<Rep, Req>(TCP));
    let client = thread::spawn(move || {
        for _ in 0..200 {
            assert_eq!(to_a.request_timeout("", PATIENCE).unwrap(), [[0]]);
            assert_eq!(to_b.request_timeout("", PATIENCE).unwrap(), [[1]]);
        }
    });
    let mut poller = Poller::new();
    for _ in 0..400 {
        let ready = poller.wait_timeout(&mut [a.readable(), b.readable()], PATIENCE).unwrap();
        let socket = if ready == 0 { &mut a } else { &mut b };
        socket.try_recv().unwrap().1.send([ready as u8]).unwrap();
    }
    client.join().unwrap();
}

#[test]
fn a_full_socket_turns_writable_when_its_peer_reads() {
    let (mut pull, mut push) =
        context().joined_with::<Pull, Push>(TCP, small_queue(), small_queue());
    let (mut poller, sent) = (
        Poller::new(),
        fill(&push.monitor(), 16 * KIB, |body, limit| push.send_timeout(body, limit)),
    );
    let reader = thread::spawn(move || (0..=sent).map(|_| next(&mut pull)).last().unwrap());
    poller.wait_timeout(&mut [push.writable()], PATIENCE).unwrap();
    push.try_send("fits").unwrap();
    assert_eq!(reader.join().unwrap(), ["fits"]);
}

#[test]
fn a_filtered_message_does_not_make_a_socket_readable() {
    let (mut rep, mut dealer) = context().joined::<Rep, Dealer>(TCP);
    dealer.send("no envelope").unwrap();
    dealer.close().unwrap();
    assert_is!(Poller::new().try_wait(&mut [rep.readable()]), Err(Error::WouldBlock));
}

#[test]
fn a_reply_or_its_loss_can_be_waited_for() {
    let (mut rep, mut req) = context().joined::<Rep, Req>(TCP);
    let (mut poller, mut pending) = (Poller::new(), req.send("ping").unwrap());
    let ready = poller.wait_timeout(&mut [pending.readable(), rep.readable()], PATIENCE);
    assert_eq!(ready.unwrap(), 1);
    rep.try_recv().unwrap().1.send("pong").unwrap();
    let ready = poller.wait_timeout(&mut [pending.readable(), rep.readable()], PATIENCE);
    assert_eq!(ready.unwrap(), 0);
    assert_eq!(pending.try_recv().unwrap(), ["pong"]);
    drop(pending);

    let mut pending = req.send("ping").unwrap();
    rep.close().unwrap();
    poller.wait_timeout(&mut [pending.readable()], PATIENCE).unwrap();
    assert_is!(pending.try_recv(), Err(Error::ReplyLost));
}

#[test]
fn a_router_is_writable_to_each_peer_by_itself() {
    let ctx = context();
    let (mut router, endpoint) = ctx.bound::<Router>(TCP, small_queue());
    let [mut full, _idle] =
        ["full", "idle"].map(|id| ctx.dialing::<Dealer>(&endpoint, named(id).queue_limit(4096)));
    router.wait_for_peers(2, PATIENCE).unwrap();
    let [full_id, idle_id] = ["full", "idle"].map(|id| RoutingId::new(id).unwrap());
    let mut poller = Poller::new();
    let sent = fill(&router.monitor(), 16 * KIB, |body, limit| {
        poller.wait_timeout(&mut [router.writable_to(&full_id)], limit)?;
        router.try_send_to(&full_id, body)
    });
    poller.try_wait(&mut [router.writable_to(&idle_id)]).unwrap();

    let reader = thread::spawn(move || (0..=sent).map(|_| next(&mut full)).last().unwrap());
    poller.wait_timeout(&mut [router.writable_to(&full_id)], PATIENCE).unwrap();
    router.try_send_to(&full_id, "fits").unwrap();
    assert_eq!(reader.join().unwrap(), ["fits"]);
}
