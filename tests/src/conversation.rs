//! What two connected sockets say to each other, by their pattern.

use std::time::{Duration, Instant};

use zmtp_mio::SocketType::{self, *};

use crate::{Frames, PATIENCE, Party};

/// The pairs that RFCs 28 to 31 allow, written out so as not to test the library against itself.
/// The first of each speaks first.
pub const PAIRINGS: [(SocketType, SocketType); 12] = [
    (Push, Pull),
    (Pub, Sub),
    (Pub, XSub),
    (XPub, Sub),
    (XPub, XSub),
    (Req, Rep),
    (Req, Router),
    (Dealer, Rep),
    (Dealer, Router),
    (Dealer, Dealer),
    (Router, Router),
    (Pair, Pair),
];

/// Messages on both sides of each boundary in the framing, the largest of `large` bytes.
pub fn samples(large: usize) -> Vec<Frames> {
    // The period is a prime, so a piece that slips by a buffer's length shows.
    let period: Vec<u8> = (2..=252).collect();
    let body = |len: usize| {
        let mut body = period.repeat(len.div_ceil(period.len()));
        body.truncate(len);
        body
    };
    let shapes: [&[usize]; 9] = [
        &[0],
        &[1],
        &[255],
        &[256],
        &[large],
        &[0, 0, 0],
        &[5, 0, 255, 256, 70_000, 0],
        &[3; 300],
        &[7],
    ];
    let message = |shape: &[usize]| shape.iter().map(|&len| body(len)).collect();
    shapes.map(message).into()
}

/// Passes `messages` in each direction that the pattern has, and checks all that arrives.
pub fn converse(one: &mut Party, other: &mut Party, messages: &[Frames]) {
    let (first, second) = match PAIRINGS.contains(&(one.socket_type, other.socket_type)) {
        true => (one, other),
        false => (other, one),
    };
    match first.socket_type {
        Push => stream(first, second, messages),
        Pub | XPub => publish(first, second, messages),
        _ => messages.iter().for_each(|body| call(first, second, body)),
    }
}

/// Keeps megabytes out of a failure's report.
#[track_caller]
fn assert_same(actual: &[Vec<u8>], expected: &[Vec<u8>]) {
    let outline = |message: &[Vec<u8>]| -> Vec<String> {
        let start = |frame: &[u8]| frame[..frame.len().min(12)].escape_ascii().to_string();
        let frame = |frame: &Vec<u8>| format!("{} B: {}", frame.len(), start(frame));
        message.iter().take(8).map(frame).collect()
    };
    assert!(actual == expected, "got {:?}, expected {:?}", outline(actual), outline(expected));
}

fn stream(sender: &mut Party, receiver: &mut Party, messages: &[Frames]) {
    for message in messages {
        stream_one(sender, receiver, message);
    }
    let burst: Vec<Frames> = (0..200).map(|n| vec![format!("#{n}").into()]).collect();
    burst.iter().for_each(|message| sender.socket.send(message));
    for message in &burst {
        assert_same(&receiver.socket.recv(), message);
    }
}

fn call(client: &mut Party, server: &mut Party, body: &[Vec<u8>]) {
    let (client_adds, server_sees): (&[&str], &[&str]) =
        match (client.socket_type, server.socket_type) {
            (Req, Router) => (&[], &[&client.name, ""]),
            (Dealer, Rep) => (&[""], &[]),
            (Dealer, Router) => (&[], &[&client.name]),
            (Router, Router) => (&[&server.name], &[&client.name]),
            _ => (&[], &[]),
        };
    let wrap = |envelope: &[&str]| -> Frames {
        let envelope = envelope.iter().map(|frame| frame.as_bytes().to_vec());
        envelope.chain(body.iter().cloned()).collect()
    };
    let (request, seen) = (wrap(client_adds), wrap(server_sees));
    let serve = &mut || assert_same(&server.socket.echo(), &seen);
    assert_same(&client.socket.ask(&request, serve), &request);
}

fn publish(publisher: &mut Party, subscriber: &mut Party, messages: &[Frames]) {
    let text = |frames: &[&str]| -> Frames { frames.iter().map(|&frame| frame.into()).collect() };
    let long_prefix = "p".repeat(300);

    // These two are in sorted order, which is how libzmq sends those from before a handshake.
    subscriber.socket.subscribe(b"news");
    catch_up(publisher, subscriber, "probe 1");
    for unwanted in [&["other"][..], &["new"], &["ne", "ws"], &["", "news"]] {
        publisher.socket.send(&text(unwanted));
    }
    stream_one(publisher, subscriber, &text(&["news/1", "body"]));

    subscriber.socket.unsubscribe(b"news");
    catch_up(publisher, subscriber, &long_prefix);
    publisher.socket.send(&text(&["news/2"]));
    stream_one(publisher, subscriber, &text(&[&long_prefix, "only this"]));

    subscriber.socket.subscribe(b"");
    catch_up(publisher, subscriber, "probe 3");
    stream(publisher, subscriber, messages);

    if publisher.socket_type == XPub {
        let long = format!("\x01{long_prefix}");
        let changes = ["\x01news", "\x01probe 1", "\0news", &long, "\x01"];
        for change in changes.into_iter().chain(["\x01probe 3"]) {
            assert_same(&publisher.socket.recv(), &text(&[change]));
        }
        if subscriber.socket_type == XSub {
            stream_one(subscriber, publisher, &text(&["upstream"]));
        }
    }
}

fn stream_one(sender: &mut Party, receiver: &mut Party, message: &[Vec<u8>]) {
    sender.socket.send(message);
    assert_same(&receiver.socket.recv(), message);
}

/// Returns once the publisher has every earlier subscription. libzmq's PUB does not tell, so this
/// subscribes to `probe` and publishes it until it gets through.
fn catch_up(publisher: &mut Party, subscriber: &mut Party, probe: &str) {
    subscriber.socket.subscribe(probe.as_bytes());
    let (probe, last) = (vec![probe.into()], vec![probe.into(), b"last".into()]);
    let deadline = Instant::now() + PATIENCE;
    let mut arrived = loop {
        assert!(Instant::now() < deadline, "the subscription had no effect");
        publisher.socket.send(&probe);
        if let Some(arrived) = subscriber.socket.recv_within(Duration::from_millis(2)) {
            break arrived;
        }
    };
    publisher.socket.send(&last);
    while arrived != last {
        assert_same(&arrived, &probe);
        arrived = subscriber.socket.recv();
    }
}
