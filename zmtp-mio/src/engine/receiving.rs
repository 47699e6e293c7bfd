//! From a link's stream to the inbox, and from the inbox through the socket type's filter.

use std::{
    io,
    sync::atomic::{AtomicUsize, Ordering},
    time::Instant,
};

use zmtp_core::{PeerInfo, SocketType, pattern::Envelope};

use super::{
    Batch, LinkId, State,
    intake::Arrived,
    link::{Reading, Status, check_interval},
};
use crate::{ProtocolError, Reason};

/// No kernel holds more reads than this for one connection, so a peer that goes on is not followed.
const MAX_BUFFERED_READS: usize = 512;

/// Changes whenever the application takes messages. It has a cache line to itself, because the
/// receiving thread writes it for each.
#[derive(Default)]
#[repr(align(64))]
pub(crate) struct Taken(AtomicUsize);

impl Taken {
    /// Only one thread receives at a time, so this need not be one atomic step.
    #[inline(always)]
    pub(crate) fn note_some(&self) {
        self.0.store(self.get().wrapping_add(1), Ordering::Relaxed);
    }

    #[inline(always)]
    fn get(&self) -> usize {
        self.0.load(Ordering::Relaxed)
    }
}

impl State {
    /// Reads once, and leaves any more for the next turn so that the other links have theirs.
    pub(super) fn read(&mut self, id: LinkId) {
        let link = &mut self.links[id];
        link.reading = Reading::Drained;
        let is_full = !self.inbox.has_room(id);
        // The last of a stream is taken out of the kernel, so that its sender's close need not wait
        // for our application, nor a broken link's queue.
        let is_last = link.is_ending
            && link.status != Status::Handshake
            && (link.is_broken() || !self.inbox.is_crowded());
        if is_full && is_last && link.reads_past_limit < MAX_BUFFERED_READS {
            link.reads_past_limit += 1;
        } else if is_full {
            link.reading = Reading::Paused;
            link.connection.set_reading_paused(true);
            let is_wanted =
                link.peer.handshake.as_ref().is_some_and(PeerInfo::wants_reading_reports);
            if is_wanted && link.next_report.is_none() {
                link.next_report = Some((
                    Instant::now() + check_interval(self.options.stall_timeout),
                    self.taken.get(),
                ));
            }
            return self.set_link_timer(id);
        }
        if self.read_once(id)
            && let Some(link) = self.links.get_mut(id)
        {
            link.resume_reading();
        }
    }

    /// Tells a sender that we are slow rather than frozen, so that it does not pass us over.
    pub(super) fn report_reading(&mut self, id: LinkId, now: Instant) {
        let Some(link) = self.links.get_mut(id) else {
            return;
        };
        let Some((_, taken_before)) = link.next_report.take_if(|(at, _)| *at <= now) else {
            return;
        };
        let taken = self.taken.get();
        // Once the sender has ended, a write could only bring a reset.
        if link.reading == Reading::Paused && link.is_open() && !link.is_ending {
            link.next_report = Some((now + check_interval(self.options.stall_timeout), taken));
            if taken != taken_before {
                link.connection.report_reading();
            }
        }
    }

    /// Ends a link, but keeps the messages that its peer has been told were taken.
    pub(super) fn read_dry_and_end(&mut self, id: LinkId, reason: Reason) {
        for _ in 0..MAX_BUFFERED_READS {
            if !self.read_once(id) {
                break;
            }
        }
        self.end_link(id, reason);
    }

    /// Returns whether there may be more to read.
    fn read_once(&mut self, id: LinkId) -> bool {
        let Some(link) = self.links.get_mut(id) else {
            return false;
        };
        let mut asked = 0;
        let fill = |buffer: &mut [u8]| {
            asked = buffer.len();
            link.stream.read(buffer)
        };
        match link.intake.read(&mut link.connection, &self.services.pool, fill) {
            Ok((0, _)) => self.on_end_of_stream(id),
            Ok((len, arrived)) => {
                link.read_since_check = true;
                let is_drained = len < asked && link.stream.short_read_drains() && !link.is_ending;
                self.attend(id, arrived);
                return !is_drained;
            }
            Err(error) if error.kind() != io::ErrorKind::WouldBlock => {
                self.end_link(id, error.into())
            }
            Err(_) if link.is_broken() => self.on_end_of_stream(id),
            // No end has arrived, so any signal of one was meant for the token's last owner.
            Err(_) => link.is_ending = false,
        }
        false
    }

