//! A reader that is slow, but alive, misses nothing. These cases show that each sign of progress
//! gets through a real kernel. The rules about time are tested on a simulated clock.

use std::{
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use zmtp_mio::{Endpoint, Options, Pub, SocketType, Sub, XPub, XSub, proxy};
use zmtp_tests::*;

use crate::Suite;

pub(crate) fn cases(suite: &mut Suite) {
    case!(suite, the_send_queue_shows_that_libzmq_is_reading, wire in WIRES);
    case!(suite, our_subscriber_says_that_it_is_reading, wire in WIRES);
    case!(suite, progress_passes_through_a_proxy);
    case!(suite, a_slow_subscriber_in_the_same_context_misses_nothing, api in APIS, transport in TRANSPORTS);
}

/// Progress is reported, and looked for, about once a second.
const STALL: Duration = Duration::from_secs(3);
const CRAWL: Duration = Duration::from_secs(6);

/// More KiB than the queues, the reserves and the kernel hold. TCP's buffers can grow to 36 MiB.
const COUNT: u64 = 60_000;

fn impatient() -> Options {
    Options::new().queue_limit(64 * KIB).stall_timeout(STALL)
}

/// For a while, it takes `each` over a message.
fn reader(mut subscriber: Party, each: Duration) -> JoinHandle<()> {
    thread::spawn(move || read_slowly(COUNT, each, CRAWL, || number(&subscriber.recv())))
}

/// Publishes to a fast subscriber, and to the readers that `attach` puts behind one more.
fn publish(wire: Transport, attach: impl FnOnce(&Endpoint) -> Vec<JoinHandle<()>>) {
    let (mut publisher, endpoint) = context().bound::<Pub>(wire.vacant(), impatient());
    let mut readers = attach(&endpoint);
    readers.push(reader(Party::new(Peer::Ours, SocketType::Sub, "").connect(&endpoint), ms(0)));
    publisher.wait_for_subscribers(2, PATIENCE).unwrap();
    let start = Instant::now();
    (0..COUNT).for_each(|n| publisher.send(numbered(n, KIB)).unwrap());
    let sending_took = start.elapsed();
    assert_eq!(publisher.close().unwrap().dropped, 0);
    assert!(sending_took > STALL, "the buffers held everything, so nobody could seem stalled");
    readers.into_iter().for_each(|reader| reader.join().unwrap());
}

/// It frees too little of the kernel's buffer for the connection to turn writable in time.
fn the_send_queue_shows_that_libzmq_is_reading(wire: Transport) {
    let subscriber = Party::libzmq(SocketType::Sub, "", |socket| {
        socket.set_rcvhwm(10)?;
        socket.set_rcvbuf(32 * KIB as i32)
    });
    publish(wire, |endpoint| vec![reader(subscriber.connect(endpoint), ms(10))]);
}

/// It frees too little of its own queue for the kernel to show any progress.
fn our_subscriber_says_that_it_is_reading(wire: Transport) {
    let subscriber = Party::new(Peer::Ours, SocketType::Sub, "");
    publish(wire, |endpoint| vec![reader(subscriber.connect(endpoint), ms(200))]);
}

fn progress_passes_through_a_proxy() {
    publish(Transport::Ipc, |endpoint| {
        let mut front = context().dialing::<XSub>(endpoint, impatient());
        let (mut back, sink) = context().bound::<XPub>(Transport::Ipc.vacant(), impatient());
        let readers = [ms(0), ms(200)]
            .map(|each| reader(Party::new(Peer::Ours, SocketType::Sub, "").connect(&sink), each));
        back.wait_for_subscribers(2, PATIENCE).unwrap();
        thread::spawn(move || proxy(&mut front, &mut back, None).unwrap());
        readers.into()
    });
}

fn a_slow_subscriber_in_the_same_context_misses_nothing(api: Api, transport: Transport) {
    const COUNT: u64 = 20_000;
    let (context, options) = (context(), Options::new().queue_limit(64 * KIB));
    let mut publisher = Either::<Pub>::new(&context, api, options.clone());
    let mut subscriber = Either::<Sub>::new(&context, api, options);
    subscriber.subscribe("").unwrap();
    subscriber.connect(publisher.bind(transport.vacant()).unwrap()).unwrap();
    let reader = thread::spawn(move || {
        let next = || number(&subscriber.recv_timeout(PATIENCE).unwrap()[0]);
        read_slowly(COUNT, Duration::from_micros(50), Duration::MAX, next);
    });
    publisher.wait_for_subscribers(1, PATIENCE).unwrap();
    // Sizes on both sides of each way of queueing a message.
    let size = |n| {
        if n % 500 == 0 {
            300 * KIB
        } else if n % 50 == 0 {
            20 * KIB
        } else {
            100
        }
    };
    (0..COUNT).for_each(|n| publisher.send(numbered(n, size(n))).unwrap());
    assert_eq!(publisher.close().unwrap().dropped, 0);
    reader.join().unwrap();
}
