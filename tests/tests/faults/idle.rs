//! With nothing to do, nothing runs and nothing grows.

use std::{
    fs::File,
    thread,
    time::{Duration, Instant},
};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use zmtp_mio::{Event, Options, Pub, Pull, Push, SocketType};
use zmtp_tests::*;

use crate::{Suite, gauges};

pub(crate) fn cases(suite: &mut Suite) {
    case!(suite, an_idle_context_makes_no_wake_ups, api in APIS, transport in TRANSPORTS);
    case!(suite, waiting_for_a_full_peer_does_not_spin, api in APIS, wire in WIRES, linger in [ms(0), PATIENCE]);
    case!(suite, a_tail_leaves_without_another_call, api in APIS, wire in WIRES);
    case!(suite, the_tail_of_a_steady_flow_leaves_without_another_call, api in APIS);
    case!(suite, accepting_resumes_when_descriptors_are_free);
    case!(suite, connecting_resumes_when_descriptors_are_free);
    case!(suite, subscribers_come_and_go_at_an_idle_publisher);
}

fn wake_ups_in_two_seconds() -> usize {
    let before = gauges::switches();
    thread::sleep(ms(2000));
    gauges::switches() - before
}

#[track_caller]
fn assert_no_spinning() {
    let before = gauges::cpu_time();
    thread::sleep(ms(1000));
    let used = gauges::cpu_time() - before;
    assert!(used < ms(50), "{used:?} of CPU in a second");
}

fn an_idle_context_makes_no_wake_ups(api: Api, transport: Transport) {
    let (mut pull, mut push) = api.joined::<Pull, Push>(transport.vacant());
    (0..20_000).for_each(|n| push.send(numbered(n, 100)).unwrap());
    (0..20_000).for_each(|_| drop(pull.recv().unwrap()));
    falls_to("wake-ups between calls", 0, wake_ups_in_two_seconds);

    let receiver = thread::spawn(move || pull.recv().unwrap());
    falls_to("wake-ups inside a receive call", 0, wake_ups_in_two_seconds);
    assert_no_spinning();
    push.send("awake").unwrap();
    assert_eq!(&receiver.join().unwrap()[0], b"awake");
}

fn waiting_for_a_full_peer_does_not_spin(api: Api, wire: Transport, linger: Duration) {
    let (mut push, endpoint) = api.bound::<Push>(wire.vacant(), Options::new().linger(linger));
    let mut pull = api.dialing::<Pull>(&endpoint, Options::new().linger(linger));
    push.wait_for_peers(1, PATIENCE).unwrap();
    let sent = fill(&push.monitor(), KIB, |body, limit| push.send_timeout(body, limit));
    let sender = thread::spawn(move || push.send(numbered(sent, KIB)).map(|()| push));
    // It looks for progress once a second.
    falls_to("wake-ups", 20, wake_ups_in_two_seconds);
    assert_no_spinning();
    (0..=sent).for_each(|n| assert_eq!(number(&pull.recv().unwrap()[0]), n));
    sender.join().unwrap().unwrap();
}

/// The sender's thread waits on no socket, and the receiver has another context.
fn a_tail_leaves_without_another_call(api: Api, wire: Transport) {
    let (mut push, endpoint) = api.bound::<Push>(wire.vacant(), Options::new());
    let receiver = Process::party("echo", Peer::Libzmq, SocketType::Pull, "", &endpoint);
    push.wait_for_peers(1, PATIENCE).unwrap();
    // A lone message, bursts and a stream each leave in their own way.
    for count in [1_u64, 2, 100, 3000].repeat(5) {
        (0..count).for_each(|n| push.send(n.to_be_bytes()).unwrap());
        (0..count).for_each(|n| assert_eq!(receiver.count(), n));
    }
}

/// Too slow for a stream and too quick for a write each, these sends leave messages to a later one.
fn the_tail_of_a_steady_flow_leaves_without_another_call(api: Api) {
    let (mut push, endpoint) = api.bound::<Push>(Transport::Tcp.vacant(), Options::new());
    let mut receiver = Raw::join(&endpoint, "PULL");
    push.wait_for_peers(1, PATIENCE).unwrap();
    // Some of the flows end between two writes, however often this thread is preempted.
    for count in 500..550 {
        thread::scope(|scope| {
            scope.spawn(|| (0..count).for_each(|n| assert_eq!(number(&receiver.read_frame()), n)));
            for n in 0..count {
                let due = Instant::now() + Duration::from_micros(8);
                while Instant::now() < due {}
                push.send(n.to_be_bytes()).unwrap();
            }
        });
    }
    receiver.leave();
}

/// Takes every descriptor that is left.
fn hoard() -> Vec<File> {
    let limit = Rlimit { current: Some(64), ..getrlimit(Resource::Nofile) };
    setrlimit(Resource::Nofile, limit).unwrap();
    std::iter::from_fn(|| File::open("/dev/null").ok()).collect()
}

fn accepting_resumes_when_descriptors_are_free() {
    let (mut pull, endpoint) = context().bound::<Pull>(Transport::Tcp.vacant(), Options::new());
    let (monitor, mut hoard) = (pull.monitor(), hoard());
    hoard.pop();
    let client = Raw::connect(&endpoint);
    expect_event!(monitor, Event::AcceptFailed { .. });
    assert_no_spinning();
    assert_eq!(pending(&monitor).count(), 0);
    drop(hoard);
    client.shake_hands("PUSH").write(&raw::message(&[b"in"]));
    assert_eq!(&pull.recv_timeout(PATIENCE).unwrap()[0], b"in");
}

fn connecting_resumes_when_descriptors_are_free() {
    let (mut pull, endpoint) = context().bound::<Pull>(Transport::Tcp.vacant(), Options::new());
    let mut push = context().socket::<Push>().unwrap();
    let hoard = hoard();
    push.connect(&endpoint).unwrap();
    push.send("out").unwrap();
    expect_event!(push.monitor(), Event::Retrying { .. });
    assert_no_spinning();
    drop(hoard);
    assert_eq!(&pull.recv_timeout(PATIENCE).unwrap()[0], b"out");
}

fn subscribers_come_and_go_at_an_idle_publisher() {
    let (publisher, endpoint) = context().bound::<Pub>(Transport::Tcp.vacant(), Options::new());
    let (descriptors, memory) = (gauges::descriptors(), gauges::memory());
    for n in 0..5000 {
        let mut subscriber = Raw::join(&endpoint, "SUB");
        subscriber.write(&raw::subscription(&numbered(n, 100)));
        subscriber.sync();
        [Raw::reset, drop][n as usize % 2](subscriber);
    }
    falls_to("descriptors", descriptors, gauges::descriptors);
    falls_to("bytes more", 100 * KIB, || gauges::memory().saturating_sub(memory));
    assert_eq!(publisher.subscribers(), 0);
}
