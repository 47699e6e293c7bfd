//! Keeps a sender that reconnects in order: what it left behind comes before anything new.

use std::collections::BTreeMap;

use super::QueueId;
use crate::pattern::RoutingId;

/// The connections that may be the same sender.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::socket) enum Line {
    /// Any two, since nothing tells senders apart.
    Everyone,
    Named(RoutingId),
}

/// A position in a line.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Place(u64);

#[derive(Default)]
pub(super) struct Lines {
    entries: BTreeMap<(Line, Place), Entry>,
    places: u64,
}

#[derive(Clone, Copy)]
enum Entry {
    /// Messages that were left behind.
    Leftovers,
    /// A queue that waits for all the leftovers ahead of it.
    Waiting(QueueId),
}

impl Lines {
    pub(super) fn add_leftovers(&mut self, line: &Line) -> Place {
        self.add(line, Entry::Leftovers)
    }

    /// Returns `None` if there is nothing to wait for.
    pub(super) fn wait(&mut self, line: &Line, queue: QueueId) -> Option<Place> {
        self.first(line).map(|_| self.add(line, Entry::Waiting(queue)))
    }

    pub(super) fn remove(&mut self, line: &Line, place: Place) {
        self.entries.remove(&(line.clone(), place));
    }

    /// Takes out a queue that has nothing more to wait for.
    pub(super) fn pop_released(&mut self, line: &Line) -> Option<QueueId> {
        let (place, Entry::Waiting(queue)) = self.first(line)? else {
            return None;
        };
        self.remove(line, place);
        Some(queue)
    }

    fn add(&mut self, line: &Line, entry: Entry) -> Place {
        self.places += 1;
        self.entries.insert((line.clone(), Place(self.places)), entry);
        Place(self.places)
    }

    fn first(&self, line: &Line) -> Option<(Place, Entry)> {
        let ((found, place), entry) = self.entries.range((line.clone(), Place(0))..).next()?;
        (found == line).then_some((*place, *entry))
    }
}
