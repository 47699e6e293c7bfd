//! Async sockets under tokio. Unless a test says otherwise, it has one thread, so that a call that
//! blocked would hang it.

use std::{
    env,
    future::poll_fn,
    pin::pin,
    process::Command,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    task::Poll,
    thread,
};

use futures_util::{SinkExt, StreamExt, stream};
use tokio::{task, time::timeout};
use zmtp_mio::{kind::Kind, *};
use zmtp_tests::*;

/// The context comes first, so that it is dropped last.
async fn linked<A: Kind, B: Kind>(options: Options) -> (Context, AsyncSocket<A>, AsyncSocket<B>) {
    let ctx = context();
    let mut first = ctx.async_socket_with::<A>(options.clone()).unwrap();
    let mut second = ctx.async_socket_with::<B>(options).unwrap();
    second.connect(first.bind(TCP).unwrap()).unwrap();
    first.wait_for_peers(1, PATIENCE).await.unwrap();
    second.wait_for_peers(1, PATIENCE).await.unwrap();
    (ctx, first, second)
}

async fn in_time<T>(future: impl Future<Output = T>) -> T {
    timeout(PATIENCE, future).await.expect("it hung")
}

/// Drops `future` if it is not done after this many polls.
async fn cancel_after<T>(mut polls: u8, future: impl Future<Output = T>) -> Option<T> {
    let mut future = pin!(future);
    poll_fn(|cx| {
        let Some(left) = polls.checked_sub(1) else {
            return Poll::Ready(None);
        };
        polls = left;
        cx.waker().wake_by_ref();
        future.as_mut().poll(cx).map(Some)
    })
    .await
}

fn message(n: u64) -> Message {
    let len = [8, 300, 40_000, 8][n as usize % 4];
    [numbered(n, 8), vec![], numbered(n, len)].into_iter().collect()
}

