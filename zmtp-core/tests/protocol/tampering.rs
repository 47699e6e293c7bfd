//! Each attack ends its connection with nothing delivered.

use std::sync::Arc;

use zmtp_core::{
    Connection, Error,
    SocketType::*,
    mechanism::{Credentials, Login, Mechanism, SecretKey},
    wire::{Version, frame},
};

use crate::{forger::*, support::*};

const STRANGER: [u8; 32] = [0x55; 32];

fn curve_client(secret: &[u8; 32], server_key: [u8; 32]) -> Mechanism {
    Mechanism::CurveClient {
        secret_key: SecretKey::from_bytes(secret),
        server_key: server_key.into(),
    }
}

/// Sends the messages a, b and c through `tamper`, in each direction, and checks that the first
/// `intact` arrive and nothing else.
#[track_caller]
fn assert_caught(error: Error, intact: usize, tamper: impl Fn([Vec<u8>; 3]) -> Vec<Vec<u8>>) {
    let Link { mut client, mut server } = Link::dealers(&curve()).opened();
    let bodies = [["a"], ["b"], ["c"]];
    let [up, down] =
        [&mut client, &mut server].map(|side| bodies.map(|body| side.seal(&encode(body))));
    for (mut receiver, sealed) in [(server, up), (client, down)] {
        receiver.feed(&tamper(sealed).concat()).end();
        assert_eq!(receiver.take_messages(), bodies[..intact]);
        receiver.assert_failed(error.clone());
    }
}

#[test]
fn an_unknown_key_or_a_wrong_password_is_refused_and_the_next_client_served() {
    let wrong_password = Mechanism::PlainClient(Login::new("admin", "guess").unwrap());
    let unknown_key = curve_client(&STRANGER, public(&SERVER_SECRET));
    for ([good, server], bad, known) in [
        (plain(), wrong_password, Credentials::Plain(login())),
        (curve(), unknown_key, Credentials::Curve(public(&CLIENT_SECRET).into())),
    ] {
        // The configuration is all that the connections of one socket share.
        let shared = Arc::new(config(Dealer, &server));
        let attempt = |client| {
            let mut link = Link::dealers(&[client, server.clone()]);
            link.server.connection =
                Connection::new(shared.clone(), link.server.now, fastrand::fill);
            match link.settle().server.credentials.as_ref() == Some(&known) {
                true => link.server.admit(),
                false => link.server.refuse(),
            };
            link.settle();
            link
        };
        let mut refused = attempt(bad);
        refused.server.feed(&encode(["anyway"])).assert_failed(Error::CredentialsRefused);
        refused.client.assert_failed(Error::RefusedByPeer { reason: b"400"[..].into() });
        let Link { mut client, mut server } = attempt(good);
        assert_eq!(server.feed(&client.seal(&encode(["next"]))).messages, [["next"]]);
    }
}

#[test]
fn both_sides_name_a_wrong_server_key() {
    let [_, server] = curve();
    let mut link = Link::dealers(&[curve_client(&CLIENT_SECRET, public(&STRANGER)), server]);
    link.settle().server.assert_failed(Error::WrongServerKey);
    link.client.end().assert_failed(Error::ClosedAfterHello);
}

#[test]
fn a_wrong_initiate_never_reaches_authentication() {
    type Fault = fn(&mut Initiate);
    let faults: [(Fault, Error); 7] = [
        (|initiate| initiate.vouching_secret = STRANGER, Error::WrongVouch),
        (|initiate| initiate.claimed_key = public(&STRANGER), Error::WrongVouch),
        (|initiate| initiate.vouched_transient = public(&STRANGER), Error::WrongVouch),
        (|initiate| initiate.vouched_server = public(&STRANGER), Error::WrongVouch),
        (|initiate| initiate.claimed_key = [0; 32], Error::WeakKey),
        (|initiate| initiate.cookie[95] ^= 1, Error::WrongCookie),
        (|initiate| initiate.metadata = vec![1], Error::MalformedMetadata),
    ];
    for (fault, error) in faults {
        let mut forger = Forger::initiate(Pull, fault);
        let message = forger.message(3, b"\x00x");
        forger.server.admit().feed(&message).assert_failed(error);
        assert_eq!((forger.server.transmit(), forger.server.credentials), (vec![], None));
    }
    let mut honest = Forger::admitted(Pull);
    let message = honest.message(3, b"\x00x");
    assert_eq!(honest.server.feed(&message).messages, [["x"]]);
}

