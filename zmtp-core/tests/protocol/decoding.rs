//! What comes out of the bytes after the handshake.

use proptest::{collection::vec, prelude::*};
use zmtp_core::{
    Config, Error, Message,
    SocketType::*,
    pattern::Subscription,
    wire::{
        Command, Version,
        frame::{self, Kind},
    },
};

use crate::support::*;

#[derive(Debug, Clone)]
enum Item {
    /// With a PING after each frame, or not.
    Message(Vec<Vec<u8>>, bool),
    Subscribe(Vec<u8>),
    Cancel(Vec<u8>),
    Unknown(Vec<u8>),
}

fn item() -> impl Strategy<Value = Item> {
    prop_oneof![
        3 => (frames(), any::<bool>()).prop_map(|(frames, pings)| Item::Message(frames, pings)),
        1 => body().prop_map(Item::Subscribe),
        1 => body().prop_map(Item::Cancel),
        1 => body().prop_map(Item::Unknown),
    ]
}

/// The frames to send, and the messages that a publisher should find in them.
fn script(items: &[Item]) -> (Vec<u8>, Vec<Message>) {
    let (mut bytes, mut messages) = (Vec::new(), Vec::new());
    for item in items {
        let (marker, subscription) = match item {
            Item::Subscribe(prefix) => (1, Subscription::Subscribe(prefix)),
            Item::Cancel(prefix) => (0, Subscription::Cancel(prefix)),
            Item::Unknown(data) => {
                bytes.extend(command("JOIN", data));
                continue;
            }
            Item::Message(frames, pings) => {
                for (kind, body) in frame::with_kinds(frames) {
                    frame::put(&mut bytes, kind, body);
                    bytes.extend(ping(0, b"").repeat(usize::from(*pings)));
                }
                messages.push(frames.iter().collect());
                continue;
            }
        };
        Command::Subscription(subscription).emit(&mut bytes);
        messages.push(Message::from_iter([[&[marker], subscription.prefix()].concat()]));
    }
    (bytes, messages)
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn any_split_gives_the_same_messages(
        items in vec(item(), 0..12),
        sizes in vec(1..400usize, 1..6),
    ) {
        let (frames, expected) = script(&items);
        for roles in all_mechanisms() {
            let Link { mut client, mut server } = Link::between(XSub, XPub, &roles).opened();
            for sizes in [&sizes[..], &[1], &[usize::MAX]] {
                let stream = client.seal(&frames);
                let mut rest = &stream[..];
                let mut sizes = sizes.iter().cycle();
                while !rest.is_empty() {
                    let size = rest.len().min(*sizes.next().unwrap());
                    server.feed(rest.split_off(..size).unwrap());
                }
                assert_eq!(server.take_messages(), expected);
                assert!(server.is_open());
            }
        }
    }
}

#[test]
fn odd_frames_that_libzmq_delivers_are_delivered() {
    for (bytes, expected) in [
        (&b"\x02\0\0\0\0\0\0\0\x01a"[..], &["a"][..]),
        (b"\x02\0\0\0\0\0\0\0\0", &[""]),
        (b"\xf8\x01a", &["a"]),
        (b"\xf9\x01a\xf8\x01b", &["a", "b"]),
        (b"\x01\0\x01\0\0\0", &["", "", ""]),
    ] {
        assert_eq!(Side::open(Pull).feed(bytes).messages, [Message::from_iter(expected)]);
    }
}

#[test]
fn reserved_bits_do_not_reach_whoever_forwards_a_message() {
    let mut side = Side::open(Pull);
    side.feed(b"\xf9\x01a\xfa\0\0\0\0\0\0\0\x01b");
    let forwarded = side.messages[0].as_ref().encoded();
    assert_eq!(forwarded, b"\x01\x01a\x02\0\0\0\0\0\0\0\x01b");
}

