use std::time::Duration;

use crate::{Heartbeat, SocketType, mechanism::Mechanism, pattern::RoutingId, wire::Metadata};

pub(super) const READING_REPORTS: &str = "X-Reading-Reports";

/// What a [`Connection`](crate::Connection) needs to know about its socket.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Config {
    /// Our socket type.
    pub socket_type: SocketType,
    /// Our security mechanism, and our role in it.
    pub mechanism: Mechanism,
    /// The id that a REQ, DEALER or ROUTER announces.
    pub routing_id: Option<RoutingId>,
    /// Properties to send besides `Socket-Type` and `Identity`.
    pub metadata: Metadata,
    /// Whether and how to send heartbeats. A peer's are answered either way, once they are read.
    pub heartbeat: Option<Heartbeat>,
    /// How long the greeting and the handshake may take together.
    pub handshake_timeout: Duration,
    /// Whether to announce that we take part in [reports](crate::Connection::report_reading) from a
    /// receiver that is behind.
    pub reading_reports: bool,
    /// How much a peer may send.
    pub limits: Limits,
}

impl Config {
    /// The defaults: NULL, no heartbeats, 10 s for the handshake.
    pub fn new(socket_type: SocketType) -> Self {
        Self {
            socket_type,
            mechanism: Mechanism::Null,
            routing_id: None,
            metadata: Metadata::default(),
            heartbeat: None,
            reading_reports: false,
            handshake_timeout: Duration::from_secs(10),
            limits: Limits::default(),
        }
    }

    /// The properties of our handshake, encoded.
    pub(crate) fn announcement(&self) -> Vec<u8> {
        let mut standard = Metadata::default();
        standard.push("Socket-Type", self.socket_type.name().as_bytes());
        if self.socket_type.announces_routing_id() {
            standard.push("Identity", self.routing_id.as_ref().map_or(&[], AsRef::as_ref));
        }
        if self.reading_reports {
            standard.push(READING_REPORTS, b"1");
        }
        [standard.as_bytes(), self.metadata.as_bytes()].concat()
    }
}

/// How much one peer may send. A size is refused as soon as it is announced.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// Bytes in all the frames of one message: 1 GiB.
    pub message_size: usize,
    /// Frames in one message: 65,536.
    pub frames: usize,
    /// Bytes before the handshake ends: 64 KiB.
    pub handshake_size: usize,
    /// Prefixes held at once: 1,000,000.
    pub subscriptions: usize,
    /// Bytes in all prefixes held at once: 64 MiB.
    pub subscription_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            message_size: 1 << 30,
            frames: 65_536,
            handshake_size: 64 << 10,
            subscriptions: 1_000_000,
            subscription_bytes: 64 << 20,
        }
    }
}