#[test]
fn a_key_of_low_order_is_refused_in_both_roles() {
    let mut one = [0; 32];
    one[0] = 1;
    for weak in [[0; 32], one] {
        let mut link = Link::dealers(&[curve_client(&CLIENT_SECRET, weak), curve()[1].clone()]);
        link.settle().client.assert_failed(Error::WeakKey);
        let hello = [&[1, 0][..], &[0; 72], &weak, &[0; 88]].concat();
        link.server.feed(&command("HELLO", &hello)).assert_failed(Error::WeakKey);
    }
}

/// The error of the side that gets the handshake command `name` with its data altered.
fn altered_handshake(name: &str, alter: impl Fn(&mut Vec<u8>)) -> Error {
    let mut tamper = |bytes: &mut Vec<u8>| {
        let body = frame::split(bytes).map_or(&[][..], |(_, body, _)| body);
        if body.get(1..).is_some_and(|body| body.starts_with(name.as_bytes())) {
            let mut data = data_of(name, bytes).to_vec();
            alter(&mut data);
            *bytes = command(name, &data);
        }
    };
    let mut link = Link::dealers(&curve());
    link.settle_altered(&mut tamper).server.admit();
    link.settle_altered(&mut tamper);
    assert_eq!(link.client.peer, None);
    link.server.error.or(link.client.error).unwrap()
}

#[test]
fn each_field_of_the_handshake_is_protected() {
    use Error::{DecryptionFailed, MalformedCommand, WrongCookie, WrongServerKey};
    for (name, offsets, error) in [
        ("HELLO", &[0, 1][..], MalformedCommand("HELLO")),
        ("HELLO", &[74, 113, 114, 193], WrongServerKey),
        ("WELCOME", &[0, 16, 159], DecryptionFailed("WELCOME")),
        ("INITIATE", &[0], WrongCookie),
        ("INITIATE", &[103, 104, 120, 250], DecryptionFailed("INITIATE")),
        ("READY", &[7, 8, 30], DecryptionFailed("READY")),
    ] {
        for &at in offsets {
            assert_eq!(altered_handshake(name, |data| data[at] ^= 1), error, "byte {at}");
        }
        assert_eq!(altered_handshake(name, |data| data.truncate(5)), MalformedCommand(name));
    }
    let with_70_bytes_of_padding = |data: &mut Vec<u8>| drop(data.drain(2..4));
    assert_eq!(altered_handshake("HELLO", with_70_bytes_of_padding), MalformedCommand("HELLO"));
}

#[test]
fn a_recorded_connection_cannot_be_played_to_the_server_again() {
    let (mut link, mut recorded) = (Link::dealers(&curve()), Vec::new());
    for _ in 0..4 {
        let up = link.client.feed(&link.server.admit().transmit()).transmit();
        link.server.feed(&up);
        recorded.extend(up);
    }
    recorded.extend(link.client.seal(&encode(["pay"])));
    let replay = |seed| {
        let mut server = Side::seeded(config(Dealer, &curve()[1]), seed);
        server.feed(&recorded).admit();
        server
    };
    // The recording is sound: only fresh randomness defeats it.
    assert_eq!(replay(2).messages, [["pay"]]);
    replay(3).assert_failed(Error::WrongCookie);
}

#[test]
fn a_replayed_reordered_or_removed_message_is_caught() {
    assert_caught(Error::OutOfSequence, 1, |[a, b, _]| vec![a.clone(), a, b]);
    assert_caught(Error::OutOfSequence, 0, |[a, b, c]| vec![b, a, c]);
    assert_caught(Error::OutOfSequence, 1, |[a, _, c]| vec![a, c]);
}

