//! Greetings and handshakes, good and bad.

use std::time::Duration;

use zmtp_core::{
    Config, Error,
    SocketType::*,
    mechanism::{Credentials, Login, LoginTooLong, Mechanism},
    pattern::Subscription,
    wire::{Greeting, Version},
};

use crate::{forger::public, support::*};

fn dealer() -> Side {
    Side::new(Config::new(Dealer))
}

#[test]
fn each_mechanism_carries_credentials_metadata_and_messages() {
    let credentials = [
        None,
        Some(Credentials::Plain(login())),
        Some(Credentials::Curve(public(&CLIENT_SECRET).into())),
    ];
    for ([client, server], credentials) in all_mechanisms().into_iter().zip(credentials) {
        let (mut client, mut server) = (config(Dealer, &client), config(Router, &server));
        client.routing_id = Some("worker".parse().unwrap());
        client.metadata.push("X-Zone", b"north");
        server.metadata.push("X-Zone", b"south");
        let Link { mut client, mut server } = Link::new(client, server).opened();

        server.feed(&client.seal(&encode(["up", ""])));
        client.feed(&server.seal(&encode(["down"])));
        assert_eq!(server.messages, [["up", ""]]);
        assert_eq!(client.messages, [["down"]]);
        assert_eq!((client.credentials, server.credentials), (None, credentials));
        let (of_client, of_server) = (server.peer.unwrap(), client.peer.unwrap());
        assert_eq!(of_client.version, Version::V3_1);
        assert_eq!(of_client.routing_id.unwrap().as_ref(), b"worker");
        assert_eq!(of_client.metadata.get("x-zone"), Some(&b"north"[..]));
        assert_eq!(of_server.metadata.get("X-ZONE"), Some(&b"south"[..]));
    }
}

#[test]
fn odd_greetings_that_libzmq_tolerates_are_tolerated() {
    let (padding, filler, as_server) = (3, 50, 32);
    for (at, byte) in [(padding, 0xaa), (filler, 0xaa), (as_server, 1), (9, 1), (10, 4), (11, 9)] {
        let mut bytes = greeting(Version::V3_1, "NULL");
        bytes[at] = byte;
        assert!(dealer().feed(&bytes).feed(&ready(&[])).is_open(), "byte {at}");
    }
}

#[test]
fn older_protocols_and_strangers_are_refused_at_once() {
    let version = |major| Error::UnsupportedVersion(Version { major, minor: 0 });
    for (bytes, error) in [
        (&b"\x01\x00"[..], version(1)),
        (b"\x06\x00abcde", version(1)),
        (b"\xff\0\0\0\0\0\0\x01\x00\x00", version(1)),
        (b"\xff\0\0\0\0\0\0\0\x01\x7f\x00", version(1)),
        (b"\xff\0\0\0\0\0\0\0\x01\x7f\x01", version(2)),
        (b"\xff\0\0\0\0\0\0\0\x01\x7f\x02", version(2)),
        (b"GET / HTTP/1.1\r\n", Error::NotZmtp),
        (b"\x16\x03\x01", Error::NotZmtp),
    ] {
        dealer().feed_in_pieces(bytes, 1).assert_failed(error);
    }
}

#[test]
fn the_whole_mechanism_name_must_match() {
    for theirs in ["null", "NULL\0junk", "NULLX", "", "GSSAPI"] {
        let error = Error::MechanismMismatch { ours: "NULL", theirs: theirs.as_bytes().into() };
        dealer().feed(&greeting(Version::V3_1, theirs)).assert_failed(error);
    }
}

#[test]
fn no_mechanism_falls_back_or_says_more_than_its_greeting() {
    let all = all_mechanisms().concat();
    for ours in &all {
        for theirs in all.iter().map(Mechanism::name).filter(|name| *name != ours.name()) {
            let mut side = Side::new(config(Dealer, ours));
            side.feed(&[greeting(Version::V3_1, theirs), ready(&[]), encode(["x"])].concat());
            side.assert_failed(Error::MechanismMismatch {
                ours: ours.name(),
                theirs: theirs.as_bytes().into(),
            });
            assert_eq!(side.transmit().len(), Greeting::LEN);
        }
    }
}

#[test]
fn both_sides_learn_of_a_wrong_socket_type() {
    for roles in all_mechanisms() {
        let mut link = Link::between(Push, Sub, &roles);
        link.settle().server.admit();
        link.settle();
        link.client.assert_failed(Error::IncompatibleSocket { ours: Push, theirs: Sub });
        link.server.assert_failed(Error::IncompatibleSocket { ours: Sub, theirs: Push });
    }
}

