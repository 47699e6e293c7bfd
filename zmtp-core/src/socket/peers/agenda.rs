//! Which connections need looking at, now or later. Idle ones cost nothing.

use std::collections::{BTreeSet, VecDeque};

use slotmap::SecondaryMap;

use crate::{Time, socket::PeerId};

#[derive(Default)]
pub(super) struct Agenda {
    entries: SecondaryMap<PeerId, Entry>,
    due: VecDeque<PeerId>,
    /// Those with new messages, which wait for more to join them in one write.
    corked: Vec<PeerId>,
    timers: BTreeSet<(Time, PeerId)>,
}

#[derive(Default)]
struct Entry {
    is_due: bool,
    is_corked: bool,
    timer: Option<Time>,
}

impl Agenda {
    pub(super) fn add(&mut self, id: PeerId) {
        self.entries.insert(id, Entry::default());
        self.touch(id);
    }

    pub(super) fn remove(&mut self, id: PeerId) {
        self.set_timer(id, None);
        self.entries.remove(id);
    }

    /// Has a connection looked at before the socket next rests.
    #[inline]
    pub(super) fn touch(&mut self, id: PeerId) {
        if let Some(entry) = self.entries.get_mut(id).filter(|entry| !entry.is_due) {
            entry.is_due = true;
            self.due.push_back(id);
        }
    }

    /// Has a connection looked at after the next [`uncork`](Self::uncork).
    #[inline]
    pub(super) fn cork(&mut self, id: PeerId) {
        if let Some(entry) = self.entries.get_mut(id).filter(|entry| !entry.is_corked) {
            entry.is_corked = true;
            self.corked.push(id);
        }
    }

    pub(super) fn uncork(&mut self) {
        for at in 0..self.corked.len() {
            if let Some(entry) = self.entries.get_mut(self.corked[at]) {
                entry.is_corked = false;
                self.touch(self.corked[at]);
            }
        }
        self.corked.clear();
    }

    #[inline]
    pub(super) fn is_idle(&self) -> bool {
        self.due.is_empty()
    }

    /// The connection to look at, until [`rest`](Self::rest) is called for it.
    pub(super) fn current(&mut self) -> Option<PeerId> {
        while !self.entries.contains_key(*self.due.front()?) {
            self.due.pop_front();
        }
        self.due.front().copied()
    }

    /// Leaves the current connection alone until `deadline`, or until it is touched.
    pub(super) fn rest(&mut self, deadline: Option<Time>) {
        let Some(id) = self.due.pop_front() else { return };
        let entry = &mut self.entries[id];
        entry.is_due = false;
        // An earlier timer is left to fire, which is cheaper than moving one that keeps receding.
        if entry.timer.zip(deadline).is_none_or(|(set, wanted)| wanted < set) {
            self.set_timer(id, deadline);
        }
    }

    #[inline]
    pub(super) fn next_timer(&self) -> Option<Time> {
        self.timers.first().map(|&(at, _)| at)
    }

    pub(super) fn pop_expired(&mut self, now: Time) -> Option<PeerId> {
        let &(_, id) = self.timers.first().filter(|(at, _)| *at <= now)?;
        self.set_timer(id, None);
        self.touch(id);
        Some(id)
    }

    fn set_timer(&mut self, id: PeerId, at: Option<Time>) {
        if let Some(old) = std::mem::replace(&mut self.entries[id].timer, at) {
            self.timers.remove(&(old, id));
        }
        self.timers.extend(at.map(|at| (at, id)));
    }
}
