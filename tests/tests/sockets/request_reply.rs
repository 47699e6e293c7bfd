//! REQ and REP when things go out of turn.

use std::thread;

use zmtp_mio::*;
use zmtp_tests::*;

fn echo(rep: &mut Socket<Rep>) -> Message {
    let (request, responder) = rep.recv_timeout(PATIENCE).unwrap();
    responder.send_multipart(&request).unwrap();
    request
}

#[test]
fn each_client_gets_its_own_replies() {
    let ctx = context();
    let (mut rep, endpoint) = ctx.bound::<Rep>(TCP, Options::new());
    thread::scope(|scope| {
        for client in 0..4 {
            let mut req = ctx.dialing::<Req>(&endpoint, Options::new());
            scope.spawn(move || {
                for body in (0..250).map(|n| format!("{client}/{n}")) {
                    assert_eq!(req.request_timeout(&body, PATIENCE).unwrap(), [body]);
                }
            });
        }
        for _ in 0..1000 {
            let (request, responder) = rep.recv_ref_timeout(PATIENCE).unwrap();
            responder.send(&request[0]).unwrap();
        }
    });
}

#[test]
fn requests_go_to_each_server_in_turn() {
    let ctx = context();
    let (mut req, endpoint) = ctx.bound::<Req>(TCP, Options::new());
    let mut reps = [1, 2].map(|count| {
        let rep = ctx.connected::<Rep>(&endpoint, Options::new());
        req.wait_for_peers(count, PATIENCE).unwrap();
        rep
    });
    for turn in 0..6 {
        let mut pending = req.send("ping").unwrap();
        echo(&mut reps[turn % 2]);
        assert_eq!(pending.recv_timeout(PATIENCE).unwrap(), ["ping"]);
        assert_is!(pending.recv(), Err(Error::AlreadyAnswered));
    }
}

#[test]
fn a_late_reply_never_answers_a_newer_request() {
    for options in [Options::new(), named("client")] {
        for is_reply_first in [true, false] {
            let (mut rep, mut req) =
                context().joined_with::<Rep, Req>(TCP, Options::new(), options.clone());
            assert_is!(req.request_timeout("old", BRIEFLY), Err(Error::TimedOut));
            let (request, responder) = rep.recv_timeout(PATIENCE).unwrap();
            assert_eq!(request, ["old"]);
            let mut late = Some(responder);
            let mut answer_late = || late.take().map(|responder| responder.send("late").unwrap());
            if is_reply_first {
                answer_late();
            }
            let mut pending = req.send("new").unwrap();
            answer_late();
            assert_eq!(echo(&mut rep), ["new"]);
            assert_eq!(pending.recv_timeout(PATIENCE).unwrap(), ["new"]);
        }
    }
}

#[test]
fn a_routers_late_reply_to_a_named_client_is_discarded() {
    let (mut router, mut req) =
        context().joined_with::<Router, Req>(TCP, Options::new(), named("client"));
    for _ in 0..3 {
        assert_is!(req.request_timeout("old", BRIEFLY), Err(Error::TimedOut));
    }
    let mut pending = req.send("new").unwrap();
    for _ in 0..4 {
        let (id, request) = router.recv_timeout(PATIENCE).unwrap();
        router.send_multipart_to(&id, &request).unwrap();
    }
    assert_eq!(pending.recv_timeout(PATIENCE).unwrap(), ["new"]);
    drop(pending);
    assert_eq!(req.stats().discarded, 3);
}

/// Over `ipc`, what has been written has arrived. A second reply that is still on its way when the
/// next request leaves cannot be told from that one's.
fn joined_without_delay() -> (Socket<Router>, Socket<Req>) {
    let ctx = context();
    let mut router = ctx.socket::<Router>().unwrap();
    let req = ctx.connected(router.bind("ipc://*").unwrap(), Options::new());
    (router, req)
}

#[test]
fn a_second_reply_does_not_answer_the_next_request() {
    let (mut router, mut req) = joined_without_delay();
    for body in ["first", "second"] {
        let mut pending = req.send(body).unwrap();
        let (id, request) = router.recv_timeout(PATIENCE).unwrap();
        (0..2).for_each(|_| router.send_multipart_to(&id, &request).unwrap());
        router.flush().unwrap();
        assert_eq!(pending.recv_timeout(PATIENCE).unwrap(), [body]);
    }
}