#[test]
fn two_clients_fail_at_once() {
    for [client, _] in [plain(), curve()] {
        let error = Error::UnexpectedCommand { expected: "WELCOME", got: b"HELLO"[..].into() };
        Link::dealers(&[client.clone(), client]).settle().client.assert_failed(error);
    }
}

#[test]
fn odd_metadata_is_accepted() {
    for (properties, socket_type, id) in [
        (&[][..], None, None),
        (&[("socket-type", "DEALER"), ("IDENTITY", "a")], Some(Dealer), Some("a")),
        (&[("Identity", "a"), ("Socket-Type", "REQ"), ("Identity", "b")], Some(Req), Some("b")),
        (&[("a name", "x"), ("", ""), ("Identity", "")], None, None),
        (&[("Identity", "\0reserved")], None, Some("\0reserved")),
    ] {
        let mut router = Side::greeted(Config::new(Router));
        router.feed(&ready(properties));
        let (peer, id) = (router.peer.unwrap(), id.map(|id| id.parse().unwrap()));
        assert_eq!((peer.socket_type, peer.routing_id), (socket_type, id));
    }
}

#[test]
fn ready_may_be_long_or_lack_the_command_flag() {
    for bytes in [&b"\x06\0\0\0\0\0\0\0\x06\x05READY"[..], b"\x00\x06\x05READY"] {
        assert!(Side::greeted(Config::new(Dealer)).feed(bytes).is_open());
    }
}

#[test]
fn anything_else_in_place_of_ready_is_named() {
    let unexpected =
        |got: &str| Error::UnexpectedCommand { expected: "READY", got: got.as_bytes().into() };
    for (bytes, error) in [
        (ping(0, b""), unexpected("PING")),
        (command("ready", b""), unexpected("ready")),
        (encode(["hello"]), Error::MalformedCommand("READY")),
        (encode([""]), Error::MalformedCommand("READY")),
        (command("READY", b"\x01a\0\0\0\0!"), Error::MalformedMetadata),
        (ready(&[("Identity", &"x".repeat(256))]), Error::RoutingIdTooLong),
        (
            ready(&[("Socket-Type", "RADIO")]),
            Error::UnknownSocketType { ours: Router, theirs: b"RADIO"[..].into() },
        ),
        (
            ready(&[("socket-type", "PUSH")]),
            Error::IncompatibleSocket { ours: Router, theirs: Push },
        ),
    ] {
        Side::greeted(Config::new(Router)).feed(&bytes).feed(&encode(["x"])).assert_failed(error);
    }
}

#[test]
fn routing_ids_concern_only_their_socket_types() {
    let mut config = Config::new(Pull);
    config.routing_id = Some("unused".parse().unwrap());
    let mut side = Side::greeted(config);
    side.feed(&ready(&[("Identity", &"x".repeat(300))]));
    assert_eq!(side.transmit()[Greeting::LEN..], ready(&[("Socket-Type", "PULL")]));
    assert_eq!(side.peer.unwrap().routing_id, None);
}

#[test]
fn a_message_right_behind_the_handshake_is_delivered() {
    let bytes = [greeting(Version::V3_0, "NULL"), ready(&[]), encode(["early"])].concat();
    for size in 1..=bytes.len() {
        assert_eq!(dealer().feed_in_pieces(&bytes, size).messages, [["early"]]);
    }
}

#[test]
fn nothing_follows_our_ready_until_the_peer_is_ready() {
    let mut config = Config::new(Sub);
    config.heartbeat = Some(zmtp_core::Heartbeat::new(Duration::ZERO, Duration::MAX));
    let mut side = Side::greeted(config);
    side.transmit();
    side.connection.send_subscription(Subscription::Subscribe(b""));
    assert_eq!(side.wait(Duration::from_secs(1)).transmit(), b"");
}

#[test]
fn a_client_that_runs_ahead_gets_nowhere_before_the_verdict() {
    let eager = || {
        let mut server = Link::dealers(&plain()).server;
        server.feed(&greeting(Version::V3_1, "PLAIN")).transmit();
        server.feed(
            &[command("HELLO", b"\x01u\x01p"), command("INITIATE", b""), encode(["x"])].concat(),
        );
        assert!(
            server.peer.is_none() && server.messages.is_empty() && server.transmit().is_empty()
        );
        server
    };
    assert_eq!(eager().admit().messages, [["x"]]);
    eager().refuse().admit().assert_failed(Error::CredentialsRefused);
}

