//! Monitors, counts, interrupts and closing.

use std::{thread, time::Duration};

use zmtp_mio::*;
use zmtp_tests::*;

#[test]
fn a_monitor_tells_a_connections_story_and_ends_with_the_socket() {
    let ctx = context();
    let (mut pull, endpoint) = ctx.bound::<Pull>(TCP, Options::new());
    let events = pull.monitor();
    let reader = thread::spawn(|| events.map(|event| event.to_string()).collect::<Vec<_>>());
    let second = pull.monitor();

    let mut push = ctx.connected::<Push>(&endpoint, Options::new());
    push.send("hello").unwrap();
    next(&mut pull);
    let peer = format!("{} on {endpoint}", pull.last_peer().unwrap().address().unwrap());
    push.close().unwrap();
    expect_event!(second, Event::Disconnected { .. });
    pull.close().unwrap();

    let story = [
        format!("listening on {endpoint}"),
        format!("starting the handshake with {peer}"),
        format!("connected to {peer}"),
        format!("disconnected from {peer}: the peer closed the connection"),
    ];
    assert_eq!(reader.join().unwrap(), story);
    assert_is!(second.try_recv(), Err(Error::Closed));
}

#[test]
fn a_quiet_monitor_times_out() {
    let socket = context().socket::<Pull>().unwrap();
    let events = socket.monitor();
    assert_is!(events.try_recv(), Err(Error::WouldBlock));
    assert_is!(events.recv_timeout(BRIEFLY), Err(Error::TimedOut));
}

#[test]
fn an_unread_monitor_counts_what_it_missed() {
    let mut socket = context().socket::<Pull>().unwrap();
    let events = socket.monitor();
    for n in 0..1100 {
        let endpoint = socket.bind(format!("inproc://{n}")).unwrap();
        socket.unbind(endpoint).unwrap();
    }
    socket.close().unwrap();
    assert_is!(events.recv(), Ok(Event::Overflowed { missed: 76 }));
    assert_eq!(events.recv().unwrap().to_string(), "listening on inproc://76");
    assert_eq!(events.count(), 1023);
}

#[test]
fn counts_add_up_from_send_to_close() {
    let (mut pull, mut push) = context().joined::<Pull, Push>(TCP);
    (0..100).for_each(|_| push.send_multipart(["two", "frames"]).unwrap());
    push.flush().unwrap();
    let stats = push.stats();
    assert_eq!((stats.sent, stats.queued_bytes, stats.peers), (100, 0, 1));

    (0..40).for_each(|_| drop(next(&mut pull)));
    assert_eq!(pull.stats().received, 40);
    let stats = push.close().unwrap();
    assert_eq!((stats.sent, stats.dropped, stats.peers), (100, 0, 0));
    let stats = pull.close().unwrap();
    assert_eq!((stats.received, stats.discarded), (40, 60));
}

#[test]
fn each_form_of_a_call_fails_in_its_own_way() {
    let ctx = context();
    let (mut pair, _) = ctx.bound::<Pair>(TCP, Options::new());
    assert_is!(pair.try_recv(), Err(Error::WouldBlock));
    assert_is!(pair.try_recv_ref(), Err(Error::WouldBlock));
    assert_is!(pair.try_send("x"), Err(Error::WouldBlock));
    for timeout in [Duration::ZERO, BRIEFLY] {
        assert_is!(pair.recv_timeout(timeout), Err(Error::TimedOut));
        assert_is!(pair.send_timeout("x", timeout), Err(Error::TimedOut));
        assert_is!(pair.wait_for_peers(1, timeout), Err(Error::TimedOut));
    }
    assert_eq!(pair.close().unwrap(), Stats::default());
}

#[test]
fn a_message_without_frames_is_refused() {
    let (mut pull, mut push) = context().joined::<Pull, Push>(TCP);
    assert_is!(push.send_multipart([""; 0]), Err(Error::NoFrames));
    push.send("").unwrap();
    assert_eq!(next(&mut pull), [""]);
}

#[test]
fn a_loop_of_try_calls_makes_progress() {
    let (mut pull, mut push) = context().joined::<Pull, Push>(TCP);
    (0..10_000).for_each(|n| push.try_send(numbered(n, 8)).unwrap());
    for n in 0..10_000 {
        eventually(|| pull.try_recv_ref().map(|m| assert_eq!(number(&m[0]), n)).is_ok());
    }
}

