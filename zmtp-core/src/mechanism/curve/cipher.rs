//! After the handshake, each frame travels as a MESSAGE: a name, a counter, and a box with a flags
//! byte and the body.

use super::crypto::{Nonce, SharedKey, TAG};
use crate::{
    Error,
    wire::frame::{self, Kind},
};

const NAME: &[u8; 8] = b"\x07MESSAGE";
const MORE: u8 = 0x01;
const COMMAND: u8 = 0x02;

/// The nonce prefix and the last counter used in one direction.
pub(super) struct Direction {
    prefix: &'static [u8; 16],
    counter: u64,
}

impl Direction {
    pub(super) fn from_client(counter: u64) -> Self {
        Self { prefix: b"CurveZMQMESSAGEC", counter }
    }

    pub(super) fn from_server(counter: u64) -> Self {
        Self { prefix: b"CurveZMQMESSAGES", counter }
    }
}

pub(crate) struct Cipher {
    pub(super) key: SharedKey,
    pub(super) sending: Direction,
    pub(super) receiving: Direction,
}

impl Cipher {
    /// The bytes in front of a body inside its MESSAGE.
    pub(crate) const OVERHEAD: usize = NAME.len() + 8 + TAG + 1;

    pub(crate) fn seal(&mut self, mut frames: &[u8], out: &mut Vec<u8>) {
        while let Some((kind, body, rest)) = frame::split(frames) {
            frames = rest;
            let flags = match kind {
                Kind::Last => 0,
                Kind::More => MORE,
                Kind::Command => COMMAND,
            };
            // At a frame a nanosecond, the counter lasts for centuries.
            self.sending.counter += 1;
            // libzmq merges the outer flags into the inner ones, so the outer ones stay clear.
            frame::put_header(out, Kind::Last, Self::OVERHEAD + body.len());
            out.extend_from_slice(NAME);
            out.extend_from_slice(&self.sending.counter.to_be_bytes());
            let nonce = Nonce::counted(self.sending.prefix, self.sending.counter);
            self.key.seal_into(nonce, &[&[flags], body], out);
        }
        assert!(frames.is_empty(), "only whole frames can be sealed");
    }

    /// Opens a MESSAGE in place. Its body then starts at [`Self::OVERHEAD`].
    pub(crate) fn open(&mut self, message: &mut [u8]) -> Result<Kind, Error> {
        let rest = match message.split_first_chunk_mut() {
            Some((name, rest)) if name == NAME => rest,
            _ => return Err(Error::ClearTextFrame),
        };
        let malformed = Error::MalformedCommand("MESSAGE");
        let Some((counter, sealed)) = rest.split_first_chunk_mut() else {
            return Err(malformed);
        };
        let counter = u64::from_be_bytes(*counter);
        // libzmq tolerates gaps, but no sender leaves any, and one would hide a removed frame.
        if self.receiving.counter.checked_add(1) != Some(counter) {
            return Err(Error::OutOfSequence);
        }
        self.receiving.counter = counter;
        match self.key.open_in_place(Nonce::counted(self.receiving.prefix, counter), sealed) {
            None => Err(Error::DecryptionFailed("MESSAGE")),
            Some([]) => Err(malformed),
            Some([flags, ..]) if flags & COMMAND != 0 => Ok(Kind::Command),
            Some([flags, ..]) if flags & MORE != 0 => Ok(Kind::More),
            Some(_) => Ok(Kind::Last),
        }
    }
}
