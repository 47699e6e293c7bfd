//! What connections and messages cost, by counting. `--nocapture` shows the figures.

use std::thread;

use zmtp_mio::{
    Dealer, Endpoint, Options, Pub, Pull, Push, Router, Socket, Sub,
    kind::{Receives, Sends},
    proxy,
};
use zmtp_tests::*;

use crate::{Suite, gauges};

#[derive(Debug, Clone, Copy)]
enum Load {
    Subscriptions,
    Frames,
    Bytes,
    Pings,
    Connections,
}

pub(crate) fn cases(suite: &mut Suite) {
    case!(suite, one_publisher_holds_ten_thousand_subscribers);
    case!(suite, an_idle_sender_costs_its_receiver_little);
    case!(suite, a_pipeline_allocates_by_the_batch, transport in TRANSPORTS);
    case!(suite, a_subscription_allocates_by_the_batch, transport in TRANSPORTS);
    case!(suite, a_router_allocates_by_the_batch, transport in TRANSPORTS);
    case!(suite, a_working_publisher_batches_for_its_many_subscribers);
    case!(suite, a_proxy_allocates_by_the_batch, transport in TRANSPORTS);
    case!(suite, ten_times_the_load_costs_ten_times_as_much, load in [Load::Subscriptions, Load::Frames, Load::Bytes, Load::Pings, Load::Connections]);
}

/// Has `count` peers of this type connect, and returns a check on what each costs while idle.
fn gather(
    socket_type: &str,
    count: usize,
    endpoint: &Endpoint,
) -> (Process, impl Fn(&str) + use<>) {
    let before = gauges::memory();
    let crowd = Process::start(&["crowd", socket_type, &count.to_string(), &endpoint.to_string()]);
    assert_eq!(crowd.line(), "joined");
    let each = move || gauges::memory().saturating_sub(before) / count;
    (crowd, move |when| falls_to(&format!("bytes a connection {when}"), 4 * KIB, each))
}

fn one_publisher_holds_ten_thousand_subscribers() {
    const COUNT: usize = 10_000;
    let (mut publisher, endpoint) = context().bound::<Pub>(Transport::Tcp.vacant(), Options::new());
    let (mut crowd, assert_cheap) = gather("SUB", COUNT, &endpoint);
    publisher.wait_for_subscribers(COUNT, PATIENCE).unwrap();
    assert_cheap("before traffic");
    for size in [16, 4 * KIB, 20 * KIB] {
        crowd.tell(size);
        publisher.send(numbered(7, size)).unwrap();
        assert_eq!(crowd.count(), COUNT as u64);
    }
    assert_cheap("after traffic");
    drop(crowd);
    assert_eq!(publisher.close().unwrap().dropped, 0);
}

fn an_idle_sender_costs_its_receiver_little() {
    const COUNT: usize = 1000;
    let (mut pull, endpoint) = context().bound::<Pull>(Transport::Tcp.vacant(), Options::new());
    let (mut crowd, assert_cheap) = gather("PUSH", COUNT, &endpoint);
    assert_cheap("before traffic");
    for size in [16, 20 * KIB, 200 * KIB] {
        crowd.tell(size);
        (0..COUNT)
            .for_each(|_| assert_eq!(pull.recv_ref_timeout(PATIENCE).unwrap()[0].len(), size));
    }
    assert_cheap("after traffic");
}

const STREAM: usize = 200_000;

/// Counts the allocations of both ends of a stream of small messages.
fn assert_batched(mut send: impl FnMut(&[u8]) + Send, mut receive: impl FnMut()) {
    let before = gauges::allocations();
    thread::scope(|scope| {
        scope.spawn(|| (0..STREAM).for_each(|_| send(&[0; 16])));
        (0..STREAM).for_each(|_| receive());
    });
    let allocations = gauges::allocations() - before;
    println!("{allocations} allocations for {STREAM} messages");
    assert!(allocations < STREAM / 20);
}

fn assert_stream_is_batched(sender: &mut Socket<impl Sends>, receiver: &mut Socket<impl Receives>) {
    assert_batched(
        |body| sender.send(body).unwrap(),
        || assert_eq!(receiver.recv_ref().unwrap().len(), 1),
    );
    assert_batched(
        |body| sender.send_multipart([b"t", body]).unwrap(),
        || assert_eq!(receiver.recv().unwrap().len(), 2),
    );
}

fn a_pipeline_allocates_by_the_batch(transport: Transport) {
    let (mut push, mut pull) = context().joined::<Push, Pull>(transport.vacant());
    assert_stream_is_batched(&mut push, &mut pull);
}

