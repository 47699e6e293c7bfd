//! Whether a connection can be written to, and what it has written that may not have arrived.

use crate::{
    Error,
    socket::{Medium, Reason, queue::Written},
};

pub(super) struct Output {
    medium: Medium,
    /// Whether both sides take part in READING reports, so that the peer may write at any time.
    gets_reports: bool,
    has_shut_down: bool,
    state: State,
    /// `None` until a message is written.
    in_flight: Option<InFlight>,
}

enum State {
    Ready,
    Blocked,
    ShutDown,
    Broken(Reason),
}

#[derive(Default)]
struct InFlight {
    message_bytes: usize,
    /// The protocol's own bytes since the last message.
    control_bytes: usize,
    /// A lower bound on the bytes that the peer has not taken, if measured since the last message.
    untaken: Option<usize>,
    is_answered: bool,
    is_probed: bool,
}

impl Output {
    pub(super) fn new(medium: Medium) -> Self {
        Self {
            medium,
            gets_reports: false,
            has_shut_down: false,
            state: State::Ready,
            in_flight: None,
        }
    }

    #[inline]
    pub(super) fn is_ready(&self) -> bool {
        matches!(self.state, State::Ready)
    }

    #[inline]
    pub(super) fn is_blocked(&self) -> bool {
        matches!(self.state, State::Blocked)
    }

    pub(super) fn fault(&self) -> Option<&Reason> {
        match &self.state {
            State::Broken(reason) => Some(reason),
            _ => None,
        }
    }

    pub(super) fn block(&mut self) {
        self.state = State::Blocked;
    }

    pub(super) fn unblock(&mut self) {
        if self.is_blocked() {
            self.state = State::Ready;
        }
    }

    pub(super) fn shut_down(&mut self) {
        (self.state, self.has_shut_down) = (State::ShutDown, true);
    }

    pub(super) fn fail(&mut self, reason: Reason) {
        self.state = State::Broken(reason);
    }

    pub(super) fn wrote(&mut self, len: usize, written: Written) {
        match (written, &mut self.in_flight) {
            (Written::Messages, in_flight) => {
                let message_bytes = in_flight.as_ref().map_or(0, |so_far| so_far.message_bytes);
                let message_bytes = message_bytes.saturating_add(len);
                *in_flight = Some(InFlight { message_bytes, ..InFlight::default() });
            }
            (Written::Control, Some(in_flight)) => in_flight.control_bytes += len,
            (Written::Control, None) => {}
        }
    }

    pub(super) fn has_written_messages(&self) -> bool {
        self.in_flight.is_some()
    }

    pub(super) fn has_unanswered_messages(&self) -> bool {
        self.in_flight.as_ref().is_some_and(|in_flight| !in_flight.is_answered)
    }

    /// Notes that the peer has answered the last message. Only TCP can then still show that it has
    /// not had it, as when the answer was meant for a former holder of our routing id.
    pub(super) fn confirm(&mut self) {
        self.in_flight.take_if(|_| self.medium != Medium::Tcp);
        self.in_flight.iter_mut().for_each(|in_flight| in_flight.is_answered = true);
    }

    pub(super) fn gets_reports(&self) -> bool {
        self.gets_reports
    }

    pub(super) fn expect_reports(&mut self) {
        self.gets_reports = true;
    }

    /// Whether messages would be lost if our process exited now. The peer's next report would reset
    /// the connection, and with it what our kernel still holds.
    pub(super) fn is_exposed(&self) -> bool {
        self.gets_reports && self.medium == Medium::Tcp && !self.is_taken()
    }

    /// Whether the peer's system is known to have taken every message.
    pub(super) fn is_taken(&self) -> bool {
        self.in_flight.as_ref().is_none_or(|in_flight| in_flight.untaken == Some(0))
    }

    /// Whether a measurement has found messages untaken, for the first time since the last one.
    pub(super) fn take_need_to_probe(&mut self) -> bool {
        let is_due =
            |in_flight: &&mut InFlight| in_flight.untaken > Some(0) && !in_flight.is_probed;
        self.in_flight.as_mut().filter(is_due).map(|in_flight| in_flight.is_probed = true).is_some()
    }

    pub(super) fn measured(&mut self, send_queue: usize) {
        let Some(in_flight) = self.in_flight.as_mut().filter(|so_far| so_far.untaken != Some(0))
        else {
            return;
        };
        let has_fin = self.medium == Medium::Tcp && self.has_shut_down;
        let untaken = match self.medium {
            Medium::Unix => send_queue.min(1),
            _ => send_queue.saturating_sub(in_flight.control_bytes + usize::from(has_fin)),
        };
        in_flight.untaken = Some(untaken.min(in_flight.message_bytes));
    }

    /// At least this many bytes of messages may be lost if the connection ends for `reason`.
    pub(super) fn unconfirmed_bytes(&self, reason: &Reason) -> usize {
        // A reset means that the peer left with input unread, but no longer how much. A peer that
        // has not closed may have some too, and loses it if it sends anything after we have.
        let is_in_doubt = matches!(
            reason,
            Reason::Io(_) | Reason::LingerExpired | Reason::Protocol(Error::HeartbeatTimeout)
        ) && self.has_unanswered_messages();
        let at_least =
            |in_flight: &InFlight| in_flight.untaken.unwrap_or(1).max(is_in_doubt.into());
        self.in_flight.as_ref().map_or(0, at_least)
    }
}
