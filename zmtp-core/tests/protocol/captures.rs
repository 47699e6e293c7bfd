//! Bytes that libzmq 4.1.4 to 4.3.5 and JeroMQ really sent.

use std::sync::LazyLock;

use zmtp_core::{
    Config, Error, Heartbeat, MessageRef,
    SocketType::{self, *},
    mechanism::Credentials,
    pattern::{Envelope, Requests, Subscription},
    wire::{Command, Greeting, Version, frame},
};

use crate::{forger::*, support::*};

const CURVE_PEERS: [&str; 6] = ["4.1.4", "4.2.5", "4.3.2", "4.3.3", "4.3.4", "4.3.5"];

struct Capture {
    name: String,
    peer: String,
    bytes: Vec<u8>,
}

static CAPTURES: LazyLock<Vec<Capture>> = LazyLock::new(|| {
    let all: Vec<serde_json::Value> =
        serde_json::from_str(include_str!("../data/captures.json")).unwrap();
    let read = |capture: &serde_json::Value| {
        let field = |name| capture[name].as_str().unwrap().to_owned();
        Capture {
            name: field("name"),
            peer: field("peer"),
            bytes: hex::decode(field("hex")).unwrap(),
        }
    };
    all.iter().map(read).collect()
});

/// Each form in which peers sent this.
fn forms(name: &str) -> Vec<&'static [u8]> {
    let named = CAPTURES.iter().filter(|capture| capture.name == name);
    let forms: Vec<_> = named.map(|capture| &capture.bytes[..]).collect();
    assert!(!forms.is_empty(), "no capture is called {name}");
    forms
}

fn from(peer: &str, name: &str) -> &'static [u8] {
    let found = CAPTURES.iter().find(|capture| capture.name == name && capture.peer.contains(peer));
    &found.unwrap_or_else(|| panic!("no {name} from {peer}")).bytes
}

fn latest(name: &str) -> &'static [u8] {
    from("4.3.5", name)
}

fn refused() -> Error {
    Error::RefusedByPeer { reason: b"400"[..].into() }
}

#[test]
fn greetings_parse() {
    for (name, mechanism) in [
        ("greeting_null", "NULL"),
        ("greeting_null_identity5", "NULL"),
        ("plain_client_greeting", "PLAIN"),
        ("plain_server_greeting", "PLAIN"),
        ("curve_client_greeting", "CURVE"),
        ("curve_server_greeting", "CURVE"),
    ] {
        for (peer, version) in [("4.3.2", Version::V3_0), ("4.3.5", Version::V3_1)] {
            let expected = Greeting { version, mechanism: mechanism.as_bytes(), as_server: false };
            assert_eq!(Greeting::parse(from(peer, name)), Ok(Some(expected)));
        }
    }
}

#[test]
fn our_greeting_is_whole_before_any_input() {
    for ([client, server], name) in all_mechanisms().into_iter().zip([
        "greeting_null",
        "plain_client_greeting",
        "curve_client_greeting",
    ]) {
        let mut expected = latest(name).to_vec();
        assert_eq!(Side::new(config(Dealer, &client)).transmit(), expected);
        expected[32] = u8::from(server.name() != "NULL");
        assert_eq!(Side::new(config(Dealer, &server)).transmit(), expected);
    }
}

#[test]
fn a_greeting_in_stages_is_answered_with_ready() {
    for last_stage in forms("greeting_stage3") {
        let mut side = Side::new(Config::new(Pull));
        side.transmit();
        side.feed(latest("greeting_stage1")).feed(latest("greeting_stage2"));
        assert_eq!(side.transmit(), b"");
        assert_eq!(side.feed(last_stage).transmit(), latest("ready_pull"));
    }
}

#[test]
fn a_zmtp_2_peer_is_named_without_waiting_for_64_bytes() {
    let staged = [from("0.3.6", "greeting_stage1"), from("0.3.6", "greeting_stage2")].concat();
    for bytes in [&staged, from("0.3.6", "zmtp2_answer")] {
        let version = Version { major: 2, minor: 0 };
        Side::new(Config::new(Router))
            .feed(bytes)
            .assert_failed(Error::UnsupportedVersion(version));
    }
}

#[test]
fn each_ready_is_ours_byte_for_byte_and_pairs_as_in_libzmq() {
    let name = |socket_type: SocketType| format!("ready_{socket_type}").to_lowercase();
    for (ours, accepted) in [
        (Req, &[Rep, Router][..]),
        (Rep, &[Req, Dealer]),
        (Dealer, &[Rep, Dealer, Router]),
        (Router, &[Req, Dealer, Router]),
        (Pub, &[Sub, XSub]),
        (XPub, &[Sub, XSub]),
        (Sub, &[Pub, XPub]),
        (XSub, &[Pub, XPub]),
        (Push, &[Pull]),
        (Pull, &[Push]),
        (Pair, &[Pair]),
    ] {
        for theirs in SocketType::ALL {
            let mut side = Side::greeted(Config::new(ours));
            side.feed_in_pieces(latest(&name(theirs)), 1);
            // No ERROR follows a mismatch: it would stop a libzmq client for good.
            assert_eq!(side.transmit()[Greeting::LEN..], *latest(&name(ours)));
            if accepted.contains(&theirs) {
                let peer = side.peer.unwrap();
                assert_eq!((peer.socket_type, peer.routing_id), (Some(theirs), None));
            } else {
                side.assert_failed(Error::IncompatibleSocket { ours, theirs });
            }
        }
    }
}

