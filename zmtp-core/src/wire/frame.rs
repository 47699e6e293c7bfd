//! Frames: a flags byte, a size of one or eight bytes, and a body.

use bytes::BufMut;

pub(crate) const MORE: u8 = 0x01;
pub(crate) const LONG: u8 = 0x02;
const COMMAND: u8 = 0x04;

/// The size of the longest header.
pub const MAX_HEADER: usize = 9;

/// What a frame carries.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Kind {
    /// The last, or only, frame of a message.
    Last = 0,
    /// A frame of a message that has more to come.
    More = MORE,
    /// A command, which is not part of any message.
    Command = COMMAND,
}

/// A parsed frame header.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Header {
    /// What the frame carries.
    pub kind: Kind,
    /// The size of the header itself: 2 or 9.
    pub len: usize,
    /// The size of the body as announced, saturated to `usize`.
    pub body_len: usize,
}

impl Header {
    /// Parses the header at the start of `input`, or returns `None` if it is not all there.
    ///
    /// No header is malformed: like libzmq, this ignores reserved bits and accepts the long form
    /// for any size.
    #[inline(always)]
    pub fn parse(input: &[u8]) -> Option<Self> {
        let (flags, len, body_len) = match *input {
            [flags, size, ..] if flags & LONG == 0 => (flags, 2, usize::from(size)),
            [flags, ref rest @ ..] => {
                let size = u64::from_be_bytes(*rest.first_chunk()?);
                (flags, MAX_HEADER, size.try_into().unwrap_or(usize::MAX))
            }
            [] => return None,
        };
        let kind = match flags & (COMMAND | MORE) {
            0 => Kind::Last,
            MORE => Kind::More,
            _ => Kind::Command,
        };
        Some(Self { kind, len, body_len })
    }
}

/// Splits the frame at the start of `input` into its kind, its body and what follows it.
#[inline(always)]
pub fn split(input: &[u8]) -> Option<(Kind, &[u8], &[u8])> {
    let header = Header::parse(input)?;
    let (body, rest) = input.get(header.len..)?.split_at_checked(header.body_len)?;
    Some((header.kind, body, rest))
}

/// Calls `emit` with the header for a body of `body_len` bytes, in the shortest form.
#[inline(always)]
pub fn with_header<T>(kind: Kind, body_len: usize, emit: impl FnOnce(&[u8]) -> T) -> T {
    if let Ok(size) = u8::try_from(body_len) {
        return emit(&[kind as u8, size]);
    }
    let mut header = [kind as u8 | LONG; MAX_HEADER];
    header[1..].copy_from_slice(&(body_len as u64).to_be_bytes());
    emit(&header)
}

/// Appends the header for a body of `body_len` bytes.
#[inline(always)]
pub fn put_header(out: &mut impl BufMut, kind: Kind, body_len: usize) {
    with_header(
        kind,
        body_len,
        #[inline(always)]
        |header| out.put_slice(header),
    );
}

/// Appends one frame.
#[inline(always)]
pub fn put(out: &mut impl BufMut, kind: Kind, body: &[u8]) {
    put_header(out, kind, body.len());
    out.put_slice(body);
}

/// Pairs the frames of one message with their kinds: [`Kind::More`] for all but the last.
#[inline(always)]
pub fn with_kinds<F>(frames: impl IntoIterator<Item = F>) -> impl Iterator<Item = (Kind, F)> {
    let mut frames = frames.into_iter();
    let mut next = frames.next();
    std::iter::from_fn(move || {
        let frame = next.take()?;
        next = frames.next();
        Some((if next.is_some() { Kind::More } else { Kind::Last }, frame))
    })
}

/// Appends a whole message. With no frames, it appends nothing.
#[inline]
pub fn put_message(out: &mut impl BufMut, frames: impl IntoIterator<Item: AsRef<[u8]>>) {
    for (kind, body) in with_kinds(frames) {
        put(out, kind, body.as_ref());
    }
}
