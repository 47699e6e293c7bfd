//! Whole files arrive whole: between two commands, against libzmq, and through the proxy.

use std::sync::LazyLock;
use std::thread;

use crate::harness::*;

const MILLION: &str = "1000000";
static EVENTS: LazyLock<String> = LazyLock::new(|| events(1_000_000));

fn sender(name: &str, endpoint: &str) -> Ops {
    let mut sender = ops(&[name, endpoint, "--prefix", "alerts/"]);
    sender.feed(&*EVENTS);
    sender
}

fn receiver(name: &str, endpoint: &str) -> Ops {
    ops(&[name, endpoint, "--prefix", "alerts/", "--read", "json", "--count", MILLION])
}

#[track_caller]
fn assert_reproduced(receiver: Ops) {
    assert!(
        receiver.finish().ends(0).stdout == EVENTS.as_bytes(),
        "the output differs from the input"
    );
}

/// Runs a pair of commands, with the first well under way before the second starts.
fn million(first: &str, second: &str) {
    let (_vacant, endpoint) = vacant_endpoint();
    let sends = |name| matches!(name, "to" | "serve");
    let start = |name| {
        if sends(name) { sender(name, &endpoint) } else { receiver(name, &endpoint) }
    };
    let mut early = start(first);
    early.says(if matches!(first, "serve" | "accept") { "listening" } else { "retrying" });
    let late = start(second);
    let (sender, receiver) = if sends(first) { (early, late) } else { (late, early) };
    assert_reproduced(receiver);
    sender.finish().ends(0).said("1000000 event(s) taken, 1000000 message(s) sent");
}

#[test]
fn serve_then_from() {
    million("serve", "from");
}

#[test]
fn from_then_serve() {
    million("from", "serve");
}

#[test]
fn accept_then_to() {
    million("accept", "to");
}

#[test]
fn to_then_accept() {
    million("to", "accept");
}

fn libzmq_receives(sender: Ops, peer: &Peer) {
    let mut message = zmq::Message::new();
    for event in EVENTS.lines() {
        peer.0.recv(&mut message, 0).unwrap();
        assert_eq!(message.strip_prefix(b"alerts/"), Some(event.as_bytes()));
    }
    sender.finish().ends(0);
}

fn libzmq_sends(peer: &Peer, receiver: Ops) {
    assert_eq!(peer.subscriptions(1), ["alerts/"]);
    EVENTS.lines().for_each(|event| peer.0.send(&["alerts/", event].concat(), 0).unwrap());
    assert_reproduced(receiver);
}

#[test]
fn serve_to_libzmq() {
    let mut serve = sender("serve", ANY_PORT);
    let peer = Peer::connected(zmq::SUB, &serve.endpoint());
    libzmq_receives(serve, &peer);
}

#[test]
fn to_libzmq() {
    let (peer, endpoint) = Peer::bound(zmq::SUB);
    libzmq_receives(sender("to", &endpoint), &peer);
}

#[test]
fn from_libzmq() {
    let (peer, endpoint) = Peer::bound(zmq::XPUB);
    libzmq_sends(&peer, receiver("from", &endpoint));
}

#[test]
fn accept_from_libzmq() {
    let mut accept = receiver("accept", ANY_PORT);
    libzmq_sends(&Peer::connected(zmq::XPUB, &accept.endpoint()), accept);
}

#[test]
fn start_publish_exit_delivers_everything_in_200_of_200_trials() {
    let input = events(1000);
    let trial = |binder_sends: bool| {
        let (send, receive) = if binder_sends { ("serve", "from") } else { ("to", "accept") };
        let sender = |endpoint: &str| ops(&[send, endpoint]);
        let receiver =
            |endpoint: &str| ops(&[receive, endpoint, "--read", "json", "--count", "1000"]);
        let (mut sender, receiver) = if binder_sends {
            let mut sender = sender(ANY_PORT);
            let receiver = receiver(&sender.endpoint());
            (sender, receiver)
        } else {
            let mut receiver = receiver(ANY_PORT);
            (sender(&receiver.endpoint()), receiver)
        };
        sender.feed(&input);
        assert_eq!(receiver.finish().ends(0).stdout, input.as_bytes());
        sender.finish().ends(0);
    };
    // A trial is mostly the wait for subscriptions to settle, so several run side by side.
    thread::scope(|scope| {
        for binder_sends in [true, false].repeat(4) {
            scope.spawn(move || (0..50).for_each(|_| trial(binder_sends)));
        }
    });
}

#[cfg(unix)]
#[test]
fn push_and_pull_over_ipc() {
    let scratch = Scratch::new();
    let endpoint = format!("ipc://{}", scratch.path("feed"));
    let mut to = ops(&["to", &endpoint, "--mode", "push"]);
    to.feed(events(1000));
    to.says("retrying");
    let accept = ops(&["accept", &endpoint, "--mode", "pull", "--read", "json", "--count", "1000"]);
    assert_eq!(accept.finish().ends(0).stdout, events(1000).as_bytes());
    to.finish().ends(0);
}

#[cfg(unix)]
#[test]
fn the_proxy_joins_many_publishers_to_many_subscribers() {
    let mut proxy = ops(&["proxy", ANY_PORT, ANY_PORT]);
    let (front, back) = (proxy.endpoint(), proxy.endpoint());
    let input = events(20_000);
    let subscribers = ["a", "b"].map(|topic| {
        ops(&["from", &back, "--channel", topic, "--read", "json", "--count", "20000"])
    });
    // A publisher takes the proxy for its subscriber, so both subscriptions must have got that far.
    assert_eq!(Peer::connected(zmq::XPUB, &front).subscriptions(2), ["a", "b"]);
    let publishers = ["a", "b"].map(|topic| {
        let mut to = ops(&["to", &front, "--topic", topic]);
        to.feed(&input);
        to
    });
    for from in subscribers.map(|from| thread::spawn(|| from.finish())) {
        assert!(from.join().unwrap().ends(0).stdout == input.as_bytes());
    }
    publishers.into_iter().for_each(|to| drop(to.finish().ends(0)));
    proxy.signal("TERM");
    proxy.exit().ends(0).said("40000 message(s) forwarded");
}

#[cfg(unix)]
#[test]
fn the_proxy_keeps_what_is_on_its_way_when_the_last_subscriber_leaves() {
    use std::io::Write;

    let mut proxy = ops(&["proxy", ANY_PORT, ANY_PORT]);
    let (front, back) = (proxy.endpoint(), proxy.endpoint());
    // A bare ZMTP publisher, which sends although nobody is subscribed.
    let mut publisher = std::net::TcpStream::connect(&front["tcp://".len()..]).unwrap();
    publisher.write_all(b"\xff\0\0\0\0\0\0\0\0\x7f\x03\x00NULL").unwrap();
    publisher.write_all(&[0; 48]).unwrap();
    publisher.write_all(b"\x04\x19\x05READY\x0bSocket-Type\0\0\0\x03PUB\x00\x04late").unwrap();
    proxy.says("connected to");
    assert_eq!(Peer::connected(zmq::SUB, &back).recv(), ["late"]);
    proxy.signal("TERM");
    proxy.exit().ends(0).said("1 message(s) forwarded");
}