#[test]
fn a_second_reply_that_has_come_but_is_unread_does_not_either() {
    let (mut router, mut req) = joined_without_delay();
    for body in (0..100).map(|n| n.to_string()) {
        let mut pending = req.send(&body).unwrap();
        let (id, request) = router.recv_timeout(PATIENCE).unwrap();
        router.send_multipart_to(&id, &request).unwrap();
        assert_eq!(pending.recv_timeout(PATIENCE).unwrap(), [&*body]);
        router.send_multipart_to(&id, &request).unwrap();
        router.flush().unwrap();
    }
}

#[test]
fn a_request_that_timed_out_unsent_is_never_sent() {
    let (ctx, endpoint) = (context(), "inproc://late".parse::<Endpoint>().unwrap());
    let mut req = ctx.dialing::<Req>(&endpoint, Options::new());
    assert_is!(req.request_timeout("stale", BRIEFLY), Err(Error::TimedOut));
    let mut rep = ctx.socket::<Rep>().unwrap();
    rep.bind(&endpoint).unwrap();
    let mut pending = req.send("fresh").unwrap();
    assert_eq!(echo(&mut rep), ["fresh"]);
    assert_eq!(pending.recv_timeout(PATIENCE).unwrap(), ["fresh"]);
}

#[test]
fn a_pending_reply_can_be_waited_for_again() {
    let (mut rep, mut req) = context().joined::<Rep, Req>(TCP);
    let mut pending = req.send_multipart(["a", "", "b"]).unwrap();
    assert_is!(pending.try_recv(), Err(Error::WouldBlock));
    assert_is!(pending.recv_timeout(BRIEFLY), Err(Error::TimedOut));
    echo(&mut rep);
    assert_eq!(pending.recv_timeout(PATIENCE).unwrap(), ["a", "", "b"]);
}

#[test]
fn a_dropped_responder_leaves_both_sockets_usable() {
    let (mut rep, mut req) = context().joined::<Rep, Req>(TCP);
    for _ in 0..20 {
        let ignored = req.send("ignored").unwrap();
        drop(rep.recv_timeout(PATIENCE).unwrap());
        drop(ignored);
        let mut pending = req.send("served").unwrap();
        echo(&mut rep);
        assert_eq!(pending.recv_timeout(PATIENCE).unwrap(), ["served"]);
    }
}

#[test]
fn a_server_that_leaves_loses_the_reply_but_not_one_that_it_sent() {
    let (mut rep, mut req) = context().joined::<Rep, Req>(TCP);
    let mut pending = req.send("unanswered").unwrap();
    drop(rep.recv_timeout(PATIENCE).unwrap());
    rep.close().unwrap();
    assert_is!(pending.recv_timeout(PATIENCE), Err(Error::ReplyLost));

    let (mut rep, mut req) = context().joined::<Rep, Req>(TCP);
    let mut pending = req.send("answered").unwrap();
    echo(&mut rep);
    rep.close().unwrap();
    assert_eq!(pending.recv_timeout(PATIENCE).unwrap(), ["answered"]);
}

#[test]
fn a_reply_to_a_departed_client_is_counted() {
    let (mut rep, mut req) = context().joined::<Rep, Req>(TCP);
    let events = rep.monitor();
    drop(req.send("and gone").unwrap());
    let (_, responder) = rep.recv_timeout(PATIENCE).unwrap();
    req.close().unwrap();
    expect_event!(events, Event::Disconnected { .. });
    responder.send("to nobody").unwrap();
    assert_eq!(rep.stats().dropped, 1);
}

#[test]
fn rep_returns_the_envelope_and_discards_a_request_without_one() {
    let (mut rep, mut dealer) = context().joined::<Rep, Dealer>(TCP);
    dealer.send("no delimiter").unwrap();
    dealer.send_multipart(["nothing after it", ""]).unwrap();
    let request = ["hop 1", "hop 2", "", "body", "", "more"];
    dealer.send_multipart(request).unwrap();
    assert_eq!(echo(&mut rep), ["body", "", "more"]);
    assert_eq!(next(&mut dealer), request);
    assert_eq!(rep.stats().discarded, 2);
}

#[test]
fn pipelined_requests_are_answered_in_order() {
    let (mut rep, mut dealer) = context().joined::<Rep, Dealer>(TCP);
    let request = |n| [numbered(n, 8), vec![], numbered(n, 100)];
    (0..5000).for_each(|n| dealer.send_multipart(request(n)).unwrap());
    (0..5000).for_each(|_| drop(echo(&mut rep)));
    (0..5000).for_each(|n| assert_eq!(next(&mut dealer), request(n)));
}