fn a_subscription_allocates_by_the_batch(transport: Transport) {
    let (mut publisher, mut subscriber) = context().joined::<Pub, Sub>(transport.vacant());
    subscriber.subscribe([0]).unwrap();
    subscriber.subscribe("t").unwrap();
    // The second subscription has arrived once a message for it does.
    while subscriber.recv_timeout(ms(10)).is_err() {
        publisher.send("t").unwrap();
    }
    publisher.send("the last").unwrap();
    while subscriber.recv().unwrap()[0] != *b"the last" {}
    assert_stream_is_batched(&mut publisher, &mut subscriber);
}

/// A write to each subscriber allocates, so allocations bound the writes.
fn a_working_publisher_batches_for_its_many_subscribers() {
    const MESSAGES: usize = 2000;
    const SUBSCRIBERS: usize = 200;
    let (mut publisher, endpoint) =
        context().bound::<Pub>(Transport::Tcp.vacant(), Options::new().linger(ms(0)));
    let subscribe = |_| {
        let mut subscriber = Raw::join(&endpoint, "SUB");
        subscriber.write(&raw::subscription(b""));
        subscriber
    };
    let _subscribers: Vec<Raw> = (0..SUBSCRIBERS).map(subscribe).collect();
    publisher.wait_for_subscribers(SUBSCRIBERS, PATIENCE).unwrap();
    let before = gauges::allocations();
    for _ in 0..MESSAGES {
        let work = std::time::Instant::now();
        while work.elapsed().as_micros() < 30 {}
        publisher.send("news").unwrap();
    }
    let allocations = gauges::allocations() - before;
    assert!(allocations < MESSAGES * SUBSCRIBERS / 2, "{allocations}");
    println!("{allocations} allocations");
}

fn a_router_allocates_by_the_batch(transport: Transport) {
    let (mut router, mut dealer) = context().joined::<Router, Dealer>(transport.vacant());
    let mut id = None;
    assert_batched(|body| dealer.send(body).unwrap(), || id = Some(router.recv().unwrap().0));
    let id = id.unwrap();
    assert_batched(|body| router.send_to(&id, body).unwrap(), || drop(dealer.recv().unwrap()));
}

fn a_proxy_allocates_by_the_batch(transport: Transport) {
    let (mut push, mut front) = context().joined::<Push, Pull>(transport.vacant());
    let (mut back, mut pull) = context().joined::<Push, Pull>(transport.vacant());
    let stopper = front.interrupter();
    let forwarder = thread::spawn(move || proxy(&mut front, &mut back, None));
    assert_stream_is_batched(&mut push, &mut pull);
    stopper.interrupt();
    forwarder.join().unwrap().unwrap();
}

impl Load {
    /// What each of a number of peers writes, for `scale` units of this load.
    fn input(self, scale: usize) -> (usize, Vec<u8>) {
        let subscription = |n: usize| raw::subscription(&n.to_le_bytes());
        match self {
            Self::Subscriptions => (1, (0..10_000 * scale).flat_map(subscription).collect()),
            Self::Frames => (1, raw::message(&vec![&[2; 200][..]; 6000 * scale])),
            Self::Bytes => (1, raw::message(&[&vec![2; 4 * MIB * scale]])),
            Self::Pings => (1, raw::command("PING", &[0; 18]).repeat(20_000 * scale)),
            Self::Connections => (300 * scale, subscription(0)),
        }
    }

    /// The allocations, and their bytes, that a publisher makes to take this load and to drop it.
    fn cost(self, scale: usize) -> [usize; 2] {
        let (peers, input) = self.input(scale);
        let (publisher, endpoint) =
            context().bound::<zmtp_mio::XPub>(Transport::Tcp.vacant(), Options::new());
        let before = (gauges::allocations(), gauges::bytes_allocated(), gauges::cpu_time());
        let visit = |_| {
            let mut peer = Raw::join(&endpoint, "SUB");
            peer.write(&input);
            peer
        };
        let peers: Vec<Raw> = (0..peers).map(visit).collect();
        peers.into_iter().for_each(Raw::leave);
        publisher.close().unwrap();
        let cost = [gauges::allocations() - before.0, gauges::bytes_allocated() - before.1];
        let cpu = gauges::cpu_time() - before.2;
        println!("{scale}x: {} allocations, {} bytes, {cpu:?} of CPU", cost[0], cost[1]);
        cost
    }
}

fn ten_times_the_load_costs_ten_times_as_much(load: Load) {
    let (once, tenfold) = (load.cost(1), load.cost(10));
    // Buffers double as they grow, and how the bytes are split into reads varies.
    assert!(tenfold[0] <= 20 * once[0] + 2000 && tenfold[1] <= 20 * once[1]);
}