#[test]
fn routing_ids_go_both_ways() {
    for (name, id) in
        [("ready_dealer_identity", "abcde"), ("ready_dealer_identity255", &"a".repeat(255))]
    {
        let mut config = Config::new(Dealer);
        config.routing_id = Some(id.parse().unwrap());
        assert_eq!(Side::greeted(config.clone()).transmit()[Greeting::LEN..], *latest(name));

        let mut router = Side::greeted(Config::new(Router));
        router.feed(latest(name));
        assert_eq!(router.peer.unwrap().routing_id, config.routing_id);
    }
}

#[test]
fn frames_go_both_ways() {
    for (name, frames) in [
        ("frame_empty", &[""][..]),
        ("probe_router", &[""]),
        ("frame_255", &[&"x".repeat(255)]),
        ("frame_256", &[&"x".repeat(256)]),
        ("frame_multipart", &["a", "", "bc"]),
    ] {
        assert_eq!(encode(frames), latest(name));
        for size in [1, usize::MAX] {
            let received = Side::open(Router).feed_in_pieces(latest(name), size).take_messages();
            assert_eq!(received, [frames.iter().collect::<zmtp_core::Message>()]);
        }
    }
}

#[test]
fn a_publisher_takes_every_form_of_subscription_from_every_version() {
    let long = format!("\x01{}", "b".repeat(250));
    for (name, expected) in [
        ("subscribe_to_3_0_peer", "\x01A"),
        ("subscribe_to_3_1_peer", "\x01A"),
        ("subscribe_all_to_3_0_peer", "\x01"),
        ("subscribe_all_to_3_1_peer", "\x01"),
        ("cancel_to_3_0_peer", "\x00A"),
        ("cancel_to_3_1_peer", "\x00A"),
        ("xsub_live_to_3_1_peer", "\x01A"),
        ("xsub_replay_to_3_1_peer", "\x01P"),
        ("subscribe_250_byte_prefix", &long),
    ] {
        for bytes in forms(name) {
            for (version, size) in
                [(Version::V3_0, 1), (Version::V3_1, 1), (Version::V3_1, usize::MAX)]
            {
                let mut side = Side::open_to(version, Config::new(Pub));
                side.feed_in_pieces(&bytes.repeat(2), size).end();
                assert_eq!(side.messages, [[expected]; 2], "{name}");
                assert_eq!(side.error, None);
            }
        }
    }
}

#[test]
fn subscriptions_go_out_in_the_form_that_the_peer_knows() {
    let future = Version { major: 4, minor: 0 };
    for (version, suffix) in [(Version::V3_0, "3_0"), (Version::V3_1, "3_1"), (future, "3_1")] {
        for (name, subscription) in [
            ("subscribe", Subscription::Subscribe(b"A")),
            ("subscribe_all", Subscription::Subscribe(b"")),
            ("cancel", Subscription::Cancel(b"A")),
        ] {
            let mut side = Side::open_to(version, Config::new(Sub));
            side.connection.send_subscription(subscription);
            assert_eq!(side.transmit(), latest(&format!("{name}_to_{suffix}_peer")));
        }
    }
}

#[test]
fn heartbeats_are_those_of_libzmq() {
    let interval = std::time::Duration::from_millis(1200);
    let mut config = Config::new(Push);
    config.heartbeat = Some(Heartbeat::new(interval, interval).ttl(interval));
    let mut side = Side::open_to(Version::V3_1, config);
    assert_eq!(side.wait(interval).transmit(), latest("ping_ttl"));

    assert_eq!(side.feed(latest("ping_ttl")).transmit(), pong(b""));
    assert_eq!(side.feed(&ping(0, b"ctx")).transmit(), latest("pong_context"));
    assert_eq!(side.feed(&ping(0, &[b'c'; 20])).transmit(), latest("pong_oversize_context"));
    for answer in forms("pong_context") {
        assert!(side.wait(interval).feed(answer).is_open());
    }
}

#[test]
fn envelopes_are_those_of_libzmq() {
    let split = |bytes| Envelope::split(MessageRef::split(bytes).unwrap().0).unwrap();
    let request = [Requests::default().start_next().encoded(), &encode(["hi"])].concat();
    assert_eq!(request, latest("req_request"));

    let (envelope, body) = split(latest("rep_reply_envelope"));
    assert!(envelope.frames().eq([&b"h1"[..], b"h2", b""]));
    assert_eq!(body, ["ok"]);
    for request in forms("req_request_correlated") {
        let (envelope, body) = split(request);
        assert_eq!(envelope.encoded(), &request[..8]);
        assert_eq!(body, ["hi"]);
    }
}