    /// Decodes again what had to wait for the verdict on a client's credentials.
    pub(super) fn decode_again(&mut self, id: LinkId) {
        let Some(link) = self.links.get_mut(id) else {
            return;
        };
        let decoded = link.intake.read(&mut link.connection, &self.services.pool, |_| Ok(0));
        self.attend(id, decoded.ok().and_then(|(_, arrived)| arrived));
    }

    fn on_end_of_stream(&mut self, id: LinkId) {
        let link = &mut self.links[id];
        link.connection.handle_end();
        let reason = match (link.status, link.connection.poll_event(), link.take_write_error()) {
            (Status::Closing, _, None) => Reason::ClosedByUs,
            (_, Some(zmtp_core::Event::Failed(error)), _) => error.into(),
            (_, _, Some(error)) if error.kind() != io::ErrorKind::BrokenPipe => error.into(),
            _ => Reason::ClosedByPeer,
        };
        self.end_link(id, reason);
    }

    pub(super) fn deliver(&mut self, id: LinkId, arrived: Arrived) -> Result<(), ProtocolError> {
        let Some(link) = self.links.get(id) else {
            self.stats.discarded += arrived.messages as u64;
            return Ok(());
        };
        let mut batch = Batch::new(arrived, id, link.peer.clone());
        if link.status == Status::Closing && self.is_open() {
            self.links[id].is_still_delivering = true;
        }
        if self.socket_type().is_publisher() {
            return self.take_subscriptions(batch);
        }
        if self.socket_type() == SocketType::Push || !self.is_open() {
            self.stats.discarded += batch.messages as u64;
            return Ok(());
        }
        if self.options.conflate {
            self.filter(&mut batch);
            if batch.messages == 0 {
                return Ok(());
            }
            let mut left = batch.messages;
            self.stats.conflated += self.inbox.clear_link(id)
                + batch.retain(|_| {
                    left -= 1;
                    left == 0
                });
        }
        self.inbox.push(batch);
        Ok(())
    }

    /// The next messages for the application.
    pub(crate) fn next_batch(&mut self) -> Option<Batch> {
        loop {
            let mut batch = self.pop_batch()?;
            self.filter(&mut batch);
            if batch.messages > 0 {
                self.stats.received += batch.messages as u64;
                return Some(batch);
            }
        }
    }

    /// Takes back what the application has not seen of a batch.
    pub(crate) fn put_back(&mut self, batch: Batch) {
        self.stats.received -= batch.messages as u64;
        match self.socket_type() {
            _ if batch.messages == 0 => {}
            _ if !self.is_open() => self.stats.discarded += batch.messages as u64,
            SocketType::XPub => self.inbox.put_back_ordered(batch),
            _ => self.inbox.put_back(batch),
        }
    }

    pub(super) fn discard_inbox(&mut self) {
        while let Some(batch) = self.pop_batch() {
            self.stats.discarded += batch.messages as u64;
        }
    }

    fn pop_batch(&mut self) -> Option<Batch> {
        let was_crowded = self.inbox.is_crowded();
        let batch = self.inbox.pop()?;
        let resume = |link: &mut super::Link| {
            if link.reading == Reading::Paused {
                link.resume_reading();
            }
        };
        if was_crowded && !self.inbox.is_crowded() {
            self.links.values_mut().for_each(resume);
        } else if self.inbox.has_room(batch.link) {
            self.links.get_mut(batch.link).map(resume);
        }
        Some(batch)
    }

    fn filter(&mut self, batch: &mut Batch) {
        let version = self.subscribing.cancellations;
        if batch.filtered_by.replace(version) == Some(version) {
            return;
        }
        let (wanted, link) = (&self.subscribing.prefixes, batch.link);
        self.stats.discarded += match self.config.socket_type {
            SocketType::Sub if !wanted.matches(&[]) => {
                batch.retain(|message| wanted.matches(message.first()))
            }
            SocketType::Rep => batch.retain(|message| Envelope::split(message).is_some()),
            SocketType::Req => batch.retain(|message| self.asking.take_as_reply(link, message)),
            _ => 0,
        };
    }
}
