//! Dealing messages to peers in turn, for the socket types that do.

use std::collections::VecDeque;

use slotmap::SecondaryMap;

use super::Scene;
use crate::socket::{PeerId, peers::Peers, queue::Run};

/// A full peer drops out when its turn comes, so that it costs nothing until it has room again.
#[derive(Default)]
pub(super) struct Rotation {
    turns: VecDeque<PeerId>,
    /// Those of `turns` that have not left.
    members: SecondaryMap<PeerId, ()>,
}

impl Rotation {
    pub(super) fn add(&mut self, id: PeerId) {
        if self.members.insert(id, ()).is_none() {
            self.turns.push_back(id);
        }
    }

    pub(super) fn remove(&mut self, id: PeerId) {
        self.members.remove(id);
        if self.turns.len() > 2 * self.members.len() {
            self.turns.retain(|&turn| self.members.contains_key(turn));
        }
    }

    /// The next peer with room.
    #[inline]
    pub(super) fn next(&mut self, peers: &Peers) -> Option<PeerId> {
        loop {
            let id = self.turns.pop_front()?;
            if peers.has_room(id) {
                self.turns.push_back(id);
                return Some(id);
            }
            self.members.remove(id);
        }
    }

    /// The peer that [`next`](Self::next) would give.
    pub(super) fn peek(&self, peers: &Peers) -> Option<PeerId> {
        self.turns.iter().copied().find(|&id| peers.has_room(id))
    }

    /// Deals as much of `run` as there is room for, and returns who got the last of that.
    pub(super) fn deal(&mut self, run: &mut Run<'_>, scene: &mut Scene<'_>) -> Option<PeerId> {
        let mut last = None;
        while !run.is_empty() {
            let Some(id) = self.next(scene.peers) else {
                scene.peers.overflow(run);
                break;
            };
            let share = if self.turns.len() == 1 { run.take_all() } else { run.take_first() };
            scene.peers.give(id, share, scene.now);
            last = Some(id);
        }
        last
    }
}

/// Like libzmq, queue for a peer that we are connecting to, but not for one that may never connect
/// to us.
pub(super) fn has_room(peers: &Peers, is_dialing: bool) -> bool {
    match peers.open_count() {
        0 => is_dialing && !peers.is_backlog_full(),
        _ => !peers.has_backlog(),
    }
}