#[test]
fn kept_messages_outlive_their_buffers_and_their_socket() {
    let (mut pull, mut push) = context().joined::<Pull, Push>(TCP);
    let body = |n: usize| vec![n as u8; n * n];
    let keep = |n| {
        push.send(body(n)).unwrap();
        next(&mut pull)
    };
    let kept: Vec<Message> = (0..300).map(keep).collect();
    drop((pull, push));
    assert!((0..300).all(|n| kept[n] == [body(n)]));
}

#[test]
fn an_interrupt_ends_one_wait_and_takes_nothing() {
    let (mut pull, mut push) = context().joined::<Pull, Push>(TCP);
    for round in 0..200 {
        let interrupter = pull.interrupter();
        let racer = thread::spawn(move || interrupter.interrupt());
        assert_is!(pull.recv_timeout(PATIENCE), Err(Error::Interrupted));
        racer.join().unwrap();
        push.send(numbered(round, 8)).unwrap();
        assert_eq!(number(&next(&mut pull)[0]), round);
    }
}

#[test]
fn an_interrupted_send_has_sent_nothing() {
    let (mut push, _) = context().bound::<Push>(TCP, Options::new());
    let interrupter = push.interrupter();
    interrupter.interrupt();
    assert_is!(push.send("never"), Err(Error::Interrupted));
    assert_eq!(push.close().unwrap().sent, 0);
    interrupter.interrupt();
}

fn with_three_stranded(linger: Duration) -> Socket<Push> {
    let nobody = "inproc://nobody";
    let mut push = context().dialing::<Push>(nobody, Options::new().linger(linger));
    (0..3).for_each(|_| push.send("stranded").unwrap());
    assert_is!(push.flush_timeout(BRIEFLY), Err(Error::TimedOut));
    assert!(push.stats().queued_bytes >= 3 * 8);
    push
}

#[test]
fn close_gives_up_by_linger_or_timeout_and_says_what_was_left() {
    let outcomes = [
        with_three_stranded(Duration::ZERO).close(),
        with_three_stranded(BRIEFLY).close(),
        with_three_stranded(Duration::MAX).close_timeout(BRIEFLY),
    ];
    for outcome in outcomes {
        let error = outcome.unwrap_err();
        assert_eq!(error.to_string(), "closed with 3 messages unsent");
        assert_is!(error, Error::Unsent { messages: 3, stats, .. } if stats.dropped == 3);
    }
}

#[test]
fn an_interrupt_ends_a_close() {
    let push = with_three_stranded(Duration::MAX);
    let interrupter = push.interrupter();
    let closer = thread::spawn(|| push.close());
    eventually(|| {
        interrupter.interrupt();
        closer.is_finished()
    });
    assert_is!(closer.join().unwrap(), Err(Error::Unsent { messages: 3, .. }));
}

#[test]
fn an_interrupt_from_before_close_costs_no_message() {
    let (mut pull, mut push) = context().joined::<Pull, Push>(TCP);
    push.send("last").unwrap();
    push.interrupter().interrupt();
    push.close().unwrap();
    assert_eq!(next(&mut pull), ["last"]);
}

#[test]
fn a_pair_refuses_a_second_peer_until_the_first_leaves() {
    let ctx = context();
    let (mut host, endpoint) = ctx.bound::<Pair>(TCP, Options::new());
    let first = ctx.connected::<Pair>(&endpoint, Options::new());
    host.wait_for_peers(1, PATIENCE).unwrap();
    let mut second = ctx.dialing::<Pair>(&endpoint, Options::new().reconnect(BRIEFLY, BRIEFLY));
    second.send("patient").unwrap();
    expect_event!(host.monitor(), Event::HandshakeFailed { reason: Reason::AlreadyPaired, .. });
    drop(first);
    assert_eq!(next(&mut host), ["patient"]);
}

#[test]
fn handles_can_cross_threads() {
    fn moves<T: Send + 'static>() {}
    fn is_shared<T: Send + Sync + 'static>() {}
    moves::<(Socket<Req>, AsyncSocket<Router>, Poller)>();
    is_shared::<(Context, Options, Interrupter, Monitor, Message, Event, Error)>();
}
