//! CurveZMQ straight on `crypto_box`, to check our side of it and to get it wrong on purpose.

use dryoc::classic::{crypto_box, crypto_core};
use zmtp_core::{
    SocketType,
    wire::{Version, frame},
};

use crate::support::*;

pub(crate) fn public(secret: &[u8; 32]) -> [u8; 32] {
    let mut public = [0; 32];
    crypto_core::crypto_scalarmult_base(&mut public, secret);
    public
}

/// The boxes between two key pairs.
pub(crate) struct Boxes([u8; 32]);

impl Boxes {
    pub(crate) fn between(public: &[u8; 32], secret: &[u8; 32]) -> Self {
        Self(crypto_box::crypto_box_beforenm(public, secret).unwrap())
    }

    /// The nonce's suffix, then the box.
    pub(crate) fn seal(&self, prefix: &str, suffix: &[u8], text: &[u8]) -> Vec<u8> {
        let nonce = [prefix.as_bytes(), suffix].concat().try_into().unwrap();
        let (mut tag, mut text) = ([0; 16], text.to_vec());
        crypto_box::crypto_box_detached_afternm_inplace(&mut text, &mut tag, &nonce, &self.0);
        [suffix, &tag, &text].concat()
    }

    /// The reverse of [`seal`](Self::seal).
    pub(crate) fn open(&self, prefix: &str, sealed: &[u8]) -> Vec<u8> {
        let (suffix, sealed) = sealed.split_at(24 - prefix.len());
        let nonce = [prefix.as_bytes(), suffix].concat().try_into().unwrap();
        let (tag, text) = sealed.split_first_chunk().unwrap();
        let mut text = text.to_vec();
        crypto_box::crypto_box_open_detached_afternm_inplace(&mut text, tag, &nonce, &self.0)
            .unwrap();
        text
    }
}

/// What follows the name in a frame that must hold this command and nothing else.
#[track_caller]
pub(crate) fn data_of<'f>(name: &str, frame: &'f [u8]) -> &'f [u8] {
    let (_, body, rest) = frame::split(frame).unwrap();
    assert_eq!((usize::from(body[0]), rest), (name.len(), &[][..]));
    body[1..].strip_prefix(name.as_bytes()).unwrap()
}

pub(crate) const TRANSIENT_SECRET: [u8; 32] = [0x44; 32];

/// The server's transient key and its cookie.
pub(crate) fn open_welcome(welcome: &[u8]) -> ([u8; 32], Vec<u8>) {
    let text = Boxes::between(&public(&SERVER_SECRET), &TRANSIENT_SECRET)
        .open("WELCOME-", data_of("WELCOME", welcome));
    let (key, cookie) = text.split_first_chunk().unwrap();
    (*key, cookie.to_vec())
}

/// What a client puts in its INITIATE.
pub(crate) struct Initiate {
    pub(crate) cookie: Vec<u8>,
    pub(crate) claimed_key: [u8; 32],
    pub(crate) vouching_secret: [u8; 32],
    pub(crate) vouched_transient: [u8; 32],
    pub(crate) vouched_server: [u8; 32],
    pub(crate) metadata: Vec<u8>,
}

/// A hand-made client that has sent its INITIATE to our server.
pub(crate) struct Forger {
    pub(crate) server: Side,
    pub(crate) boxes: Boxes,
}

impl Forger {
    pub(crate) fn initiate(server_type: SocketType, alter: impl FnOnce(&mut Initiate)) -> Self {
        let mut server = Side::new(config(server_type, &curve()[1]));
        server.feed(&greeting(Version::V3_1, "CURVE")).transmit();
        let proof = Boxes::between(&public(&SERVER_SECRET), &TRANSIENT_SECRET).seal(
            "CurveZMQHELLO---",
            &1u64.to_be_bytes(),
            &[0; 64],
        );
        let hello = [&[1, 0][..], &[0; 72], &public(&TRANSIENT_SECRET), &proof].concat();
        let welcome = server.feed(&command("HELLO", &hello)).transmit();
        assert_eq!(welcome[..2], [0x04, 168]);
        let (server_transient, cookie) = open_welcome(&welcome);

        let mut initiate = Initiate {
            cookie,
            claimed_key: public(&CLIENT_SECRET),
            vouching_secret: CLIENT_SECRET,
            vouched_transient: public(&TRANSIENT_SECRET),
            vouched_server: public(&SERVER_SECRET),
            metadata: Vec::new(),
        };
        alter(&mut initiate);
        let vouched = [initiate.vouched_transient, initiate.vouched_server].concat();
        let vouch = Boxes::between(&server_transient, &initiate.vouching_secret)
            .seal("VOUCH---", &[7; 16], &vouched);
        let boxes = Boxes::between(&server_transient, &TRANSIENT_SECRET);
        let text = [&initiate.claimed_key[..], &vouch, &initiate.metadata].concat();
        let sealed = boxes.seal("CurveZMQINITIATE", &2u64.to_be_bytes(), &text);
        server.feed(&command("INITIATE", &[initiate.cookie, sealed].concat()));
        Self { server, boxes }
    }

    /// An honest client, admitted.
    pub(crate) fn admitted(server_type: SocketType) -> Self {
        let mut forger = Self::initiate(server_type, |_| {});
        let ready = forger.server.admit().transmit();
        forger.boxes.open("CurveZMQREADY---", data_of("READY", &ready));
        forger
    }

    /// A MESSAGE frame around `text`, which starts with the inner flags.
    pub(crate) fn message(&self, counter: u64, text: &[u8]) -> Vec<u8> {
        let sealed = self.boxes.seal("CurveZMQMESSAGEC", &counter.to_be_bytes(), text);
        encode([[&b"\x07MESSAGE"[..], &sealed].concat()])
    }
}
