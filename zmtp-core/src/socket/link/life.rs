//! What a connection does next, and when: its way through the stages, and its time limits.

use std::{mem, time::Duration};

use super::{
    Link, Room, Stage,
    progress::{Sign, TIMEOUTS_ON_TRUST, check_interval},
};
use crate::{
    Error, Time, Timestamp,
    mechanism::Credentials,
    socket::{
        Reason, Settings,
        ledger::{Fate, Ledger},
        queue::Queue,
    },
};

/// How long a closing socket waits for a peer's end when it has sent it no message.
const RECEIVER_GRACE: Duration = Duration::from_secs(1);

/// What a connection needs to know about its socket.
#[derive(Clone, Copy)]
pub(in crate::socket) struct Circumstances<'a> {
    pub(in crate::socket) settings: &'a Settings,
    pub(in crate::socket) is_socket_open: bool,
    /// Whether a caller is waiting to hear that everything has been taken.
    pub(in crate::socket) is_flushing: bool,
    /// Changes whenever the application takes messages; `None` if it takes none of this peer's.
    pub(in crate::socket) receptions: Option<u64>,
}

/// What a connection needs next.
pub(in crate::socket) enum Step {
    Read,
    Resume,
    Write,
    Measure,
    ShutDown,
    Authenticate(Credentials),
    /// Its protocol state may have an event.
    Attend,
    /// It cannot go on, but what has arrived is still to be read.
    Break(Reason),
    Remove(Reason),
}

/// Why a connection wants to be looked at again.
#[derive(Default)]
pub(super) struct Alarm {
    has_rung: bool,
    expects_event: bool,
    credentials: Option<Box<Credentials>>,
    /// Whether the peer's last messages are wanted, so that their arrival is progress.
    awaits_input: bool,
    /// While reading is paused: when to look whether the application is still taking messages, and
    /// what [`Circumstances::receptions`] was at the last look.
    next_report: Option<(Time, Option<u64>)>,
}

impl Alarm {
    pub(super) fn expect_event(&mut self) {
        self.expects_event = true;
    }

    pub(super) fn awaits_input(&self) -> bool {
        self.awaits_input
    }
}

impl Link {
    pub(in crate::socket) fn has_stalled(&self, limit: Duration) -> bool {
        self.progress.has_stalled(limit)
    }

    /// Whether the peer has ended, and has yet to take the last that we wrote.
    pub(in crate::socket) fn is_lingering(&self) -> bool {
        matches!(self.stage, Stage::Finishing(_))
            && !(self.outbox.is_empty() && self.output.is_taken())
    }

    pub(in crate::socket) fn ask_verdict(&mut self, credentials: Credentials) {
        self.alarm.credentials = Some(credentials.into());
    }

    pub(in crate::socket) fn start_closing(&mut self, now: Time) {
        self.stage = Stage::Closing;
        self.progress.restart(now);
    }

    /// Acts on the end of the peer's stream. Returns the messages that will not be written here.
    pub(in crate::socket) fn start_finishing(
        &mut self,
        reason: Reason,
        ledger: &mut Ledger,
        now: Time,
    ) -> Queue {
        self.stage = Stage::Finishing(reason);
        self.progress.restart(now);
        self.outbox.take_unstarted(ledger)
    }

    /// Returns the messages of which nothing was written, and the number that were cut short. Those
    /// are not sent again, since one of them may be what made the peer hang up.
    pub(in crate::socket) fn start_ending(
        &mut self,
        reason: Reason,
        ledger: &mut Ledger,
    ) -> (Queue, u64) {
        (self.stage, self.alarm.credentials) = (Stage::Ending(reason), None);
        self.input.stop_unless_draining();
        self.progress.check_now();
        let unstarted = self.outbox.take_unstarted(ledger);
        (unstarted, ledger.settle(self.outbox.take_head(), Fate::Dropped))
    }

    /// Replaces the bare fact that the peer has gone by what reading its stream has shown.
    pub(in crate::socket) fn refine_reason(&mut self, better: Reason) {
        if let Stage::Ending(reason @ Reason::ClosedByPeer) = &mut self.stage {
            *reason = better;
        }
    }

    pub(in crate::socket) fn measure_now(&mut self) {
        self.progress.check_now();
    }

    /// Returns whether there has been progress since the last measurement.
    pub(in crate::socket) fn on_send_queue(&mut self, bytes: usize, now: Time) -> bool {
        self.output.measured(bytes);
        if self.input.is_paused() {
            self.progress.note(Sign::Life);
        }
        let has_progressed = self.progress.check(bytes, now);
        if matches!(self.stage, Stage::Handshake | Stage::Open) && !self.is_blocked() {
            self.progress.relax();
        }
        has_progressed
    }

    pub(in crate::socket) fn on_timer(&mut self, now: Time) {
        self.alarm.has_rung = true;
        if self.protocol_deadline().is_some_and(|at| at <= now) {
            // If it is this process that was frozen, the peer's answer is waiting to be read.
            self.input.look();
        }
    }

