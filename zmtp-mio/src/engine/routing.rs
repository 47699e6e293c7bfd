//! From the backlog to the peers' queues, by the socket type's distribution and the rules for full
//! peers. Neighbouring messages with the same recipients move as one run.

use std::{
    mem,
    time::{Duration, Instant},
};

use bytes::Buf;
use zmtp_core::{Messages, pattern::Distribution};

use super::{LinkId, State, Target, backlog::Segment, outbox::Run};
use crate::{Event, WhenFull};

const FULL_REPORT_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Admission {
    Take,
    Wait,
    Skip,
}

impl State {
    pub(super) fn has_room(&self) -> bool {
        let options = &self.options;
        if self.publishing.is_holding() {
            false
        } else if options.conflate || options.when_full == WhenFull::Drop {
            true
        } else if self.peers.is_empty() && self.is_round_robin() {
            // Like libzmq, queue for a peer that we are connecting to, but not for one that may
            // never connect to us.
            !self.dialers.is_empty() && self.backlog.is_under(options.queue_limit)
        } else {
            self.backlog.is_empty()
        }
    }

    pub(super) fn is_flushed(&self) -> bool {
        self.backlog.is_empty() && self.links.values().all(|link| !link.outbox.has_messages())
    }

    pub(super) fn is_round_robin(&self) -> bool {
        self.socket_type().distribution() == Some(Distribution::RoundRobin)
    }

    /// The link with this routing id.
    pub(crate) fn find_peer(&self, id: &[u8]) -> Option<LinkId> {
        self.routing_ids.get(id)
    }

    /// Accepts messages that did not go through the stage, behind those that did.
    pub(crate) fn accept_unstaged(&mut self, target: Target, segment: Segment) {
        self.commit();
        self.accept_segment(target, segment);
        self.route();
    }

    /// Accounts for a message that was accepted and has nobody to go to.
    pub(crate) fn count_dropped(&mut self) {
        self.stats.sent += 1;
        self.stats.dropped += 1;
    }

    pub(super) fn accept_segment(&mut self, target: Target, segment: Segment) {
        self.stats.sent += segment.messages as u64;
        if self.options.conflate {
            self.stats.conflated += self.backlog.clear();
        }
        let has_nobody = self.peers.is_empty() && self.is_round_robin();
        if has_nobody
            && self.options.when_full == WhenFull::Drop
            && !self.backlog.is_under(self.options.queue_limit)
        {
            self.stats.dropped += segment.messages as u64;
        } else {
            self.backlog.push_back(target, segment);
        }
    }

    /// Distributes the backlog and writes, until neither gets any further.
    pub(super) fn route(&mut self) {
        loop {
            self.distribute();
            if self.backlog.unwritten.is_empty() {
                return;
            }
            let mut unwritten = mem::take(&mut self.backlog.unwritten);
            unwritten.drain(..).for_each(|id| self.write(id));
            self.backlog.unwritten = unwritten;
        }
    }

    pub(super) fn distribute(&mut self) {
        while let Some((target, mut segment)) = self.backlog.pop() {
            let mut recipients = mem::take(&mut self.backlog.recipients);
            let mut rest = Run::whole(&segment);
            match (target, self.socket_type().distribution()) {
                (Target::Link(id), _) => self.fan_out(&[id], &mut rest),
                (_, Some(Distribution::RoundRobin)) => self.deal(&mut rest),
                (_, Some(Distribution::Subscribed)) => self.publish(&mut recipients, &mut rest),
                _ => {
                    recipients.clone_from(&self.peers);
                    self.fan_out(&recipients, &mut rest);
                }
            }
            self.backlog.recipients = recipients;
            if rest.messages > 0 {
                let (routed, messages) = (segment.bytes.len() - rest.bytes.len(), rest.messages);
                segment.bytes.advance(routed);
                segment.messages = messages;
                return self.backlog.push_front(target, segment);
            }
        }
    }

    /// The one link that a message goes to, if there is just one and it can take the message now.
    pub(crate) fn sole_recipient(&mut self, target: Target, first_frame: &[u8]) -> Option<LinkId> {
        if !self.backlog.is_empty() || self.publishing.is_holding() {
            return None;
        }
        let id = match (target, self.socket_type().distribution()?) {
            (Target::Link(id), _) => id,
            (_, Distribution::RoundRobin) => return self.next_in_turn().ok(),
            (_, Distribution::Subscribed) => {
                let subscribers = &self.publishing.subscribers;
                subscribers
                    .members(subscribers.audience(first_frame)?, &mut self.backlog.recipients);
                <[LinkId; 1]>::try_from(&self.backlog.recipients[..]).ok()?[0]
            }
            _ => return None,
        };
        (self.admission(id) == Admission::Take).then_some(id)
    }

    fn deal(&mut self, rest: &mut Run<'_>) {
        while rest.messages > 0 {
            match self.next_in_turn() {
                Ok(id) if self.peers.len() == 1 => self.give(id, rest.take_all()),
                Ok(id) => self.give(id, rest.take_first()),
                Err(Some(full)) => self.skip(full, rest.take_all().messages),
                Err(None) => return,
            }
        }
    }