#[tokio::test]
async fn a_sink_feeds_a_stream_through_small_queues() {
    let (_ctx, mut pull, mut push) = linked::<Pull, Push>(small_queue()).await;
    let sender =
        task::spawn(
            async move { stream::iter(0..2000).map(message).map(Ok).forward(&mut push).await },
        );
    for n in 0..2000 {
        assert!(in_time(pull.next()).await == Some(message(n)));
    }
    in_time(sender).await.unwrap().unwrap();
    expect_event!(pull.monitor(), Event::Disconnected { reason: Reason::ClosedByPeer, .. });
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn halves_live_in_different_tasks() {
    let (_ctx, router, dealer) = linked::<Router, Dealer>(small_queue()).await;
    let ((replies, requests), (mut asks, mut answers)) = (router.split(), dealer.split());
    let stopper = requests.interrupter();
    let echo = task::spawn(requests.map(Ok).forward(replies));
    let asker = task::spawn(async move {
        for n in 0..2000 {
            asks.feed(message(n)).await.unwrap();
        }
        asks
    });
    for n in 0..2000 {
        assert!(in_time(answers.next()).await == Some(message(n)));
    }
    in_time(asker.await.unwrap().close()).await.unwrap();
    assert_eq!(in_time(answers.next()).await, None);
    stopper.interrupt();
    in_time(echo).await.unwrap().unwrap();
}

#[tokio::test]
async fn a_routers_sink_goes_on_after_an_unknown_peer() {
    let (_ctx, mut router, mut dealer) = linked::<Router, Dealer>(Options::new()).await;
    dealer.send("hello").await.unwrap();
    let (id, hello) = in_time(router.next()).await.unwrap();
    let stray = ("nobody".parse().unwrap(), hello.clone());
    assert_is!(router.send(stray).await, Err(Error::UnknownPeer(_)));
    router.send((id, hello)).await.unwrap();
    assert_eq!(in_time(dealer.recv()).await.unwrap(), ["hello"]);
}

#[tokio::test]
async fn timeouts_work_with_and_without_the_executors_timer() {
    let ctx = context();
    let mut pair = ctx.async_socket::<Pair>().unwrap();
    assert_is!(in_time(pair.recv_timeout(BRIEFLY)).await, Err(Error::TimedOut));
    assert_is!(in_time(pair.send_timeout("x", BRIEFLY)).await, Err(Error::TimedOut));
    assert_is!(in_time(pair.wait_for_peers(1, BRIEFLY)).await, Err(Error::TimedOut));
    assert!(timeout(BRIEFLY, pair.recv()).await.is_err());
    assert_is!(pair.try_recv(), Err(Error::WouldBlock));

    // A long wait that was cancelled must not stand in for a short one.
    assert!(timeout(BRIEFLY, pair.recv_timeout(10 * PATIENCE)).await.is_err());
    assert_is!(in_time(pair.recv_timeout(BRIEFLY)).await, Err(Error::TimedOut));
}

#[tokio::test]
async fn a_socket_wakes_the_task_that_has_it_now() {
    let (_ctx, mut pull, mut push) = linked::<Pull, Push>(Options::new()).await;
    assert!(timeout(BRIEFLY, pull.recv()).await.is_err());
    let heir = task::spawn(async move { pull.recv().await });
    task::yield_now().await;
    push.send("for the heir").await.unwrap();
    assert_eq!(in_time(heir).await.unwrap().unwrap(), ["for the heir"]);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn cancelled_calls_send_and_take_nothing() {
    const COUNT: u64 = 4000;
    let (_ctx, mut pull, mut push) = linked::<Pull, Push>(small_queue()).await;
    let sender = task::spawn(async move {
        let mut random = fastrand::Rng::with_seed(1);
        for message in (0..COUNT).map(message) {
            while cancel_after(random.u8(0..3), push.send_multipart(&message)).await.is_none() {}
        }
        push.close().await.unwrap()
    });
    let mut random = fastrand::Rng::with_seed(2);
    in_time(async {
        let mut n = 0;
        while n < COUNT {
            if let Some(received) = cancel_after(random.u8(0..3), pull.recv()).await {
                assert!(received.unwrap() == message(n));
                n += 1;
            }
        }
    })
    .await;
    assert_eq!(in_time(sender).await.unwrap().sent, COUNT);
    assert_eq!(pull.close().await.unwrap().discarded, 0);
}

#[tokio::test]
async fn a_cancelled_request_never_gets_anothers_reply() {
    let (_ctx, mut rep, mut req) = linked::<Rep, Req>(Options::new()).await;
    let server = task::spawn(async move {
        while let Ok((request, responder)) = rep.recv().await {
            responder.send_multipart(&request).await.unwrap();
        }
    });
    let mut random = fastrand::Rng::with_seed(3);
    for body in (0..300).map(|n| n.to_string()) {
        let reply = match random.bool() {
            true => cancel_after(random.u8(0..6), req.request(&body)).await,
            false => Some(in_time(req.request(&body)).await),
        };
        if let Some(reply) = reply {
            assert_eq!(reply.unwrap(), [body]);
        }
    }
    server.abort();
}

#[tokio::test]
async fn a_socket_that_is_always_ready_lets_other_tasks_run() {
    const COUNT: u64 = 20_000;
    let has_run = || {
        let flag = Arc::new(AtomicBool::new(false));
        let theirs = flag.clone();
        task::spawn(async move { theirs.store(true, Ordering::Relaxed) });
        move || flag.load(Ordering::Relaxed)
    };
    let (_ctx, mut pull, mut push) = linked::<Pull, Push>(Options::new()).await;
    let during_sends = has_run();
    for _ in 0..COUNT {
        push.send("x").await.unwrap();
    }
    assert!(during_sends());
    push.close().await.unwrap();

    let during_receives = has_run();
    for _ in 0..COUNT {
        pull.recv_ref().await.unwrap();
    }
    assert!(during_receives());
}

#[tokio::test]
async fn a_huge_send_and_its_close_do_not_block_the_receivers_task() {
    let (_ctx, mut pull, mut push) = linked::<Pull, Push>(small_queue()).await;
    let sender = async {
        for n in 0..2 {
            push.send(numbered(n, 20_000_000)).await.unwrap();
        }
        push.close().await.unwrap();
    };
    let receiver = async {
        for n in 0..2 {
            assert_eq!(number(&pull.recv_ref().await.unwrap()[0]), n);
        }
    };
    in_time(async { tokio::join!(sender, receiver) }).await;
}

#[tokio::test]
async fn a_monitor_is_a_stream_that_ends_with_the_socket() {
    let (_ctx, pull, push) = linked::<Pull, Push>(Options::new()).await;
    let events = task::spawn(push.monitor().into_stream().collect::<Vec<_>>());
    drop((push, pull));
    let events = in_time(events).await.unwrap();
    assert_is!(
        &events[..],
        [Event::Connected { .. }, Event::HandshakeDone { .. }, Event::Disconnected { .. }]
    );
}

#[tokio::test]
async fn a_dropped_socket_or_cancelled_close_still_delivers() {
    let ctx = context();
    let [mut dropped, mut cancelled] = [(); 2].map(|()| ctx.async_socket::<Push>().unwrap());
    for push in [&mut dropped, &mut cancelled] {
        push.connect("inproc://later").unwrap();
        push.try_send("kept").unwrap();
    }
    drop(dropped);
    assert!(timeout(BRIEFLY, cancelled.close()).await.is_err());
    let mut pull = ctx.async_socket::<Pull>().unwrap();
    pull.bind("inproc://later").unwrap();
    for _ in 0..2 {
        assert_eq!(in_time(pull.recv()).await.unwrap(), ["kept"]);
    }
}

/// The test runs itself again as the sender, since only a process can show what its exit loses.
#[test]
fn returning_from_main_loses_nothing() {
    const COUNT: u64 = 3000;
    const VARIABLE: &str = "ZMTP_TEST_SEND_TO";

    #[tokio::main(flavor = "current_thread")]
    async fn child_main(endpoint: String) {
        let ctx = context();
        let mut push = ctx.async_socket::<Push>().unwrap();
        push.connect(endpoint).unwrap();
        for n in 0..COUNT {
            push.send(numbered(n, 1000)).await.unwrap();
        }
    }

    if let Ok(endpoint) = env::var(VARIABLE) {
        return child_main(endpoint);
    }
    let mut pull = context().socket_with::<Pull>(small_queue()).unwrap();
    let endpoint = pull.bind("ipc://*").unwrap();
    let mut child = Command::new(env::current_exe().unwrap());
    child.args(["--exact", "asynchronous::returning_from_main_loses_nothing"]);
    child.env(VARIABLE, endpoint.to_string());
    thread::scope(|scope| {
        scope.spawn(|| assert!(child.output().unwrap().status.success()));
        (0..COUNT).for_each(|n| assert_eq!(number(&next(&mut pull)[0]), n));
    });
}
