//! `proxy` between each pair of types.

use std::thread::{self, JoinHandle};

use zmtp_mio::{
    kind::{Kind, Proxies},
    *,
};
use zmtp_tests::*;

struct Running<F: Kind, B: Kind> {
    front: Endpoint,
    back: Endpoint,
    stopper: Interrupter,
    thread: JoinHandle<(Socket<F>, Socket<B>)>,
}

impl<F: Proxies<B>, B: Kind> Running<F, B> {
    fn start(ctx: &Context, options: Options, mut capture: Option<Socket<Push>>) -> Self {
        let (mut near, front) = ctx.bound::<F>(TCP, options.clone());
        let (mut far, back) = ctx.bound::<B>(TCP, options);
        let stopper = far.interrupter();
        let thread = thread::spawn(move || {
            proxy(&mut near, &mut far, capture.as_mut().map(Capture::from)).unwrap();
            (near, far)
        });
        Self { front, back, stopper, thread }
    }

    fn stop(self) -> (Socket<F>, Socket<B>) {
        self.stopper.interrupt();
        self.thread.join().unwrap()
    }
}

#[test]
fn subscriptions_go_up_and_messages_come_down() {
    let ctx = context();
    let running = Running::<XSub, XPub>::start(&ctx, Options::new(), None);
    let mut early = ctx.connected::<XPub>(&running.front, Options::new());
    let mut sub = ctx.dialing::<Sub>(&running.back, Options::new());
    sub.subscribe("a").unwrap();
    assert_eq!(next(&mut early), ["\x01a"]);
    let mut late = ctx.dialing::<XPub>(&running.front, Options::new());
    assert_eq!(next(&mut late), ["\x01a"]);

    for publisher in [&mut early, &mut late] {
        publisher.send("b").unwrap();
        let message = |n| [b"a".to_vec(), numbered(n, 8 + n as usize % 7 * 9000)];
        (0..100).for_each(|n| publisher.send_multipart(message(n)).unwrap());
        (0..100).for_each(|n| assert!(next(&mut sub) == message(n)));
    }
    drop(sub);
    assert_eq!(next(&mut early), ["\0a"]);
    assert_eq!(next(&mut late), ["\0a"]);
    running.stop();
}

#[test]
fn a_broker_joins_clients_to_workers() {
    let ctx = context();
    let running = Running::<Router, Dealer>::start(&ctx, Options::new(), None);
    thread::scope(|scope| {
        let workers = [(); 2].map(|()| {
            let mut worker = ctx.connected::<Rep>(&running.back, Options::new());
            let stopper = worker.interrupter();
            scope.spawn(move || {
                while let Ok((request, responder)) = worker.recv_ref_timeout(PATIENCE) {
                    responder.send_multipart(request).unwrap();
                }
            });
            stopper
        });
        let clients = [0, 1, 2].map(|client| {
            let mut req = ctx.dialing::<Req>(&running.front, Options::new());
            scope.spawn(move || {
                for body in (0..200).map(|n| format!("{client}/{n}")) {
                    assert_eq!(req.request_timeout(&body, PATIENCE).unwrap(), [body]);
                }
            })
        });
        clients.into_iter().for_each(|client| client.join().unwrap());
        workers.iter().for_each(Interrupter::interrupt);
    });
    let stats = running.stop().0.stats();
    assert_eq!((stats.received, stats.sent, stats.dropped), (600, 600, 0));
}

#[test]
fn capture_sees_both_directions_and_misdirected_replies_are_counted() {
    let (ctx, (mut tap, capture)) = (context(), context().joined::<Pull, Push>(TCP));
    let running = Running::<Dealer, Router>::start(&ctx, Options::new(), Some(capture));
    let mut client = ctx.connected::<Dealer>(&running.back, named("client"));
    let mut worker = ctx.connected::<Dealer>(&running.front, Options::new());
    client.send("ping").unwrap();
    assert_eq!(next(&mut worker), ["client", "ping"]);
    worker.send_multipart(["nobody", "lost"]).unwrap();
    worker.send("client").unwrap();
    worker.send_multipart(["client", "pong"]).unwrap();
    assert_eq!(next(&mut client), ["pong"]);

    assert_eq!(next(&mut tap), ["client", "ping"]);
    assert_eq!(next(&mut tap), ["nobody", "lost"]);
    assert_eq!(next(&mut tap), ["client"]);
    assert_eq!(next(&mut tap), ["client", "pong"]);
    assert_eq!(running.stop().1.stats().dropped, 2);
}

#[test]
fn one_direction_goes_on_while_the_other_is_full() {
    let ctx = context();
    let running = Running::<Router, Dealer>::start(&ctx, small_queue(), None);
    let mut client = ctx.connected::<Dealer>(&running.front, named("client").queue_limit(4096));
    let mut worker = ctx.connected::<Dealer>(&running.back, small_queue());
    let sent = fill(&client.monitor(), 16 * KIB, |body, limit| client.send_timeout(body, limit));
    for _ in 0..100 {
        worker.send_multipart(["client", "against the jam"]).unwrap();
        assert_eq!(next(&mut client), ["against the jam"]);
    }
    (0..sent).for_each(|n| assert_eq!(number(&next(&mut worker)[1]), n));
    running.stop();
}