#[test]
fn useless_commands_are_ignored_even_inside_a_message() {
    for useless in [
        command("WHAT", b"ever"),
        b"\x04\x00".to_vec(),
        b"\x04\x02\x09x".to_vec(),
        b"\x05\x05\x04WHAT".to_vec(),
        b"\x04\x05\x04PING".to_vec(),
        ready(&[("Socket-Type", "PUB")]),
        emit(Command::Error { reason: b"late" }),
        pong(b"unasked"),
    ] {
        for socket_type in [Pull, XPub] {
            let mut side = Side::open(socket_type);
            side.feed(
                &[&useless[..], b"\x01\x01a", &useless, b"\x00\x01b", &useless, b"\x00\x01c"]
                    .concat(),
            );
            assert_eq!(side.messages, [&["a", "b"][..], &["c"]].map(Message::from_iter));
            assert!(side.end().is_open());
            assert_eq!(side.transmit(), b"");
        }
    }
}

#[test]
fn a_subscription_command_is_not_data_to_other_sockets() {
    let bytes = [command("SUBSCRIBE", b"a"), command("CANCEL", b"a"), encode(["data"])].concat();
    assert_eq!(Side::open(Pull).feed(&bytes).messages, [["data"]]);
}

#[test]
fn a_subscription_inside_a_message_is_refused() {
    let bytes = [b"\x01\x01a".to_vec(), command("SUBSCRIBE", b"a"), encode(["b"])].concat();
    Side::open(XPub).feed(&bytes).assert_failed(Error::SubscriptionInsideMessage);
}

#[test]
fn each_subscription_that_libzmq_4_3_4_mislabels_is_understood() {
    for (name, marker, lengths) in [("SUBSCRIBE", 1, 246..=255), ("CANCEL", 0, 249..=255)] {
        for len in lengths {
            let mut bytes = command(name, &vec![b'p'; len]);
            bytes[0] = 0x04;
            let expected = [vec![marker], vec![b'p'; len]].concat();
            assert_eq!(Side::open(Pub).feed_in_pieces(&bytes, 3).messages, [[expected]]);
        }
    }
}

#[test]
fn a_close_at_any_byte_keeps_whole_messages_and_reports_a_partial_one() {
    let (first, second) = (encode(["a"]), encode(["b", "", &"c".repeat(256)]));
    let stream = [&first[..], &second].concat();
    for len in 0..=stream.len() {
        let mut side = Side::open(Pull);
        side.feed(&stream[..len]).end();
        let borders = [0, first.len(), stream.len()];
        assert_eq!(side.messages.len(), borders[1..].iter().filter(|end| **end <= len).count());
        assert_eq!(side.error, (!borders.contains(&len)).then_some(Error::Truncated));
    }
}

#[test]
fn messages_before_a_fault_are_delivered_and_none_after_it() {
    let mut side = Side::open(Pull);
    let decoded = side
        .read(&[encode(["good"]), b"\x01\x01a".to_vec(), header(Kind::Last, usize::MAX)].concat());
    assert_eq!(decoded.end, decoded.whole);
    assert_eq!(side.read(&encode(["late"])).end, 0);
    assert_eq!(side.end().messages, [["good"]]);
    assert_eq!(side.error, Some(Error::MessageTooLarge { limit: 1 << 30 }));
}

#[test]
fn the_driver_learns_how_much_of_a_frame_is_missing() {
    let mut side = Side::open(Pull);
    let bytes = encode([[0; 1000]]);
    assert_eq!(side.read(&bytes[..8]).missing, 0);
    assert_eq!(side.read(&bytes[8..109]).missing, 900);
    assert_eq!(side.read(&bytes[109..]).missing, 0);
}

#[test]
fn plain_data_stays_where_it_was_read() {
    let original = [encode(["a"]), encode(["b", &"c".repeat(300)])].concat();
    let (mut buffer, mut side) =
        (original.clone(), Side::open_to(Version::V3_0, Config::new(Pull)));
    let decoded = side.connection.handle_input(&mut buffer, side.now);
    assert_eq!((decoded.messages, decoded.whole, &buffer), (2, original.len(), &original));
}
