//! Messages, owned and borrowed. Both are views of frames in their wire encoding, so receiving one
//! builds no list of frames.

use std::{fmt, ops::Index};

use bytes::Bytes;

use crate::wire::frame::{self, Kind};

/// The most encoded bytes that a [`Message`] holds without an allocation.
const INLINE: usize = 114;

/// Where they start. The first body then lines up with the stores that copy it, so that reading it
/// at once need not wait for them to reach the cache. The first byte of the gap is the length.
const GAP: usize = 6;

/// A borrowed message of one or more frames. `message[0]` is the first frame.
#[derive(Clone, Copy)]
pub struct MessageRef<'a> {
    encoded: &'a [u8],
    first: &'a [u8],
    /// The encoded frames after the first.
    later: &'a [u8],
}

impl<'a> MessageRef<'a> {
    /// Splits encoded frames into the message at their start and what follows it. Returns `None`
    /// if that message is not whole.
    #[inline(always)]
    pub fn split(input: &'a [u8]) -> Option<(Self, &'a [u8])> {
        let (mut kind, first, after_first) = frame::split(input)?;
        let mut rest = after_first;
        while kind == Kind::More {
            (kind, _, rest) = frame::split(rest)?;
        }
        let encoded = &input[..input.len() - rest.len()];
        let later = &after_first[..after_first.len() - rest.len()];
        Some((Self { encoded, first, later }, rest))
    }

    /// The first frame, which every message has.
    #[inline]
    pub fn first(&self) -> &'a [u8] {
        self.first
    }

    /// The frame at `index`. This takes time in proportion to `index`; [`iter`](Self::iter) is the
    /// way through a long message.
    #[inline]
    pub fn get(&self, index: usize) -> Option<&'a [u8]> {
        match index {
            0 => Some(self.first),
            _ => self.iter().nth(index),
        }
    }

    /// The number of frames.
    #[inline]
    #[allow(clippy::len_without_is_empty, reason = "a message is never without frames")]
    pub fn len(&self) -> usize {
        self.iter().count()
    }

    /// The frames, in order.
    #[inline]
    pub fn iter(&self) -> Frames<'a> {
        Frames { parsed: Some(self.first), encoded: self.later }
    }

    /// The frames in their wire encoding.
    #[inline]
    pub fn encoded(&self) -> &'a [u8] {
        self.encoded
    }
}

/// An owned message of one or more frames. `message[0]` is the first frame.
///
/// A small message is stored inline, and clones of a larger one share their bytes.
#[derive(Clone)]
pub struct Message(Storage);

#[derive(Clone)]
enum Storage {
    Inline(Inline),
    Shared(Bytes),
}

#[derive(Clone)]
#[repr(align(8))]
struct Inline([u8; GAP + INLINE]);

impl Message {
    /// Takes over, without a copy, the encoding of exactly one message. Returns `None` if `encoded`
    /// is anything else.
    pub fn from_encoded(encoded: Bytes) -> Option<Self> {
        let (mut kind, mut rest) = (Kind::More, &encoded[..]);
        while kind == Kind::More {
            (kind, _, rest) = frame::split(rest)?;
        }
        (kind == Kind::Last && rest.is_empty()).then(|| Self(Storage::Shared(encoded)))
    }

    /// Copies the message at the start of encoded frames if there is a quick way to, and returns its
    /// encoded length. That takes a message small enough to be inline, and some bytes after it.
    #[inline(always)]
    pub fn copy_small(input: &[u8]) -> Option<(Self, usize)> {
        // A copy of a fixed size needs no call, and goes straight to where the message ends up.
        let window: &[u8; INLINE] = input.first_chunk()?;
        let len = MessageRef::split(window)?.0.encoded.len();
        let header = u64::from(u16::from_le_bytes([window[0], window[1]]));
        let mut bytes = [0; GAP + INLINE];
        bytes[..8].copy_from_slice(&(len as u64 | header << (8 * GAP)).to_le_bytes());
        bytes[8..].copy_from_slice(&window[2..]);
        Some((Self(Storage::Inline(Inline(bytes))), len))
    }

