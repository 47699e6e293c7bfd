use bytes::BufMut;
use nom::{
    Parser,
    multi::length_data,
    number::complete::{be_u16, u8 as byte},
};

use super::{
    Parsed,
    frame::{self, Kind},
};
use crate::{Error, pattern::Subscription};

const MAX_PING_CONTEXT: usize = 16;

/// The body of a command frame.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Command<'a> {
    /// The sender refuses the connection.
    Error {
        /// Usually a three-digit ZAP status.
        reason: &'a [u8],
    },
    /// A heartbeat.
    Ping {
        /// After how many tenths of a second of silence to give up on the sender; 0 for never.
        ttl: u16,
        /// Up to 16 bytes to echo.
        context: &'a [u8],
    },
    /// The answer to a heartbeat.
    Pong {
        /// The context of the PING, which not every peer returns.
        context: &'a [u8],
    },
    /// SUBSCRIBE or CANCEL.
    Subscription(Subscription<'a>),
    /// A command whose meaning depends on the mechanism, such as READY, or an unknown one.
    Other {
        /// At most 255 bytes.
        name: &'a [u8],
        /// Whatever follows the name.
        data: &'a [u8],
    },
}

impl<'a> Command<'a> {
    /// Parses the body of a command frame.
    pub fn parse(body: &'a [u8]) -> Result<Self, Error> {
        // The PLAIN server of libzmq 4.3.2 to 4.3.5 fuses the length byte with the first letter.
        let (data, name) = match body.strip_prefix(b"\x5eRROR") {
            Some(data) => (data, &b"ERROR"[..]),
            None => short_string(body).map_err(|_| Error::MalformedCommand("unnamed"))?,
        };
        Ok(match name {
            b"ERROR" => Self::Error { reason: error_reason(data) },
            b"PING" => {
                let (context, ttl) =
                    be_u16::<_, ()>(data).map_err(|_| Error::MalformedCommand("PING"))?;
                Self::Ping { ttl, context: &context[..context.len().min(MAX_PING_CONTEXT)] }
            }
            b"PONG" => Self::Pong { context: data },
            b"SUBSCRIBE" => Self::Subscription(Subscription::Subscribe(data)),
            b"CANCEL" => Self::Subscription(Subscription::Cancel(data)),
            _ => Self::Other { name, data },
        })
    }

    /// The command's name on the wire.
    pub fn name(&self) -> &'a [u8] {
        match self {
            Self::Error { .. } => b"ERROR",
            Self::Ping { .. } => b"PING",
            Self::Pong { .. } => b"PONG",
            Self::Subscription(Subscription::Subscribe(_)) => b"SUBSCRIBE",
            Self::Subscription(Subscription::Cancel(_)) => b"CANCEL",
            Self::Other { name, .. } => name,
        }
    }

    /// Appends the command as a whole frame. A name or a reason is cut to 255 bytes.
    pub fn emit(&self, out: &mut impl BufMut) {
        let name = self.name();
        match *self {
            Self::Error { reason } => {
                let reason = cut_short(reason);
                put_command(out, name, &[&[reason.len() as u8], reason]);
            }
            Self::Ping { ttl, context } => put_command(out, name, &[&ttl.to_be_bytes(), context]),
            Self::Subscription(subscription) => put_command(out, name, &[subscription.prefix()]),
            Self::Pong { context: data } | Self::Other { data, .. } => {
                put_command(out, name, &[data]);
            }
        }
    }
}

/// libzmq 4.1 sends a wrong length byte, and go-zeromq none.
fn error_reason(data: &[u8]) -> &[u8] {
    match data {
        [len, reason @ ..] if usize::from(*len) == reason.len() || len.is_ascii_control() => reason,
        _ => data,
    }
}

fn cut_short(bytes: &[u8]) -> &[u8] {
    &bytes[..bytes.len().min(255)]
}

/// A length byte and that many bytes.
pub(crate) fn short_string(input: &[u8]) -> Parsed<'_, &[u8]> {
    length_data(byte).parse_complete(input)
}

/// Appends a command frame whose data is the concatenation of `parts`.
pub(crate) fn put_command(out: &mut impl BufMut, name: &[u8], parts: &[&[u8]]) {
    let name = cut_short(name);
    let data_len: usize = parts.iter().map(|part| part.len()).sum();
    frame::put_header(out, Kind::Command, 1 + name.len() + data_len);
    out.put_u8(name.len() as u8);
    out.put_slice(name);
    parts.iter().for_each(|part| out.put_slice(part));
}
