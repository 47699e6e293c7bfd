//! A REQ socket's one outstanding request.
//!
//! A late reply must never answer a newer request, yet many servers understand only the plain
//! envelope. So the connection of an abandoned request is cut. With a routing id that is not enough,
//! because a ROUTER would send the reply down the next connection, and so would any libzmq server
//! that connected to us. Such a socket numbers its requests from then on instead.

use zmtp_core::{MessageRef, pattern::Requests};

use super::{
    LinkId, State,
    link::{Origin, Reading},
};
use crate::{Error, Reason, Result};

#[derive(Default)]
pub(super) struct Asking {
    envelopes: Requests,
    progress: Progress,
}

#[derive(Default, Clone, Copy, PartialEq, Eq)]
enum Progress {
    #[default]
    Idle,
    Queued,
    /// It was given up on while it had no peer, and taken back.
    Withdrawn,
    SentTo(LinkId),
    /// Its link has ended; the reply may have arrived before that.
    Lost(LinkId),
    Answered(LinkId),
}

impl Asking {
    #[inline]
    pub(super) fn goes_to(&mut self, link: LinkId) {
        if self.progress == Progress::Queued {
            self.progress = Progress::SentTo(link);
        }
    }

    pub(super) fn link_ended(&mut self, link: LinkId, origin: Origin, was_requeued: bool) {
        if self.progress == Progress::SentTo(link) {
            if let (Origin::Listener(_), false) = (origin, was_requeued) {
                self.envelopes.number();
            }
            self.progress = if was_requeued { Progress::Queued } else { Progress::Lost(link) };
        }
    }

    /// Fails if waiting for a reply would be in vain.
    pub(super) fn check_awaited(&self) -> Result<()> {
        match self.progress {
            Progress::Lost(_) => Err(Error::ReplyLost),
            Progress::Answered(_) => Err(Error::AlreadyAnswered),
            _ => Ok(()),
        }
    }

    pub(super) fn was_withdrawn(&self) -> bool {
        self.progress == Progress::Withdrawn
    }

    pub(super) fn take_as_reply(&mut self, link: LinkId, message: MessageRef<'_>) -> bool {
        let was_asked = matches!(self.progress, Progress::SentTo(asked) | Progress::Lost(asked) if asked == link);
        let is_reply = was_asked && self.envelopes.is_reply(message);
        if is_reply {
            self.progress = Progress::Answered(link);
        }
        is_reply
    }
}

impl State {
    /// Takes back a request that no peer has been given, so that it is not acted on much later.
    pub(crate) fn withdraw_request(&mut self) {
        if self.asking.progress == Progress::Queued {
            self.stats.dropped += self.backlog.clear();
            self.asking.progress = Progress::Withdrawn;
        }
    }

    /// Makes sure that no reply to an earlier request can be taken for the next one's.
    fn abandon_request(&mut self) {
        self.withdraw_request();
        // A late or second reply may have arrived with nobody there to read it.
        if let Progress::SentTo(id) | Progress::Answered(id) = self.asking.progress
            && self.links.get(id).is_some_and(|link| link.reading != Reading::Paused)
        {
            self.read(id);
        }
        // A reply that came after all clears its connection.
        while let Some(late) = self.next_batch() {
            self.stats.received -= late.messages as u64;
            self.stats.discarded += late.messages as u64;
        }
        let unanswered = self.asking.progress;
        if let Progress::SentTo(link) | Progress::Lost(link) = unanswered {
            self.asking.progress = Progress::Idle;
            let origin = self.links.get(link).map(|link| link.origin);
            match self.config.routing_id.is_some() || matches!(origin, Some(Origin::Listener(_))) {
                true => self.asking.envelopes.number(),
                false => self.end_link(link, Reason::RequestAbandoned),
            }
        }
    }

    /// Replaces `envelope` with that of a new request, which must be sent next.
    pub(crate) fn start_request(&mut self, envelope: &mut Vec<u8>) {
        self.abandon_request();
        self.asking.progress = Progress::Queued;
        self.asking.envelopes.start_next().encoded().clone_into(envelope);
    }
}