#[test]
fn stopping_in_mid_stream_loses_nothing() {
    const COUNT: u64 = 100_000;
    let ctx = context();
    let (mut front, source) = ctx.bound::<Pull>(TCP, small_queue());
    let (mut back, sink) = ctx.bound::<Push>(TCP, small_queue());
    let mut push = ctx.connected::<Push>(&source, Options::new());
    let mut pull = ctx.connected::<Pull>(&sink, Options::new());
    let stopper = front.interrupter();
    thread::scope(|scope| {
        scope.spawn(|| (0..COUNT).for_each(|n| push.send(numbered(n, 50)).unwrap()));
        scope.spawn(|| {
            while back.stats().sent < COUNT {
                proxy(&mut front, &mut back, None).unwrap();
            }
        });
        for n in 0..COUNT {
            assert_eq!(number(&next(&mut pull)[0]), n);
            if n % 1000 == 999 {
                stopper.interrupt();
            }
        }
    });
}

#[test]
fn a_proxy_with_nowhere_to_send_stops_and_has_taken_nothing() {
    let ctx = context();
    let running = Running::<Pull, Push>::start(&ctx, Options::new(), None);
    let mut push = ctx.connected::<Push>(&running.front, Options::new());
    push.send("waiting").unwrap();
    push.close().unwrap();
    assert_eq!(next(&mut running.stop().0), ["waiting"]);
}

#[test]
fn pairs_of_different_contexts_are_joined() {
    let ((mut front, mut left), (mut back, mut right)) =
        (context().joined::<Pair, Pair>(TCP), context().joined::<Pair, Pair>(TCP));
    let stopper = front.interrupter();
    let forwarder = thread::spawn(move || proxy(&mut front, &mut back, None));
    for _ in 0..100 {
        left.send("there").unwrap();
        assert_eq!(next(&mut right), ["there"]);
        right.send("back").unwrap();
        assert_eq!(next(&mut left), ["back"]);
    }
    stopper.interrupt();
    forwarder.join().unwrap().unwrap();
}

#[test]
fn large_batches_keep_their_order_and_reach_the_capture() {
    const COUNT: u64 = 60_000;
    let (ctx, (mut tap, capture)) = (context(), context().joined::<Pull, Push>(TCP));
    let running = Running::<Pull, Push>::start(&ctx, Options::new(), Some(capture));
    let mut push = ctx.connected::<Push>(&running.front, Options::new());
    let mut pull = ctx.connected::<Pull>(&running.back, Options::new());
    // Lone messages, full reads, and messages that are larger than a read.
    let message = |n| numbered(n, if n % 5000 == 9 { 300_000 } else { 8 + n as usize % 400 });
    thread::scope(|scope| {
        scope.spawn(|| (0..COUNT).for_each(|n| push.send(message(n)).unwrap()));
        for receiver in [&mut pull, &mut tap] {
            scope.spawn(move || (0..COUNT).for_each(|n| assert!(next(receiver) == [message(n)])));
        }
    });
    let (front, back) = running.stop();
    assert_eq!((front.stats().received, back.stats().sent), (COUNT, COUNT));
}

#[test]
fn an_idle_pipeline_stops_for_an_interrupt_of_its_sending_side() {
    let ctx = context();
    let running = Running::<Pull, Push>::start(&ctx, Options::new(), None);
    let mut pull = ctx.connected::<Pull>(&running.back, Options::new());
    assert_is!(pull.recv_timeout(BRIEFLY), Err(Error::TimedOut));
    running.stopper.interrupt();
    eventually(|| running.thread.is_finished());
}

#[test]
fn a_publisher_learns_that_the_subscribers_behind_a_verbose_proxy_have_left() {
    let ctx = context();
    let (mut publisher, source) = ctx.bound::<XPub>(TCP, Options::new());
    let mut front = ctx.connected::<XSub>(&source, Options::new());
    let (mut back, sink) = ctx.bound::<XPub>(TCP, Options::new().verbosity(Verbosity::Subscribes));
    let (stopper, events) = (back.interrupter(), back.monitor());
    let forwarder = thread::spawn(move || proxy(&mut front, &mut back, None));
    let mut subs = [(); 3].map(|()| ctx.connected::<XSub>(&sink, Options::new()));
    for sub in &mut subs {
        sub.subscribe("a").unwrap();
        sub.send("subscribed").unwrap();
    }
    let mut seen = Vec::from_iter((0..4).map(|_| next(&mut publisher)[0].to_vec()));
    seen.dedup();
    assert_eq!(seen, [&b"\x01a"[..], b"subscribed"]);

    for sub in subs {
        assert_eq!(publisher.subscribers(), 1);
        drop(sub);
        expect_event!(events, Event::Disconnected { .. });
    }
    assert_eq!(next(&mut publisher), ["\0a"]);
    assert_eq!(publisher.subscribers(), 0);
    stopper.interrupt();
    forwarder.join().unwrap().unwrap();
}