#[test]
fn plain_goes_byte_for_byte_in_both_roles() {
    let Link { mut client, mut server } = Link::dealers(&plain());
    client.transmit();
    assert_eq!(client.feed(latest("plain_server_greeting")).transmit(), latest("plain_hello"));
    assert_eq!(client.feed(latest("plain_welcome")).transmit(), latest("plain_initiate"));
    assert!(client.feed(latest("plain_ready")).is_open());

    server.transmit();
    server.feed(latest("plain_client_greeting")).feed(latest("plain_hello"));
    assert_eq!(server.credentials, Some(Credentials::Plain(login())));
    assert_eq!(server.admit().transmit(), latest("plain_welcome"));
    assert_eq!(server.feed(latest("plain_initiate")).transmit(), latest("plain_ready"));
    assert!(server.is_open());
}

#[test]
fn every_form_of_error_is_a_refusal() {
    let without_length = command("ERROR", b"400");
    for bytes in [forms("plain_error_400"), vec![&without_length]].concat() {
        let mut client = Link::dealers(&plain()).client;
        client.feed(latest("plain_server_greeting")).feed(bytes).assert_failed(refused());
    }
    for bytes in forms("curve_error_400") {
        curve_client("4.3.5", Dealer, "curve_welcome").feed(bytes).assert_failed(refused());
    }
    Side::greeted(Config::new(Dealer)).feed(latest("null_error_400")).assert_failed(refused());
    assert_eq!(emit(Command::Error { reason: b"400" }), latest("null_error_400"));
}

/// A client with the transient key that the captured server talked to, after its WELCOME.
fn curve_client(peer: &str, ours: SocketType, welcome: &str) -> Side {
    let mut client = Side::with_random(config(ours, &curve()[0]), |bytes| bytes.fill(0x44));
    client.transmit();
    let hello = client.feed(from(peer, "curve_server_greeting")).transmit();
    assert_eq!(hello[..82], from(peer, "curve_hello")[..82]);
    assert_eq!(hello.len(), from(peer, "curve_hello").len());
    client.feed(from(peer, welcome));
    client
}

#[test]
fn our_curve_server_decrypts_each_libzmq_client() {
    for peer in CURVE_PEERS {
        // The transient key and the cookie that the captured client was given.
        let random = |bytes: &mut [u8]| bytes.fill(if bytes.len() == 32 { 0x33 } else { 0x6b });
        let mut server = Side::with_random(config(Dealer, &curve()[1]), random);
        for name in ["curve_client_greeting", "curve_hello", "curve_initiate"] {
            server.feed_in_pieces(from(peer, name), 7);
        }
        assert_eq!(server.credentials, Some(Credentials::Curve(public(&CLIENT_SECRET).into())));
        server.admit().feed(from(peer, "curve_message_client"));
        assert_eq!(server.messages, [["x"]], "{peer}");
        assert_eq!(server.peer.unwrap().socket_type, Some(Dealer));
    }
}

#[test]
fn our_curve_client_decrypts_each_libzmq_server() {
    for peer in CURVE_PEERS {
        let mut client = curve_client(peer, Dealer, "curve_welcome");
        let initiate = client.transmit();
        assert_eq!(initiate[..18], from(peer, "curve_initiate")[..18]);
        for name in ["curve_ready", "curve_message_more", "curve_message_last"] {
            client.feed_in_pieces(from(peer, name), 7);
        }
        if peer != "4.1.4" {
            client.feed(from(peer, "curve_pong"));
        }
        assert!(client.end().is_open());
        assert_eq!(client.messages, [["a", "b"]], "{peer}");

        let sealed = client.seal(&encode(["x"]));
        assert_eq!(sealed[..18], from(peer, "curve_message_client")[..18]);
        let (server_transient, _) = open_welcome(from(peer, "curve_welcome"));
        let text = Boxes::between(&server_transient, &TRANSIENT_SECRET)
            .open("CurveZMQMESSAGEC", data_of("MESSAGE", &sealed));
        assert_eq!(text, b"\x00x");
    }
}

#[test]
fn encrypted_subscriptions_arrive_in_either_form() {
    for peer in CURVE_PEERS {
        let mut client = curve_client(peer, Pub, "curve_sub_welcome");
        // This connection's READY was not captured, but its key is known.
        let (server_transient, _) = open_welcome(from(peer, "curve_sub_welcome"));
        let (_, metadata) = frame::split(latest("ready_sub")).unwrap().1.split_at(6);
        let ready = Boxes::between(&server_transient, &TRANSIENT_SECRET).seal(
            "CurveZMQREADY---",
            &1u64.to_be_bytes(),
            metadata,
        );
        client.feed(&command("READY", &ready)).feed(from(peer, "curve_subscribe"));
        assert_eq!(client.messages, [["\x01A"]], "{peer}");
    }
}