    /// `room` is asked only if there is something to read.
    pub(in crate::socket) fn next_step(
        &mut self,
        room: impl FnOnce() -> Room,
        around: Circumstances<'_>,
        now: Time,
    ) -> Option<Step> {
        self.alarm.awaits_input = matches!(self.stage, Stage::Closing) && around.is_socket_open;
        if let Some(reason) = self.output.fault()
            && !matches!(self.stage, Stage::Handshake | Stage::Ending(_))
        {
            return Some(Step::Break(reason.clone()));
        }
        if self.input.is_due() {
            self.check_room(room(), around, now);
        }
        if self.input.is_due() || self.input.is_draining() {
            return Some(Step::Read);
        }
        if mem::take(&mut self.alarm.has_rung) {
            self.act_on_deadlines(around, now);
        }
        if mem::take(&mut self.alarm.expects_event) {
            return Some(Step::Attend);
        }
        if let Some(credentials) = self.alarm.credentials.take() {
            return Some(Step::Authenticate(*credentials));
        }
        if around.is_flushing
            && self.is_open()
            && self.is_exposed()
            && self.output.take_need_to_probe()
        {
            self.connection.probe();
        }
        if self.next_output().is_some() {
            return Some(Step::Write);
        }
        self.adjust_watch(around, now);
        if self.needs_measuring(now) {
            return Some(Step::Measure);
        }
        self.next_closing_step(around).or_else(|| self.input.take_yield().then_some(Step::Resume))
    }

    /// When to call [`on_timer`](Self::on_timer).
    pub(in crate::socket) fn deadline(&self, around: Circumstances<'_>) -> Option<Time> {
        let report = self.alarm.next_report.map(|(at, _)| at);
        let check = self.progress.next_check(self.patience(around));
        [self.protocol_deadline(), check, report].into_iter().flatten().min()
    }

    fn protocol_deadline(&self) -> Option<Time> {
        self.connection
            .poll_timeout()
            .filter(|_| matches!(self.stage, Stage::Handshake | Stage::Open))
    }

    /// The shortest of the time limits that now apply to it.
    fn patience(&self, around: Circumstances<'_>) -> Duration {
        let Settings { stall_timeout, linger, .. } = *around.settings;
        if around.is_socket_open && !matches!(self.stage, Stage::Closing) {
            return stall_timeout;
        }
        stall_timeout.min(linger).min(self.connection.longest_silence().unwrap_or(Duration::MAX))
    }

    fn check_room(&mut self, room: Room, around: Circumstances<'_>, now: Time) {
        let is_new = matches!(self.stage, Stage::Handshake);
        self.input.check_room(if is_new && room == Room::ForTheEnd { Room::None } else { room });
        if !self.input.is_paused() {
            return;
        }
        self.connection.set_reading_paused(true);
        if self.output.gets_reports() && self.alarm.next_report.is_none() {
            self.schedule_report(around, now);
        }
    }

    fn schedule_report(&mut self, around: Circumstances<'_>, now: Time) {
        let at = now.after(check_interval(around.settings.stall_timeout));
        self.alarm.next_report = at.map(|at| (at, around.receptions));
    }

    fn act_on_deadlines(&mut self, around: Circumstances<'_>, now: Time) {
        if self.protocol_deadline().is_some() {
            self.connection.handle_timeout(now);
            self.alarm.expect_event();
        }
        if self.progress.next_check(self.patience(around)).is_some_and(|at| at <= now) {
            self.progress.check_now();
            if self.alarm.awaits_input && self.input.is_paused() && self.outbox.is_empty() {
                // It is our application that holds up the peer's last messages.
                self.progress.restart(now);
            }
        }
        // Once the sender has ended, a write could only bring a reset.
        if let Some((_, before)) = self.alarm.next_report.take_if(|(at, _)| *at <= now)
            && self.is_open()
            && self.input.is_paused()
            && !self.input.is_end_near()
        {
            self.schedule_report(around, now);
            if around.receptions.is_some() && around.receptions != before {
                self.connection.report_reading();
            }
        }
    }

    fn adjust_watch(&mut self, around: Circumstances<'_>, now: Time) {
        let is_awaited = !self.outbox.has_messages()
            && match self.stage {
                Stage::Finishing(_) => !self.output.is_taken(),
                _ => around.is_flushing && self.is_exposed(),
            };
        self.progress.await_acknowledgement(is_awaited, now);
    }

    /// Does the check itself where the answer is known.
    fn needs_measuring(&mut self, now: Time) -> bool {
        if self.progress.is_check_due() && !self.output.has_written_messages() && !self.is_blocked()
        {
            self.on_send_queue(0, now);
        }
        self.progress.is_check_due()
    }

    fn next_closing_step(&mut self, around: Circumstances<'_>) -> Option<Step> {
        match &self.stage {
            Stage::Handshake | Stage::Open => return None,
            Stage::Ending(reason) => return Some(Step::Remove(reason.clone())),
            Stage::Finishing(reason) if !self.is_lingering() => {
                return Some(Step::Remove(reason.clone()));
            }
            Stage::Closing | Stage::Finishing(_) => {}
        }
        if self.outbox.is_empty() && self.output.is_ready() {
            self.output.shut_down();
            return Some(Step::ShutDown);
        }
        self.reason_to_give_up(around).map(Step::Break)
    }

    fn reason_to_give_up(&self, around: Circumstances<'_>) -> Option<Reason> {
        let Settings { stall_timeout, linger, .. } = *around.settings;
        let (patience, reason) = match (&self.stage, around.is_socket_open) {
            // Having shut down its writing half, the peer can no longer say that it is reading.
            (Stage::Finishing(Reason::ClosedByPeer), true) => {
                (stall_timeout.saturating_mul(TIMEOUTS_ON_TRUST), Reason::LingerExpired)
            }
            (_, false) if !self.has_sent_messages() => {
                (linger.min(RECEIVER_GRACE), Reason::ClosedByUs)
            }
            _ => (linger, Reason::LingerExpired),
        };
        // A closing connection can send no PING, so it keeps the heartbeat's limit by itself.
        let silence =
            self.connection.longest_silence().filter(|_| matches!(self.stage, Stage::Closing));
        if self.progress.has_stalled(patience.max(Duration::from_nanos(1))) {
            return Some(reason);
        }
        silence.filter(|&limit| self.progress.has_been_silent(limit))?;
        Some(Error::HeartbeatTimeout.into())
    }
}