#[test]
fn a_message_altered_in_any_byte_is_caught() {
    for at in 2..36 {
        let error = match at {
            ..10 => Error::ClearTextFrame,
            10..18 => Error::OutOfSequence,
            _ => Error::DecryptionFailed("MESSAGE"),
        };
        assert_caught(error, 1, |mut sealed| {
            sealed[1][at] ^= 1;
            sealed.into()
        });
    }
}

#[test]
fn a_replayed_message_with_a_new_counter_is_caught() {
    assert_caught(Error::DecryptionFailed("MESSAGE"), 1, |[a, b, c]| {
        vec![a.clone(), [&b[..18], &a[18..]].concat(), c]
    });
}

#[test]
fn a_truncated_message_is_caught() {
    for (len, error) in [
        (0, Error::ClearTextFrame),
        (12, Error::MalformedCommand("MESSAGE")),
        (20, Error::DecryptionFailed("MESSAGE")),
        (33, Error::DecryptionFailed("MESSAGE")),
    ] {
        assert_caught(error, 1, |[a, b, c]| vec![a, encode([&b[2..][..len]]), c]);
    }
    assert_caught(Error::Truncated, 1, |[a, b, _]| vec![a, b[..35].to_vec()]);

    let Link { mut client, mut server } = Link::dealers(&curve()).opened();
    let two_frames = client.seal(&encode(["a", "b"]));
    server.feed(&two_frames[..36]).end().assert_failed(Error::Truncated);
}

#[test]
fn a_clear_text_frame_after_the_handshake_is_caught() {
    for clear in [
        encode(["injected"]),
        encode([""]),
        encode([[0; 300]]),
        ping(0, b""),
        command("ERROR", b""),
    ] {
        assert_caught(Error::ClearTextFrame, 0, |[a, b, _]| vec![clear.clone(), a, b]);
    }
}

#[test]
fn a_message_cannot_be_reflected_to_its_sender() {
    let mut server = Link::dealers(&curve()).opened().server;
    // The second has the counter that the server expects from its client.
    let [_, own] = ["a", "b"].map(|body| server.seal(&encode([body])));
    server.feed(&own).assert_failed(Error::DecryptionFailed("MESSAGE"));
}

#[test]
fn only_the_flags_inside_the_box_count() {
    let mut forger = Forger::admitted(Pull);
    let texts: [&[u8]; 5] = [b"\x01a", b"\x02\x04PING\0\0hi", b"\x00b", b"\x00c", b"\x04d"];
    for ((counter, text), outer) in (3..).zip(texts).zip([0x00, 0x00, 0x01, 0x04, 0x00]) {
        let mut message = forger.message(counter, text);
        message[0] = outer;
        forger.server.feed(&message);
    }
    let expected = [&["a", "b"][..], &["c"], &["d"]].map(zmtp_core::Message::from_iter);
    assert_eq!(forger.server.take_messages(), expected);

    let answer = forger.server.transmit();
    assert_eq!((answer[0], &answer[10..18]), (0, &2u64.to_be_bytes()[..]));
    assert_eq!(
        forger.boxes.open("CurveZMQMESSAGES", data_of("MESSAGE", &answer)),
        b"\x02\x04PONGhi"
    );

    let without_flags = forger.message(8, b"");
    forger.server.feed(&without_flags).assert_failed(Error::MalformedCommand("MESSAGE"));
}

#[test]
fn a_clear_text_ready_does_not_skip_the_key_exchange() {
    for (role, expected) in curve().iter().zip(["WELCOME", "HELLO"]) {
        let mut side = Side::new(config(Dealer, role));
        side.feed(&[greeting(Version::V3_1, "CURVE"), ready(&[]), encode(["x"])].concat());
        side.assert_failed(Error::UnexpectedCommand { expected, got: b"READY"[..].into() });
    }
}
