//! Counts the messages in one direction of an unencrypted stream, without the code under test.

const GREETING: usize = 64;
const MORE: u8 = 1;
const LONG: u8 = 2;
const COMMAND: u8 = 4;

pub(crate) struct Tap {
    position: usize,
    header: Vec<u8>,
    /// What is left of the greeting or a frame's body, and that frame's flags.
    skipping: (usize, u8),
    messages: u64,
    end_of_messages: usize,
}

impl Default for Tap {
    fn default() -> Self {
        Self {
            position: 0,
            header: Vec::new(),
            skipping: (GREETING, COMMAND),
            messages: 0,
            end_of_messages: 0,
        }
    }
}

impl Tap {
    pub(crate) fn messages(&self) -> u64 {
        self.messages
    }

    /// The position after the last whole message.
    pub(crate) fn end_of_messages(&self) -> usize {
        self.end_of_messages
    }

    pub(crate) fn position(&self) -> usize {
        self.position
    }

    pub(crate) fn feed(&mut self, mut bytes: &[u8]) {
        while let Some(&next) = bytes.first() {
            let len = self.skipping.0.clamp(1, bytes.len());
            (bytes, self.position) = (&bytes[len..], self.position + len);
            if self.skipping.0 > 0 {
                self.skipping.0 -= len;
            } else {
                self.header.push(next);
                if self.header.len() < if self.header[0] & LONG == 0 { 2 } else { 9 } {
                    continue;
                }
                let size =
                    self.header[1..].iter().fold(0, |size, &byte| size << 8 | usize::from(byte));
                self.skipping = (size, self.header[0]);
                self.header.clear();
            }
            if self.skipping.0 == 0 && self.skipping.1 & (MORE | COMMAND) == 0 {
                (self.messages, self.end_of_messages) = (self.messages + 1, self.position);
            }
        }
    }
}
