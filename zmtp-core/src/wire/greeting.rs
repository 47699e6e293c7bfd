use std::fmt;

use bytes::BufMut;
use nom::{Parser, bytes::complete::take, number::complete::u8 as byte};

use super::Parsed;
use crate::Error;

const NAME_LEN: usize = 20;

/// A version of ZMTP.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Version {
    /// The number before the dot.
    pub major: u8,
    /// The number after the dot.
    pub minor: u8,
}

impl Version {
    const V1_0: Self = Self { major: 1, minor: 0 };
    const V2_0: Self = Self { major: 2, minor: 0 };
    /// RFC 23.
    pub const V3_0: Self = Self { major: 3, minor: 0 };
    /// RFC 37, which adds heartbeats and the subscription commands.
    pub const V3_1: Self = Self { major: 3, minor: 1 };
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

/// The 64 bytes with which each side opens a connection.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Greeting<'a> {
    /// The highest version that the sender speaks.
    pub version: Version,
    /// The name of the security mechanism, without its padding.
    pub mechanism: &'a [u8],
    /// Whether the sender claims the server's role. libzmq never does, so nothing depends on it.
    pub as_server: bool,
}

impl<'a> Greeting<'a> {
    /// The size of a greeting.
    pub const LEN: usize = 64;

    /// Parses the greeting at the start of `input`, or returns `None` if more bytes are needed.
    ///
    /// An older protocol is refused as soon as it shows, since such a peer never sends 64 bytes.
    pub fn parse(input: &'a [u8]) -> Result<Option<Self>, Error> {
        match *input {
            // ZMTP 1.0 opens with an identity frame: its length, then its flags.
            [1..=0xfe, 0, ..] => Err(Error::UnsupportedVersion(Version::V1_0)),
            [0..=0xfe, _, ..] => Err(Error::NotZmtp),
            _ if input.get(9).is_some_and(|flags| flags & 1 == 0) => {
                Err(Error::UnsupportedVersion(Version::V1_0))
            }
            _ => match input.get(10) {
                Some(0) => Err(Error::UnsupportedVersion(Version::V1_0)),
                Some(1 | 2) => Err(Error::UnsupportedVersion(Version::V2_0)),
                _ => Ok(Self::fields(input).ok().map(|(_, greeting)| greeting)),
            },
        }
    }

    fn fields(input: &'a [u8]) -> Parsed<'a, Self> {
        let (signature, filler) = (take(10usize), take(31usize));
        (signature, byte, byte, take(NAME_LEN), byte, filler)
            .map(|(_, major, minor, name, as_server, _): (_, _, _, &[u8], _, _)| Self {
                version: Version { major, minor },
                mechanism: &name[..name.iter().rposition(|&b| b != 0).map_or(0, |last| last + 1)],
                as_server: as_server != 0,
            })
            .parse(input)
    }

    /// Appends the greeting. A mechanism name is cut to 20 bytes.
    pub fn emit(&self, out: &mut impl BufMut) {
        let name = &self.mechanism[..self.mechanism.len().min(NAME_LEN)];
        // The padding reads as an empty identity to a ZMTP 1.0 peer, as libzmq's does.
        out.put_slice(&[0xff, 0, 0, 0, 0, 0, 0, 0, 1, 0x7f]);
        out.put_slice(&[self.version.major, self.version.minor]);
        out.put_slice(name);
        out.put_bytes(0, NAME_LEN - name.len());
        out.put_u8(self.as_server.into());
        out.put_bytes(0, 31);
    }
}
