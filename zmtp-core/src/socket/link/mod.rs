//! One connection: its protocol state, its queue, and what it needs next from the driver.
//!
//! Only this module and the outbox know how a connection's bytes are framed. The rest of the socket
//! sees whole messages.

mod input;
mod life;
mod output;
mod progress;
mod stage;

use std::sync::Arc;

use self::{
    input::Input,
    output::Output,
    progress::{Progress, Sign},
};
pub(super) use self::{
    input::Room,
    life::{Circumstances, Step},
    progress::check_interval,
    stage::Stage,
};
use super::{
    Medium, Origin, Peer, Reason, Settings, Transfer,
    inbox::{Arrived, Buffers, Intake},
    ledger::{Copies, Ledger},
    queue::{Outbox, Written},
};
use crate::{
    Connection, Error, Event, PeerInfo, Time,
    pattern::{RoutingId, Subscription},
};

pub(super) struct Link {
    connection: Connection<Time>,
    peer: Arc<Peer>,
    origin: Origin,
    stage: Stage,
    input: Input,
    intake: Intake,
    output: Output,
    outbox: Outbox,
    progress: Progress,
    alarm: life::Alarm,
}

impl Link {
    pub(super) fn new(
        connection: Connection<Time>,
        peer: Peer,
        origin: Origin,
        medium: Medium,
    ) -> Self {
        Self {
            connection,
            peer: Arc::new(peer),
            origin,
            stage: Stage::Handshake,
            input: Input::default(),
            intake: Intake::default(),
            output: Output::new(medium),
            outbox: Outbox::default(),
            progress: Progress::default(),
            alarm: life::Alarm::default(),
        }
    }

    pub(super) fn peer(&self) -> &Arc<Peer> {
        &self.peer
    }

    pub(super) fn origin(&self) -> Origin {
        self.origin
    }

    pub(super) fn stage(&self) -> &Stage {
        &self.stage
    }

    #[inline]
    pub(super) fn is_open(&self) -> bool {
        matches!(self.stage, Stage::Open)
    }

    #[inline]
    pub(super) fn outbox(&self) -> &Outbox {
        &self.outbox
    }

    #[inline]
    pub(super) fn outbox_mut(&mut self) -> &mut Outbox {
        &mut self.outbox
    }

    #[inline]
    pub(super) fn is_blocked(&self) -> bool {
        self.output.is_blocked()
    }

    /// Whether it has messages that the peer has not answered, queued or written.
    pub(super) fn has_sent_messages(&self) -> bool {
        self.output.has_unanswered_messages() || self.outbox.has_messages()
    }

    /// Whether both sides take part in READING reports, as only our own sockets do.
    pub(super) fn reports_reading(&self) -> bool {
        self.output.gets_reports()
    }

    pub(super) fn is_exposed(&self) -> bool {
        self.output.is_exposed()
    }

    pub(super) fn unconfirmed_bytes(&self, reason: &Reason) -> usize {
        self.output.unconfirmed_bytes(reason)
    }

    pub(super) fn confirm_written(&mut self) {
        self.output.confirm();
    }

    pub(super) fn poll_event(&mut self) -> Option<Event> {
        self.connection.poll_event()
    }

    /// Answers the client's credentials, and decodes again what had to wait for that.
    pub(super) fn judge(
        &mut self,
        user_id: Option<String>,
        buffers: &Buffers,
        now: Time,
    ) -> Option<Arrived> {
        match user_id {
            Some(user_id) => {
                Arc::make_mut(&mut self.peer).set_user_id(user_id);
                self.connection.admit(now);
            }
            None => self.connection.refuse(),
        }
        let decode = |bytes: &mut [u8]| self.connection.handle_input(bytes, now);
        self.intake.read(buffers, |_| Transfer::Moved(0), decode).1
    }

    pub(super) fn open(
        &mut self,
        info: PeerInfo,
        routing_id: Option<RoutingId>,
        settings: &Settings,
    ) {
        if settings.connection.reading_reports && info.wants_reading_reports() {
            self.output.expect_reports();
        }
        if let Some(welcome) = &settings.welcome {
            self.connection.send_welcome(welcome.as_ref());
        }
        Arc::make_mut(&mut self.peer).identify(info, routing_id);
        self.stage = Stage::Open;
    }

    pub(super) fn send_subscription(&mut self, change: Subscription<'_>) {
        self.connection.send_subscription(change);
        self.alarm.expect_event();
    }

    pub(super) fn on_readable(&mut self) {
        self.input.on_readable();
    }

    pub(super) fn on_resume(&mut self) {
        self.input.on_resume();
    }

