//! Turns the bytes after the handshake into plain data frames, in place.
//!
//! Commands are taken out, subscription commands take their message form, and encrypted frames are
//! opened. Each of these only shrinks a frame, so the output never overtakes the input. Plain data
//! frames, the usual case, are checked and stay where they are.

use std::ops::Range;

use crate::{
    Config, Error,
    mechanism::Cipher,
    pattern::Subscription,
    wire::{
        Command,
        frame::{self, Header, Kind},
    },
};

/// A subscription with its name is the largest command that has a use after the handshake.
const MAX_COMMAND: usize = Subscription::MAX_PREFIX + 16;

/// How libzmq 4.3.3 and 4.3.4 start a subscription command for a prefix of 246 to 255 bytes: an
/// eight-byte size under the flags of a short frame.
const MISLABELLED_LONG_COMMAND: [u8; 8] = [0x04, 0, 0, 0, 0, 0, 0, 1];

/// What [`Connection::handle_input`](crate::Connection::handle_input) left in the buffer.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[must_use]
pub struct Decoded {
    /// The number of whole messages.
    pub messages: usize,
    /// `buffer[..whole]` holds those messages; read them with [`Messages`](crate::Messages).
    pub whole: usize,
    /// `buffer[whole..end]` is unfinished, and must be at the start of the next call's buffer.
    pub end: usize,
    /// How many more bytes the unfinished frame has announced, if its header has arrived.
    pub missing: usize,
}

#[derive(Debug, Default)]
pub(super) struct Decoder {
    /// The decoded frames of the unfinished message, which are not looked at again.
    kept_bytes: usize,
    frames: usize,
    size: usize,
}

/// `buffer[..write]` is output, and `buffer[read..]` input.
pub(super) struct Cursor<'a> {
    buffer: &'a mut [u8],
    read: usize,
    write: usize,
    decoded: Decoded,
}

impl<'a> Cursor<'a> {
    pub(super) fn new(buffer: &'a mut [u8]) -> Self {
        Self { buffer, read: 0, write: 0, decoded: Decoded::default() }
    }

    pub(super) fn input(&mut self) -> &mut [u8] {
        &mut self.buffer[self.read..]
    }

    pub(super) fn skip(&mut self, len: usize) {
        self.read += len;
    }

    /// Closes the gap between the output and the input that is left.
    pub(super) fn finish(mut self) -> Decoded {
        self.keep(self.read..self.buffer.len());
        Decoded { end: self.write, ..self.decoded }
    }

    /// Passes over whole messages of plain data frames, each of at most `longest` encoded bytes.
    #[inline]
    fn pass_plain_messages(&mut self, longest: usize) {
        let (mut rest, mut count) = (&self.buffer[self.read..], 0);
        while let Some(after) = skip_plain_message(rest)
            && let len = rest.len() - after.len()
            && len <= longest
        {
            let header = [rest[0], rest[1]];
            (rest, count) = (after, count + 1);
            // In a run of equal headers the next position is known before its size has been loaded.
            while header[0] == 0 && rest.len() >= len && rest.starts_with(&header) {
                (rest, count) = (&rest[len..], count + 1);
            }
        }
        if count > 0 {
            let end = self.buffer.len() - rest.len();
            self.keep(self.read..end);
            self.read = end;
            self.decoded.messages += count;
            self.decoded.whole = self.write;
        }
    }

    #[inline]
    fn keep(&mut self, range: Range<usize>) {
        let len = range.len();
        if range.start != self.write {
            self.buffer.copy_within(range, self.write);
        }
        self.write += len;
    }

    fn keep_under_new_header(&mut self, kind: Kind, body: Range<usize>) {
        self.write += frame::with_header(kind, body.len(), |header| {
            self.buffer[self.write..][..header.len()].copy_from_slice(header);
            header.len()
        });
        self.keep(body);
    }
}

