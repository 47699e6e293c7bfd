use std::fmt;

use bytes::BufMut;
use nom::{Parser, multi::length_data, number::complete::be_u32};

use super::{Parsed, short_string};
use crate::{Error, PeerText};

/// The properties that a peer sends in its handshake, such as `Socket-Type`.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Metadata {
    encoded: Vec<u8>,
}

impl Metadata {
    /// Parses a list of properties that fills `input`.
    pub fn parse(input: &[u8]) -> Result<Self, Error> {
        let mut rest = input;
        while !rest.is_empty() {
            (rest, _) = property(rest).map_err(|_| Error::MalformedMetadata)?;
        }
        Ok(Self { encoded: input.to_vec() })
    }

    /// Adds a property.
    ///
    /// # Panics
    ///
    /// If the name is longer than 255 bytes or the value has 4 GiB or more.
    pub fn push(&mut self, name: &str, value: &[u8]) {
        let out = &mut self.encoded;
        out.put_u8(name.len().try_into().expect("a property name has at most 255 bytes"));
        out.put_slice(name.as_bytes());
        out.put_u32(value.len().try_into().expect("a property value is under 4 GiB"));
        out.put_slice(value);
    }

    /// The value of the last property with this name, in any case.
    pub fn get(&self, name: &str) -> Option<&[u8]> {
        let named = self.iter().filter(|(found, _)| found.eq_ignore_ascii_case(name.as_bytes()));
        named.last().map(|(_, value)| value)
    }

    /// Names and values, in the order they were sent.
    pub fn iter(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        nom::combinator::iterator(&self.encoded[..], property)
    }

    /// The properties as they go on the wire.
    pub fn as_bytes(&self) -> &[u8] {
        &self.encoded
    }
}

fn property(input: &[u8]) -> Parsed<'_, (&[u8], &[u8])> {
    (short_string, length_data(be_u32)).parse_complete(input)
}

impl fmt::Debug for Metadata {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let escaped =
            self.iter().map(|(name, value)| (PeerText::from(name), PeerText::from(value)));
        f.debug_map().entries(escaped).finish()
    }
}
