use std::{sync::Arc, time::Instant};

use zmtp_core::{Config, Connection, Error, Event, Limits, Messages, PeerInfo};

/// All that a connection told its driver.
#[derive(Debug, Default, PartialEq)]
pub struct Outcome {
    pub peer: Option<PeerInfo>,
    pub messages: Vec<Vec<Vec<u8>>>,
    pub error: Option<Error>,
}

/// Drives a connection, and checks what must hold whatever its input.
pub struct Side {
    pub connection: Connection,
    pub outcome: Outcome,
    pub refuses: bool,
    /// Everything that it has transmitted.
    pub sent: Vec<u8>,
    limits: Limits,
    buffer: Vec<u8>,
    now: Instant,
}

impl Side {
    /// With the same `seed`, a recorded CURVE handshake can be played again.
    pub fn new(config: Config, seed: u8) -> Self {
        let now = Instant::now();
        Self {
            limits: config.limits,
            connection: Connection::new(Arc::new(config), now, |bytes| bytes.fill(seed)),
            outcome: Outcome::default(),
            refuses: false,
            sent: Vec::new(),
            buffer: Vec::new(),
            now,
        }
    }

    pub fn transmit(&mut self) -> Vec<u8> {
        let start = self.sent.len();
        self.connection.poll_transmit(&mut self.sent);
        self.sent[start..].to_vec()
    }

    pub fn read(&mut self, bytes: &[u8]) {
        self.buffer.extend_from_slice(bytes);
        let had_failed = self.outcome.error.is_some();
        let decoded = self.connection.handle_input(&mut self.buffer, self.now);
        let was_admitted = self.take_events();

        let mut messages = Messages::new(&self.buffer[..decoded.whole]);
        let mut encoded_len = 0;
        for _ in 0..decoded.messages {
            let message = messages.next().expect("as many messages as were counted");
            assert!(self.outcome.peer.is_some() && !had_failed);
            assert!(message.len() <= self.limits.frames);
            encoded_len += message.encoded().len();
            self.outcome.messages.push(message.iter().map(<[u8]>::to_vec).collect());
        }
        assert_eq!(encoded_len, decoded.whole);
        assert!(decoded.end <= self.buffer.len());
        // The frame of a command may be larger than a small limit on messages.
        assert!(decoded.missing <= self.limits.message_size.max(1 << 17) + 33);
        self.buffer.truncate(decoded.end);
        self.buffer.drain(..decoded.whole);
        if was_admitted {
            self.read(&[]);
        }
    }

    pub fn read_to_end(mut self, stream: &[u8], read_size: usize) -> Outcome {
        for bytes in stream.chunks(read_size) {
            self.read(bytes);
            self.transmit();
        }
        self.connection.handle_end();
        self.take_events();
        let outcome = std::mem::take(&mut self.outcome);
        self.run_out_the_clock();
        outcome
    }

    /// A silent peer is given up on after a few deadlines, each later than the last.
    fn run_out_the_clock(&mut self) {
        for _ in 0..4 {
            let Some(deadline) = self.connection.poll_timeout() else {
                return;
            };
            assert!(deadline > self.now);
            self.now = deadline;
            self.connection.handle_timeout(deadline);
        }
        panic!("the deadlines never end");
    }

    /// Returns whether a client was admitted.
    fn take_events(&mut self) -> bool {
        let mut was_admitted = false;
        while let Some(event) = self.connection.poll_event() {
            assert_eq!(self.outcome.error, None, "an event followed the failure");
            match event {
                Event::Authenticate(_) if self.refuses => self.connection.refuse(),
                Event::Authenticate(_) => {
                    self.connection.admit(self.now);
                    was_admitted = true;
                }
                Event::Ready(peer) => assert_eq!(self.outcome.peer.replace(peer), None),
                Event::Failed(error) => {
                    assert!(!error.to_string().contains(char::is_control));
                    self.outcome.error = Some(error);
                }
            }
        }
        was_admitted
    }
}
