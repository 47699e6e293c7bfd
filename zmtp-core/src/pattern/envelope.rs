use crate::{
    Frames, MessageRef,
    wire::frame::{self, Kind},
};

/// The frames in front of a request or a reply, through the first empty one. A reply carries the
/// envelope of its request.
#[derive(Debug, Clone, Copy)]
pub struct Envelope<'a>(&'a [u8]);

impl<'a> Envelope<'a> {
    /// Splits a message into its envelope and its body. Returns `None` if there is no empty frame,
    /// or nothing after it.
    #[inline]
    pub fn split(message: MessageRef<'a>) -> Option<(Self, MessageRef<'a>)> {
        let encoded = message.encoded();
        let mut rest = encoded;
        loop {
            let (_, frame, after) = frame::split(rest)?;
            rest = after;
            if frame.is_empty() {
                let (body, _) = MessageRef::split(rest)?;
                return Some((Self(&encoded[..encoded.len() - rest.len()]), body));
            }
        }
    }

    /// Its frames, the empty one included.
    pub fn frames(self) -> Frames<'a> {
        Frames::new(self.0)
    }

    /// Its frames in their wire encoding, each marked as having more to come.
    pub fn encoded(self) -> &'a [u8] {
        self.0
    }
}

/// Makes the envelopes of a REQ socket's requests, and recognises their replies.
///
/// The envelope is one empty frame, which is all that many servers understand. Once
/// [`number`](Self::number) is called, a request number goes in front of it.
#[derive(Debug, Clone, Default)]
pub struct Requests {
    last_number: u32,
    numbers_all: bool,
    envelope: Vec<u8>,
}

impl Requests {
    /// Any numbering will start after `number`. With a random one, a client that restarts does not
    /// repeat the numbers of its former self.
    pub fn counting_from(number: u32) -> Self {
        Self { last_number: number, ..Self::default() }
    }

    /// Numbers all later requests, so that the reply to an earlier one cannot pass for theirs.
    pub fn number(&mut self) {
        self.numbers_all = true;
    }

    /// Moves on to a new request, and returns its envelope.
    pub fn start_next(&mut self) -> Envelope<'_> {
        if self.numbers_all {
            return self.start_numbered();
        }
        self.envelope.clear();
        self.finish_envelope()
    }

    /// Like [`start_next`](Self::start_next), but numbers this request in any case.
    pub fn start_numbered(&mut self) -> Envelope<'_> {
        self.envelope.clear();
        self.last_number = self.last_number.wrapping_add(1);
        frame::put(&mut self.envelope, Kind::More, &self.last_number.to_be_bytes());
        self.finish_envelope()
    }

    /// Whether `message` has the envelope of the current request.
    pub fn is_reply(&self, message: MessageRef<'_>) -> bool {
        Envelope::split(message)
            .is_some_and(|(got, _)| got.frames().eq(Frames::new(&self.envelope)))
    }

    fn finish_envelope(&mut self) -> Envelope<'_> {
        frame::put(&mut self.envelope, Kind::More, &[]);
        Envelope(&self.envelope)
    }
}
