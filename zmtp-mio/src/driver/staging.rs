//! Keeps a sender that appends without the lock in step with the socket.

use std::{mem, sync::Arc, time::Instant};

use zmtp_core::socket::Socket;

use super::clock::Clock;
use crate::batching::{Batcher, Gate};

pub(crate) struct Staging {
    batcher: Batcher,
    gate: Arc<Gate>,
    is_flush_requested: bool,
    /// [`Socket::route_changes`] at the last look.
    route_changes: u64,
}

impl Staging {
    pub(super) fn new(batcher: Batcher, gate: Arc<Gate>) -> Self {
        Self { batcher, gate, is_flush_requested: false, route_changes: 0 }
    }

    #[inline]
    pub(crate) fn batcher(&mut self) -> &mut Batcher {
        &mut self.batcher
    }

    pub(crate) fn start_streaming(&mut self, now: Instant) {
        self.batcher.start_streaming(now);
        self.gate.open();
    }

    /// The stage must be committed afterwards.
    pub(super) fn stop_streaming(&mut self) {
        // If the gate may still look open to the sender, the timer has to go on.
        if self.batcher.is_streaming() && self.gate.shut() {
            self.batcher.stop_streaming();
        }
    }

    #[inline]
    pub(super) fn commit(&mut self, socket: &mut Socket, clock: &mut Clock) {
        if let Some(messages) = self.batcher.take() {
            socket.send_corked(self.batcher.target(), messages, clock.now());
        }
    }

    /// Whether what the sender knows of its peers has gone out of date since the last call.
    #[inline]
    pub(super) fn is_misled(&mut self, socket: &Socket) -> bool {
        mem::replace(&mut self.route_changes, socket.route_changes()) != socket.route_changes()
    }

    /// Returns whether no request was outstanding.
    pub(super) fn request_flush(&mut self) -> bool {
        !mem::replace(&mut self.is_flush_requested, true)
    }

    pub(super) fn begin_requested_flush(&mut self) {
        self.is_flush_requested = false;
    }
}