#[test]
fn a_verdict_that_nobody_asked_for_does_nothing() {
    for roles in all_mechanisms() {
        let mut link = Link::dealers(&roles);
        link.client.admit().refuse();
        link.server.admit().refuse();
        let asks = roles[1].name() != "NULL";
        assert_eq!(link.settle().server.peer.is_none(), asks);
        let mut link = link.opened();
        assert!(link.server.refuse().admit().is_open());
        assert_eq!(link.server.transmit(), b"");
    }
}

#[test]
fn malformed_plain_commands_are_named() {
    let hello = Error::MalformedCommand("HELLO");
    for (role, bytes, error) in [
        (1, command("HELLO", b"\x01u"), hello.clone()),
        (1, command("HELLO", b"\x01u\x02p"), hello.clone()),
        (1, command("HELLO", b"\x01u\x01p!"), hello),
        (
            1,
            command("INITIATE", b""),
            Error::UnexpectedCommand { expected: "HELLO", got: b"INITIATE"[..].into() },
        ),
        (0, command("WELCOME", b"!"), Error::MalformedCommand("WELCOME")),
    ] {
        let mut side = Side::new(config(Dealer, &plain()[role]));
        side.feed(&greeting(Version::V3_1, "PLAIN")).feed(&bytes).assert_failed(error);
    }
}

#[test]
fn logins_of_0_to_255_bytes_arrive_as_they_were() {
    for len in [0, 255] {
        let login = Login::new(vec![b'u'; len], vec![0; len]).unwrap();
        let link = Link::dealers(&[Mechanism::PlainClient(login.clone()), Mechanism::PlainServer])
            .opened();
        assert_eq!(link.server.credentials, Some(Credentials::Plain(login)));
    }
    assert_eq!(Login::new([0; 256], ""), Err(LoginTooLong));
    assert_eq!(Login::new("", [0; 256]), Err(LoginTooLong));
    for (user, password) in
        [("admin", "secret\0"), ("admin", "secre"), ("admi", "nsecret"), ("root", "secret")]
    {
        assert_ne!(Login::new(user, password).unwrap(), login());
    }
}

#[test]
fn a_close_at_any_byte_of_a_handshake_gives_the_likely_cause() {
    let by_type = Error::ClosedInHandshake { ours: Dealer };
    let causes = [
        [vec![by_type.clone()], vec![by_type.clone()]],
        [vec![Error::ClosedAfterLogin, by_type.clone()], vec![Error::ClosedByClient]],
        [vec![Error::ClosedAfterHello, by_type], vec![Error::ClosedByClient]],
    ];
    for (roles, causes) in all_mechanisms().iter().zip(causes) {
        // Each side's input, which the same seeds make the same on every link.
        let (mut link, mut streams) = (Link::dealers(roles), [vec![], vec![]]);
        for _ in 0..5 {
            let (down, up) = (link.server.admit().transmit(), link.client.transmit());
            link.client.feed(&down);
            link.server.feed(&up);
            streams[0].extend(down);
            streams[1].extend(up);
        }
        // Under CURVE, each try costs a key exchange.
        let step = if link.client.connection.is_encrypted() { 23 } else { 1 };
        for (role, stream) in streams.iter().enumerate() {
            let close_at = |len| {
                let mut side = Side::seeded(config(Dealer, &roles[role]), role as u64 + 1);
                side.feed(&stream[..len]).admit().end().error.take().unwrap()
            };
            let mut seen: Vec<Error> = (0..stream.len()).step_by(step).map(close_at).collect();
            seen.dedup();
            assert_eq!(seen, [&[Error::ClosedInGreeting][..], &causes[role]].concat());
        }
    }
}

#[test]
fn a_refusal_explains_its_status_and_escapes_the_peers_text() {
    let shown =
        |reason: &str| Error::RefusedByPeer { reason: reason.as_bytes().into() }.to_string();
    assert!(shown("400").ends_with("\"400\" (credentials not accepted)"));
    assert!(shown("\x1b[2J\n\"é").ends_with(r#""\x1b[2J\n\"\xc3\xa9""#));
    assert_eq!(shown(&"x".repeat(10_000)), shown(&"x".repeat(255)));
}
