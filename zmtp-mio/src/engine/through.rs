//! Writing a large message from the caller's own memory, past the stage and the queues.

use std::io::IoSlice;

use bytes::Bytes;

use super::{LinkId, Segment, State, outbox::Run};
use crate::Reason;

/// How far a write from the caller's own slices got.
#[derive(PartialEq, Eq)]
pub(crate) enum Through {
    /// It is finished with: written, or counted as dropped with its connection.
    Done,
    Stopped,
}

impl State {
    /// Writes a message from the caller's slices, and leaves in them what is not written. After
    /// [`Through::Stopped`], call this again or [`queue_rest`](Self::queue_rest).
    pub(crate) fn write_through(&mut self, id: LinkId, slices: &mut &mut [IoSlice<'_>]) -> Through {
        let Some(link) = self.links.get_mut(id) else {
            return Through::Done;
        };
        let was_started = link.outbox.is_lent();
        link.write_through(slices, self.services.reactor.registry());
        self.stats.sent += u64::from(!was_started && (slices.is_empty() || link.outbox.is_lent()));
        if link.is_broken() && link.outbox.is_lent() {
            // Ending the link counts the message, and keeps later ones from taking it for theirs.
            self.read_dry_and_end(id, Reason::ClosedByPeer);
            return Through::Done;
        }
        if !slices.is_empty() {
            return Through::Stopped;
        }
        self.write(id);
        Through::Done
    }

    /// Whether part of a message has been written through, and the link waits for the rest.
    pub(crate) fn is_lent(&self, id: LinkId) -> bool {
        self.links.get(id).is_some_and(|link| link.outbox.is_lent())
    }

    /// Queues what [`write_through`](Self::write_through) left.
    pub(crate) fn queue_rest(&mut self, id: LinkId, rest: Bytes) {
        let Some(link) = self.links.get_mut(id) else {
            return;
        };
        if link.outbox.is_lent() {
            link.outbox.finish_lent(rest);
        } else {
            self.stats.sent += 1;
            link.outbox.push(Run::whole(&Segment { bytes: rest, messages: 1 }));
        }
        self.write(id);
    }
}