    /// Borrows the message.
    #[inline]
    pub fn as_ref(&self) -> MessageRef<'_> {
        let (message, _) = MessageRef::split(self.encoded()).expect("whole by construction");
        message
    }

    /// The frame at `index`; see [`MessageRef::get`].
    #[inline]
    pub fn get(&self, index: usize) -> Option<&[u8]> {
        match index {
            0 => self.iter().next(),
            _ => self.iter().nth(index),
        }
    }

    /// The number of frames.
    #[inline]
    #[allow(clippy::len_without_is_empty, reason = "a message is never without frames")]
    pub fn len(&self) -> usize {
        self.iter().count()
    }

    /// The frames, in order.
    #[inline]
    pub fn iter(&self) -> Frames<'_> {
        Frames::new(self.encoded())
    }

    #[inline]
    fn encoded(&self) -> &[u8] {
        match &self.0 {
            Storage::Inline(Inline(bytes)) => &bytes[GAP..][..bytes[0].into()],
            Storage::Shared(bytes) => bytes,
        }
    }
}

impl From<MessageRef<'_>> for Message {
    #[inline]
    fn from(message: MessageRef<'_>) -> Self {
        let len = message.encoded.len();
        if len > INLINE {
            return Self(Storage::Shared(Bytes::copy_from_slice(message.encoded)));
        }
        let mut bytes = [len as u8; GAP + INLINE];
        bytes[GAP..][..len].copy_from_slice(message.encoded);
        Self(Storage::Inline(Inline(bytes)))
    }
}

/// Collects frames. With none, the message is one empty frame.
impl<F: AsRef<[u8]>> FromIterator<F> for Message {
    fn from_iter<I: IntoIterator<Item = F>>(frames: I) -> Self {
        let mut encoded = Vec::new();
        frame::put_message(&mut encoded, frames);
        if encoded.is_empty() {
            frame::put(&mut encoded, Kind::Last, &[]);
        }
        Self(Storage::Shared(encoded.into()))
    }
}

macro_rules! frame_traits {
    ($message:ty) => {
        impl Index<usize> for $message {
            type Output = [u8];

            #[inline]
            #[track_caller]
            fn index(&self, index: usize) -> &[u8] {
                match self.get(index) {
                    Some(frame) => frame,
                    None => no_such_frame(index),
                }
            }
        }

        impl<'m> IntoIterator for &'m $message {
            type Item = &'m [u8];
            type IntoIter = Frames<'m>;

            #[inline]
            fn into_iter(self) -> Frames<'m> {
                self.iter()
            }
        }

        impl PartialEq for $message {
            fn eq(&self, other: &Self) -> bool {
                self.iter().eq(other)
            }
        }

        impl Eq for $message {}

        impl<F: AsRef<[u8]>, const N: usize> PartialEq<[F; N]> for $message {
            fn eq(&self, frames: &[F; N]) -> bool {
                self.iter().eq(frames.iter().map(F::as_ref))
            }
        }

        impl fmt::Debug for $message {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.iter().fmt(f)
            }
        }
    };
}

frame_traits!(Message);
frame_traits!(MessageRef<'_>);

#[cold]
#[track_caller]
fn no_such_frame(index: usize) -> ! {
    panic!("the message has no frame {index}")
}

impl<'a> IntoIterator for MessageRef<'a> {
    type Item = &'a [u8];
    type IntoIter = Frames<'a>;

    #[inline]
    fn into_iter(self) -> Frames<'a> {
        self.iter()
    }
}

/// The frames of a message.
#[derive(Clone, Default)]
pub struct Frames<'a> {
    parsed: Option<&'a [u8]>,
    encoded: &'a [u8],
}

impl<'a> Frames<'a> {
    #[inline]
    pub(crate) fn new(encoded: &'a [u8]) -> Self {
        Self { parsed: None, encoded }
    }
}

impl<'a> Iterator for Frames<'a> {
    type Item = &'a [u8];

    #[inline(always)]
    fn next(&mut self) -> Option<&'a [u8]> {
        if self.parsed.is_some() {
            return self.parsed.take();
        }
        let (_, body, rest) = frame::split(self.encoded)?;
        self.encoded = rest;
        Some(body)
    }
}

impl fmt::Debug for Frames<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut list = f.debug_list();
        for frame in self.clone() {
            list.entry(&format_args!("\"{}\"", frame.escape_ascii()));
        }
        list.finish()
    }
}

/// The whole messages in a run of encoded frames.
#[derive(Debug, Clone)]
pub struct Messages<'a>(&'a [u8]);

impl<'a> Messages<'a> {
    /// Reads data frames, such as those that a [`Connection`](crate::Connection) has decoded.
    #[inline]
    pub fn new(encoded: &'a [u8]) -> Self {
        Self(encoded)
    }
}

impl<'a> Iterator for Messages<'a> {
    type Item = MessageRef<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<MessageRef<'a>> {
        let (message, rest) = MessageRef::split(self.0)?;
        self.0 = rest;
        Some(message)
    }
}