    /// The next peer with room. If all are to be skipped, the error names one to count that against.
    fn next_in_turn(&mut self) -> Result<LinkId, Option<LinkId>> {
        let mut skipped = self.peers.first().copied();
        for _ in 0..self.peers.len() {
            let at = if self.backlog.turn < self.peers.len() { self.backlog.turn } else { 0 };
            self.backlog.turn = at + 1;
            let id = self.peers[at];
            match self.admission(id) {
                Admission::Take => {
                    self.asking.goes_to(id);
                    return Ok(id);
                }
                Admission::Wait => skipped = None,
                Admission::Skip => {}
            }
        }
        Err(skipped)
    }

    fn publish(&mut self, recipients: &mut Vec<LinkId>, rest: &mut Run<'_>) {
        let mut listed = None;
        while rest.messages > 0 && !self.publishing.is_holding() {
            let subscribers = &self.publishing.subscribers;
            let mut messages = Messages::new(rest.bytes);
            let Some(first) = messages.next() else { return };
            let audience = subscribers.audience(first.first());
            let mut run = *rest;
            if !subscribers.is_uniform() {
                let alike = messages
                    .take_while(|message| subscribers.audience(message.first()) == audience);
                let (len, count) = alike.fold((first.encoded().len(), 1), |(len, count), m| {
                    (len + m.encoded().len(), count + 1)
                });
                run = run.take(len, count);
            }
            let (len, count) = (run.bytes.len(), run.messages);
            match audience {
                None => self.stats.unmatched += count as u64,
                Some(audience) => {
                    if listed.replace(audience) != Some(audience) {
                        subscribers.members(audience, recipients);
                    }
                    self.fan_out(recipients, &mut run);
                    if run.messages > 0 {
                        return;
                    }
                }
            }
            rest.take(len, count);
        }
    }

    /// Gives all of `run` to each recipient, or nothing to any if one has to be waited for.
    fn fan_out(&mut self, recipients: &[LinkId], run: &mut Run<'_>) {
        if recipients.iter().any(|&id| self.admission(id) == Admission::Wait) {
            return;
        }
        let run = run.take_all();
        if recipients.is_empty() {
            self.stats.unmatched += run.messages as u64;
        }
        for &id in recipients {
            match self.admission(id) {
                Admission::Skip => self.skip(id, run.messages),
                Admission::Take | Admission::Wait => self.give(id, run),
            }
        }
    }

    #[inline]
    fn admission(&mut self, id: LinkId) -> Admission {
        match self.links.get(id) {
            Some(link) if !link.is_open() => Admission::Skip,
            Some(link) if link.passed_over || link.outbox.bytes() >= self.options.queue_limit => {
                self.admission_when_behind(id)
            }
            Some(_) => Admission::Take,
            None => Admission::Skip,
        }
    }

    fn admission_when_behind(&mut self, id: LinkId) -> Admission {
        let can_pass_over = !self.is_round_robin();
        let link = &mut self.links[id];
        let is_full = link.outbox.bytes() >= self.options.queue_limit;
        let others_wait =
            self.peers.len() - self.backlog.passed_over > usize::from(!link.passed_over);
        let is_frozen = link.passed_over || link.has_stalled(self.options.stall_timeout);
        match self.options.when_full {
            _ if self.options.conflate => Admission::Take,
            WhenFull::Wait if can_pass_over && is_frozen && others_wait => {
                // Marked now, so that of several frozen peers the last is still waited for.
                self.skip(id, 0);
                Admission::Skip
            }
            _ if !is_full => Admission::Take,
            WhenFull::Drop if link.is_blocked() => Admission::Skip,
            _ if can_pass_over && self.backlog.ignores_limits => Admission::Take,
            WhenFull::Wait if link.is_blocked() => {
                let now = Instant::now();
                if link.reported_full.is_none_or(|at| now >= at + FULL_REPORT_INTERVAL) {
                    link.reported_full = Some(now);
                    self.reporter.report(Event::PeerFull { peer: link.peer.clone() });
                }
                Admission::Wait
            }
            // It has yet to be written to, which may empty it.
            _ => Admission::Wait,
        }
    }

    #[inline]
    fn give(&mut self, id: LinkId, run: Run<'_>) {
        let link = &mut self.links[id];
        if self.options.conflate && link.is_blocked() {
            self.stats.conflated += link.outbox.clear_unstarted();
        }
        link.outbox.push(run);
        if !link.is_blocked() && !mem::replace(&mut link.is_unwritten, true) {
            self.backlog.unwritten.push(id);
        }
    }

    fn skip(&mut self, id: LinkId, messages: usize) {
        self.stats.dropped += messages as u64;
        let Some(link) = self.links.get_mut(id).filter(|link| link.is_open()) else {
            return;
        };
        link.dropped += messages as u64;
        if !mem::replace(&mut link.passed_over, true) {
            self.backlog.passed_over += 1;
            self.reporter.report(Event::PeerPassedOver { peer: link.peer.clone() });
        }
    }
}
