//! What two connected sockets say to each other, by their pattern.

use std::time::{Duration, Instant};

use zmtp_mio::SocketType::{self, *};

use crate::{
    PATIENCE,
    party::{Frames, Party},
};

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

/// One end of a conversation.
#[expect(missing_debug_implementations, reason = "a party has nothing to show")]
pub struct Speaker {
    /// Its socket.
    pub party: Box<dyn Party>,
    /// The type of that.
    pub socket_type: SocketType,
    /// The routing id that it announces, if its type does.
    pub id: &'static str,
}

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
pub fn converse(one: &mut Speaker, other: &mut Speaker, messages: &[Frames]) {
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

fn stream(sender: &mut Speaker, receiver: &mut Speaker, messages: &[Frames]) {
    for message in messages {
        stream_one(sender, receiver, message);
    }
    let burst: Vec<Frames> = (0..200).map(|n| vec![format!("#{n}").into()]).collect();
    burst.iter().for_each(|message| sender.party.send(message));
    for message in &burst {
        assert_same(&receiver.party.recv(), message);
    }
}

fn call(client: &mut Speaker, server: &mut Speaker, body: &[Vec<u8>]) {
    let (client_adds, server_sees): (&[&str], &[&str]) =
        match (client.socket_type, server.socket_type) {
            (Req, Router) => (&[], &[client.id, ""]),
            (Dealer, Rep) => (&[""], &[]),
            (Dealer, Router) => (&[], &[client.id]),
            (Router, Router) => (&[server.id], &[client.id]),
            _ => (&[], &[]),
        };
    let wrap = |envelope: &[&str]| -> Frames {
        let envelope = envelope.iter().map(|frame| frame.as_bytes().to_vec());
        envelope.chain(body.iter().cloned()).collect()
    };
    let request = wrap(client_adds);
    let serve = &mut || assert_same(&server.party.echo(), &wrap(server_sees));
    assert_same(&client.party.ask(&request, serve), &request);
}

fn publish(publisher: &mut Speaker, subscriber: &mut Speaker, messages: &[Frames]) {
    let text = |frames: &[&str]| -> Frames { frames.iter().map(|&frame| frame.into()).collect() };
    let long_prefix = "p".repeat(300);

    // These two are in sorted order, which is how libzmq sends those from before a handshake.
    subscriber.party.subscribe(b"news");
    catch_up(publisher, subscriber, "probe 1");
    for unwanted in [&["other"][..], &["new"], &["ne", "ws"], &["", "news"]] {
        publisher.party.send(&text(unwanted));
    }
    stream_one(publisher, subscriber, &text(&["news/1", "body"]));

    subscriber.party.unsubscribe(b"news");
    catch_up(publisher, subscriber, &long_prefix);
    publisher.party.send(&text(&["news/2"]));
    stream_one(publisher, subscriber, &text(&[&long_prefix, "only this"]));

    subscriber.party.subscribe(b"");
    catch_up(publisher, subscriber, "probe 3");
    stream(publisher, subscriber, messages);

    if publisher.socket_type == XPub {
        let long = format!("\x01{long_prefix}");
        let changes = ["\x01news", "\x01probe 1", "\0news", &long, "\x01"];
        for change in changes.into_iter().chain(["\x01probe 3"]) {
            assert_same(&publisher.party.recv(), &text(&[change]));
        }
        if subscriber.socket_type == XSub {
            stream_one(subscriber, publisher, &text(&["upstream"]));
        }
    }
}

fn stream_one(sender: &mut Speaker, receiver: &mut Speaker, message: &[Vec<u8>]) {
    sender.party.send(message);
    assert_same(&receiver.party.recv(), message);
}

/// Returns once the publisher has every earlier subscription. libzmq's PUB does not tell, so this
/// subscribes to `probe` and publishes it until it gets through.
fn catch_up(publisher: &mut Speaker, subscriber: &mut Speaker, probe: &str) {
    subscriber.party.subscribe(probe.as_bytes());
    let (probe, last) = (vec![probe.into()], vec![probe.into(), b"last".into()]);
    let deadline = Instant::now() + PATIENCE;
    let mut arrived = loop {
        assert!(Instant::now() < deadline, "the subscription had no effect");
        publisher.party.send(&probe);
        if let Some(arrived) = subscriber.party.recv_within(Duration::from_millis(2)) {
            break arrived;
        }
    };
    publisher.party.send(&last);
    while arrived != last {
        assert_same(&arrived, &probe);
        arrived = subscriber.party.recv();
    }
}
