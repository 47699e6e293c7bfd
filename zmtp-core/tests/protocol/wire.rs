//! Parsers and emitters on their own.

use proptest::{collection::vec, prelude::*};
use zmtp_core::{
    Error,
    pattern::Subscription,
    wire::{
        Command, Greeting, Metadata, Version,
        frame::{self, Header, Kind},
    },
};

use crate::support::*;

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn a_frame_parses_once_it_is_whole(
        kind in prop_oneof![Just(Kind::Last), Just(Kind::More), Just(Kind::Command)],
        body in body(),
        trailing in body(),
    ) {
        let mut bytes = Vec::new();
        frame::put(&mut bytes, kind, &body);
        assert_eq!(bytes.len() - body.len(), if body.len() > 255 { 9 } else { 2 });
        assert!((0..bytes.len()).all(|len| frame::split(&bytes[..len]).is_none()));
        bytes.extend(&trailing);
        assert_eq!(frame::split(&bytes), Some((kind, &body[..], &trailing[..])));
    }

    #[test]
    fn a_greeting_parses_once_it_is_whole(
        (major, minor, as_server) in (3u8.., any::<u8>(), any::<bool>()),
        mechanism in vec(1u8.., 0..=20),
        trailing in body(),
    ) {
        let version = Version { major, minor };
        let greeting = Greeting { version, mechanism: &mechanism, as_server };
        let mut bytes = Vec::new();
        greeting.emit(&mut bytes);
        assert_eq!(bytes.len(), Greeting::LEN);
        assert!((0..bytes.len()).all(|len| Greeting::parse(&bytes[..len]) == Ok(None)));
        bytes.extend(&trailing);
        assert_eq!(Greeting::parse(&bytes), Ok(Some(greeting)));
    }

    #[test]
    fn commands_round_trip(data in body(), ttl: u16, name in vec(b'a'..=b'z', 0..40)) {
        let upto = |len: usize| &data[..data.len().min(len)];
        for command in [
            Command::Error { reason: upto(255) },
            Command::Ping { ttl, context: upto(16) },
            Command::Pong { context: upto(16) },
            Command::Subscription(Subscription::Subscribe(&data)),
            Command::Subscription(Subscription::Cancel(&data)),
            Command::Other { name: &name, data: &data },
        ] {
            let bytes = emit(command);
            let (kind, body, rest) = frame::split(&bytes).unwrap();
            assert_eq!((kind, Command::parse(body), rest), (Kind::Command, Ok(command), &[][..]));
        }
    }

    #[test]
    fn metadata_round_trips(properties in vec(("[ -~]{0,20}", body()), 1..5)) {
        let mut metadata = Metadata::default();
        for (name, value) in &properties {
            metadata.push(name, value);
        }
        let bytes = metadata.as_bytes();
        let expected = properties.iter().map(|(name, value)| (name.as_bytes(), &value[..]));
        assert!(Metadata::parse(bytes).unwrap().iter().eq(expected));
        for damaged in [&bytes[..bytes.len() - 1], &[bytes, &[0]].concat()] {
            assert_eq!(Metadata::parse(damaged), Err(Error::MalformedMetadata));
        }
    }
}

#[test]
fn the_largest_announced_size_does_not_overflow() {
    let bytes = [0x02, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, b'x'];
    assert_eq!(Header::parse(&bytes).unwrap().body_len, usize::MAX);
    assert_eq!(frame::split(&bytes), None);
    assert_eq!(Metadata::parse(b"\x01a\xff\xff\xff\xffx"), Err(Error::MalformedMetadata));
}

#[test]
fn a_command_cut_short_is_malformed() {
    for (body, name) in [(&b""[..], "unnamed"), (b"\x05READ", "unnamed"), (b"\x04PING\x00", "PING")]
    {
        assert_eq!(Command::parse(body), Err(Error::MalformedCommand(name)));
    }
}

#[test]
fn an_overlong_reason_is_cut_to_fit_its_length_byte() {
    let error = |len| emit(Command::Error { reason: &vec![b'x'; len] });
    assert_eq!(error(300), error(255));
}
