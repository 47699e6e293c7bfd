//! The calls of an application, made as `zmtp-mio` makes them.

use std::{mem, sync::Arc};

use bytes::Bytes;
use zmtp_core::{
    Message, MessageRef, Time,
    socket::{Batch, Contention, Direct, Encoded, Peer, PeerId, Socket, Target, Turn},
};

use super::Host;
use crate::network::Network;

/// How a message gets to the kernel.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Writing {
    Queued,
    /// From the caller's memory, and what the kernel does not take at once is copied.
    Direct,
    /// The same, but the caller waits for the kernel until its next call.
    Patient,
}

#[derive(Debug)]
pub struct Received {
    pub message: Message,
    /// `None` at a foreign socket.
    pub from: Option<(PeerId, Arc<Peer>)>,
}

#[derive(Default)]
pub(super) struct Application {
    loan: Option<Loan>,
    /// A message that is being written from its memory, and the rest of that.
    direct: Option<(Direct, Bytes)>,
    has_received: bool,
    sent: u64,
    received: u64,
}

struct Loan {
    batch: Batch,
    turn: Turn,
    taken: usize,
}

impl Application {
    pub(super) fn unread(&self) -> usize {
        self.loan.as_ref().map_or(0, |loan| loan.batch.len())
    }

    /// The messages sent and received.
    pub(super) fn totals(&self) -> (u64, u64) {
        (self.sent, self.received)
    }

    pub(super) fn report_receptions(&mut self, socket: &mut Socket) {
        if mem::take(&mut self.has_received) {
            socket.note_reception();
        }
    }
}

impl Host {
    /// Sends encoded messages, whether or not there is room.
    pub(crate) fn send(
        &mut self,
        target: Target,
        messages: (Bytes, usize),
        how: Writing,
        network: &mut Network,
        now: Time,
    ) {
        self.stop_waiting(network, now);
        let (bytes, count) = messages;
        self.application.sent += count as u64;
        let first = MessageRef::split(&bytes).expect("a whole message").0.first();
        let is_direct = how != Writing::Queued && count == 1;
        match is_direct.then(|| self.socket.start_direct(target, first, bytes.len())).flatten() {
            None => self.socket.send(target, Encoded::new(bytes, count), now),
            Some(direct) => {
                self.application.direct = Some((direct, bytes));
                if !self.write_direct(network, now) || how == Writing::Direct {
                    self.stop_waiting(network, now);
                }
            }
        }
        self.carry_out(network, now);
    }

    /// Ends a patient send, as any other call of the same thread must.
    pub(crate) fn stop_waiting(&mut self, network: &mut Network, now: Time) {
        self.write_direct(network, now);
        if let Some((direct, rest)) = self.application.direct.take() {
            self.socket.finish_direct(direct, rest, now);
        }
        self.carry_out(network, now);
    }

    pub(crate) fn recv(&mut self, network: &mut Network, now: Time) -> Option<Received> {
        let may_go_on = |loan: &Loan| match self.socket.contention() {
            _ if loan.batch.is_empty() => false,
            Contention::None => true,
            Contention::Others => loan.taken < loan.turn.length,
            Contention::Revoked => false,
        };
        if !self.application.loan.as_ref().is_some_and(may_go_on) {
            self.put_back(now);
            let next = self.socket.next_batch(now);
            self.application.loan = next.map(|(batch, turn)| Loan { batch, turn, taken: 0 });
            self.carry_out(network, now);
        }
        let Loan { batch, taken, .. } = self.application.loan.as_mut()?;
        *taken += 1;
        (self.application.received, self.application.has_received) =
            (self.application.received + 1, true);
        Some(Received {
            message: batch.take_owned(),
            from: Some((batch.sender(), batch.peer().clone())),
        })
    }

    pub(crate) fn has_messages(&self) -> bool {
        self.application.unread() > 0 || self.socket.has_messages()
    }

    pub(crate) fn put_back(&mut self, now: Time) {
        if let Some(loan) = self.application.loan.take() {
            self.socket.put_back(loan.batch, now);
        }
    }

    /// Whether the socket says that the process could exit. That is checked.
    pub(crate) fn flush(&mut self, network: &mut Network, now: Time) -> bool {
        self.stop_waiting(network, now);
        self.socket.flush();
        self.carry_out(network, now);
        let is_flushed = self.socket.is_flushed();
        if is_flushed {
            self.audit.check_flushed(&self.socket, network);
        }
        is_flushed
    }

    fn write_direct(&mut self, network: &mut Network, now: Time) -> bool {
        let Some((direct, rest)) = &mut self.application.direct else {
            return false;
        };
        let id = direct.peer();
        self.socket.write_direct(direct, now, || {
            let written = network.write(self.streams[&id], rest);
            written.inspect(|&len| self.audit.wrote(id, &rest.split_to(len))).into()
        })
    }
}