impl Decoder {
    /// Decodes as far as the input goes. `on_command` gets each command but subscriptions, and
    /// whether it is the last of the input.
    pub(super) fn run(
        &mut self,
        cursor: &mut Cursor<'_>,
        config: &Config,
        mut cipher: Option<&mut Cipher>,
        mut on_command: impl FnMut(Command<'_>, bool),
    ) -> Result<(), Error> {
        let kept = self.kept_bytes.min(cursor.input().len());
        cursor.read += kept;
        cursor.write += kept;
        let is_publisher = config.socket_type.is_publisher();
        // A message this short is within both limits, since a frame takes at least two bytes.
        let surely_allowed = config.limits.message_size.min(config.limits.frames.saturating_mul(2));
        loop {
            if cipher.is_none() && self.frames == 0 {
                cursor.pass_plain_messages(surely_allowed);
            }

            if is_publisher && !repair_subscription(cursor.input()) {
                break;
            }
            let Some(header) = Header::parse(cursor.input()) else {
                break;
            };
            self.check_announced(header, config, cipher.is_some())?;
            let arrived = cursor.input().len() - header.len;
            if header.body_len > arrived {
                if is_publisher && self.frames == 0 && cipher.is_none() {
                    check_unfinished_subscription(header, cursor.input())?;
                }
                cursor.decoded.missing = header.body_len - arrived;
                break;
            }
            let start = cursor.read;
            cursor.skip(header.len + header.body_len);
            let (mut kind, mut body) = (header.kind, start + header.len..cursor.read);
            if let Some(cipher) = &mut cipher {
                kind = cipher.open(&mut cursor.buffer[body.clone()])?;
                body.start += Cipher::OVERHEAD;
                self.check(kind, body.len(), config)?;
            }

            if kind == Kind::Command {
                // As in libzmq, a command that is unknown, late or malformed is ignored.
                match Command::parse(&cursor.buffer[body.clone()]) {
                    Ok(Command::Subscription(subscription)) if is_publisher => {
                        if self.frames > 0 {
                            return Err(Error::SubscriptionInsideMessage);
                        }
                        body.start = body.end - subscription.prefix().len() - 1;
                        cursor.buffer[body.start] = subscription.marker();
                        cursor.keep_under_new_header(Kind::Last, body);
                        self.end_message(cursor);
                    }
                    Ok(command) => on_command(command, cursor.read == cursor.buffer.len()),
                    Err(_) => {}
                }
                continue;
            }
            self.frames += 1;
            self.size += body.len();
            match cipher {
                Some(_) => cursor.keep_under_new_header(kind, body),
                None => {
                    // Without reserved bits, the frame can be forwarded as it is.
                    cursor.buffer[start] &= frame::MORE | frame::LONG;
                    cursor.keep(start..body.end);
                }
            }
            if kind == Kind::Last {
                self.end_message(cursor);
            }
        }
        self.kept_bytes = cursor.write - cursor.decoded.whole;
        Ok(())
    }

    #[inline]
    fn end_message(&mut self, cursor: &mut Cursor<'_>) {
        (self.frames, self.size) = (0, 0);
        cursor.decoded.messages += 1;
        cursor.decoded.whole = cursor.write;
    }

    #[inline]
    fn check_announced(&self, header: Header, config: &Config, sealed: bool) -> Result<(), Error> {
        if !sealed {
            return self.check(header.kind, header.body_len, config);
        }
        // The kind is inside the box, so for now the size only has to suit one of them.
        let len = header.body_len.saturating_sub(Cipher::OVERHEAD);
        self.check(Kind::Command, len, config).or_else(|_| self.check(Kind::Last, len, config))
    }

    #[inline]
    fn check(&self, kind: Kind, len: usize, config: &Config) -> Result<(), Error> {
        let limits = &config.limits;
        match kind {
            Kind::Command if len > MAX_COMMAND => {
                Err(Error::CommandTooLarge { limit: MAX_COMMAND })
            }
            Kind::Command => Ok(()),
            _ if len > limits.message_size - self.size => {
                Err(Error::MessageTooLarge { limit: limits.message_size })
            }
            _ if self.frames >= limits.frames => Err(Error::TooManyFrames { limit: limits.frames }),
            _ => Ok(()),
        }
    }
}

/// What follows the message at the start of `input`, if it is whole and has no unusual flag.
#[inline(always)]
fn skip_plain_message(mut input: &[u8]) -> Option<&[u8]> {
    loop {
        let flags = *input.first().filter(|&&flags| flags <= frame::MORE | frame::LONG)?;
        (_, _, input) = frame::split(input)?;
        if flags & frame::MORE == 0 {
            return Some(input);
        }
    }
}

/// Refuses a subscription in message form whose prefix is too long, before the rest of it arrives.
fn check_unfinished_subscription(header: Header, frame: &[u8]) -> Result<(), Error> {
    let limit = Subscription::MAX_PREFIX;
    match Subscription::from_frame(&frame[header.len..]) {
        Some(Subscription::Subscribe(_))
            if header.kind != Kind::Command && header.body_len > limit + 1 =>
        {
            Err(Error::PrefixTooLong { limit })
        }
        _ => Ok(()),
    }
}

/// Sets the missing flag on a mislabelled command. Returns false if it is too early to tell.
fn repair_subscription(input: &mut [u8]) -> bool {
    if input.starts_with(&MISLABELLED_LONG_COMMAND) {
        input[0] |= frame::LONG;
    }
    !MISLABELLED_LONG_COMMAND.starts_with(input)
}
