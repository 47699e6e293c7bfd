//! How far behind each peer is, and how many are.

use std::{mem, time::Duration};

use crate::{Time, Timestamp};

/// Whether a peer takes the messages that are routed to it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Standing {
    /// It is in its handshake, or on its way out.
    #[default]
    Absent,
    HasRoom,
    Full,
    /// Its messages may be dropped, until its queue is empty.
    PassedOver,
}

/// The events that are repeated while their cause lasts, but not too often.
#[derive(Debug, Clone, Copy)]
pub(super) enum Complaint {
    Full,
    HeldBack,
    SetsPace,
}

/// One peer's part.
#[derive(Default)]
pub(super) struct Flow {
    standing: Standing,
    /// The messages dropped that no event has counted yet.
    unreported: u64,
    last_complaints: [Option<Time>; 3],
}

impl Flow {
    #[inline]
    pub(super) fn standing(&self) -> Standing {
        self.standing
    }

    pub(super) fn missed(&mut self, messages: u64) {
        self.unreported += messages;
    }

    pub(super) fn take_missed(&mut self) -> u64 {
        mem::take(&mut self.unreported)
    }

    pub(super) fn may_complain(&mut self, complaint: Complaint, now: Time) -> bool {
        let every = Duration::from_secs(if let Complaint::SetsPace = complaint { 10 } else { 1 });
        let last = &mut self.last_complaints[complaint as usize];
        let is_due = last.is_none_or(|at| now.since(at) >= every);
        if is_due {
            *last = Some(now);
        }
        is_due
    }
}

/// The number of peers of each standing, so that no decision has to look at them all.
#[derive(Default)]
pub(super) struct Census([usize; 4]);

impl Census {
    pub(super) fn set(&mut self, flow: &mut Flow, standing: Standing) {
        let before = mem::replace(&mut flow.standing, standing);
        self.0[before as usize] -= usize::from(before != Standing::Absent);
        self.0[standing as usize] += usize::from(standing != Standing::Absent);
    }

    #[inline]
    pub(super) fn of(&self, standing: Standing) -> usize {
        self.0[standing as usize]
    }

    /// Whether a peer other than this one is still being served.
    pub(super) fn has_others(&self, flow: &Flow) -> bool {
        let is_among_them = matches!(flow.standing, Standing::HasRoom | Standing::Full);
        self.of(Standing::HasRoom) + self.of(Standing::Full) > usize::from(is_among_them)
    }
}