    pub(super) fn on_hangup(&mut self) {
        self.input.on_hangup();
        self.connection.set_reading_paused(false);
    }

    pub(super) fn on_writable(&mut self) {
        self.output.unblock();
    }

    pub(super) fn on_write_error(&mut self, reason: Reason) {
        self.output.fail(reason);
        // In a handshake, what the peer sent before it hung up explains more than the error does.
        self.on_hangup();
    }

    /// Returns whether it had paused.
    pub(super) fn unpause(&mut self) -> bool {
        self.connection.set_reading_paused(false);
        self.input.unpause()
    }

    pub(super) fn look_for_input(&mut self) {
        self.input.look();
    }

    pub(super) fn drain_input(&mut self) {
        self.connection.set_reading_paused(false);
        self.input.drain();
    }

    pub(super) fn is_draining(&self) -> bool {
        self.input.is_draining()
    }

    pub(super) fn read(
        &mut self,
        buffers: &Buffers,
        now: Time,
        fill: impl FnOnce(&mut [u8]) -> Transfer,
    ) -> (Transfer, Option<Arrived>) {
        if !self.input.is_due() && !self.input.is_draining() {
            return (Transfer::WouldBlock, None);
        }
        let decode = |bytes: &mut [u8]| self.connection.handle_input(bytes, now);
        let (transfer, arrived) = self.intake.read(buffers, fill, decode);
        self.input.on_read(&transfer);
        if let Transfer::Moved(1..) | Transfer::Drained(1..) = transfer {
            let is_delivering = arrived.is_some() || self.intake.is_inside_message();
            self.progress.note_input();
            if self.connection.take_reading_report() || is_delivering && self.alarm.awaits_input() {
                self.progress.note(Sign::Word);
            }
        }
        (transfer, arrived)
    }

    /// What is wrong with the peer's stream having ended here, if anything is.
    pub(super) fn explain_end(&mut self) -> Option<Error> {
        self.connection.handle_end();
        match self.connection.poll_event() {
            Some(Event::Failed(error)) => Some(error),
            _ => None,
        }
    }

    /// Writes until the outbox is empty or the stream takes no more.
    pub(super) fn write(
        &mut self,
        ledger: &mut Ledger,
        now: Time,
        mut write: impl FnMut(&[u8]) -> Transfer,
    ) {
        while let Some(bytes) = self.next_output() {
            match write(bytes) {
                Transfer::Moved(len) | Transfer::Drained(len) => {
                    let written = self.outbox.advance(len, ledger);
                    self.wrote(len, written);
                }
                refusal => self.on_refused_write(refusal, now),
            }
        }
    }

    /// Writes up to `left` bytes of a message from the caller's memory, and returns how many. It
    /// writes none if anything is ahead of the message. With the first, `accept` is called.
    pub(super) fn write_direct(
        &mut self,
        left: usize,
        accept: impl FnOnce() -> Copies,
        now: Time,
        mut write: impl FnMut() -> Transfer,
    ) -> usize {
        let is_next = self.outbox.is_direct() || self.is_open() && self.outbox.is_empty();
        let mut written = 0;
        while is_next && !self.connection.is_encrypted() && self.output.is_ready() && written < left
        {
            match write() {
                Transfer::Moved(len) | Transfer::Drained(len) => written += len,
                refusal => self.on_refused_write(refusal, now),
            }
        }
        if written > 0 {
            self.wrote(written, Written::Messages);
            if !self.outbox.is_direct() {
                self.outbox.start_direct(accept());
            }
        }
        written
    }

    fn next_output(&mut self) -> Option<&[u8]> {
        let may_start_more = match &self.stage {
            Stage::Handshake | Stage::Open | Stage::Closing => true,
            // Our last handshake command, an ERROR or a READY, tells the peer what is wrong.
            Stage::Ending(Reason::Protocol(_)) => self.peer.metadata().is_none(),
            Stage::Finishing(_) | Stage::Ending(_) => false,
        };
        let connection = may_start_more.then_some(&mut self.connection);
        self.output.is_ready().then(|| self.outbox.next_bytes(connection)).flatten()
    }

    fn wrote(&mut self, len: usize, written: Written) {
        self.output.wrote(len, written);
        if let Written::Messages = written {
            self.progress.note(Sign::Bytes);
        }
    }

    fn on_refused_write(&mut self, refusal: Transfer, now: Time) {
        match refusal {
            Transfer::Failed(reason) => self.on_write_error(reason),
            _ => {
                self.output.block();
                self.progress.watch(now);
            }
        }
    }
}
