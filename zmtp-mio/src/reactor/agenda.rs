//! Everything that can be signalled, with its timer, and the signals that wait for the next turn.

use std::{
    collections::{BTreeSet, VecDeque},
    sync::Arc,
    time::{Duration, Instant},
};

use mio::Token;
use slab::Slab;

/// Why a handler is called. Any signal may be spurious: tokens are reused.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Signal {
    Readable,
    /// Readable, up to an end or an error that no later signal will announce.
    Ended,
    Writable,
    Timer,
    /// It asked to be called again, to go on with work that it left unfinished.
    Resume,
}

pub(super) type Handler = Arc<dyn Fn(Signal) + Send + Sync>;

#[derive(Default)]
pub(super) struct Agenda {
    entries: Slab<Entry>,
    timers: BTreeSet<(Instant, Token)>,
    posted: VecDeque<(Token, Signal)>,
    leader: Leader,
}

struct Entry {
    handler: Handler,
    timer: Option<Instant>,
}

#[derive(Default, Clone, Copy)]
enum Leader {
    /// It will look at the agenda before it next sleeps.
    #[default]
    Awake,
    SleepsUntil(Option<Instant>),
}

/// Whether the leader sleeps and has to be woken for a change to the agenda.
#[must_use]
#[derive(PartialEq, Eq)]
pub(super) enum WakeLeader {
    Yes,
    No,
}

impl Agenda {
    pub(super) fn add(&mut self, handler: Handler) -> Token {
        Token(self.entries.insert(Entry { handler, timer: None }))
    }

    pub(super) fn remove(&mut self, token: Token) {
        let _ = self.set_timer(token, None);
        self.entries.remove(token.0);
    }

    pub(super) fn handler(&self, token: Token) -> Option<Handler> {
        self.entries.get(token.0).map(|entry| entry.handler.clone())
    }

    pub(super) fn set_timer(&mut self, token: Token, at: Option<Instant>) -> WakeLeader {
        if let Some(old) = std::mem::replace(&mut self.entries[token.0].timer, at) {
            self.timers.remove(&(old, token));
        }
        let Some(at) = at else { return WakeLeader::No };
        self.timers.insert((at, token));
        match self.leader {
            Leader::SleepsUntil(Some(until)) if until <= at => WakeLeader::No,
            _ => self.wake_leader(),
        }
    }

    pub(super) fn post(&mut self, token: Token, signal: Signal) -> WakeLeader {
        self.posted.push_back((token, signal));
        self.wake_leader()
    }

    /// Returns how long the leader may sleep, at most `limit`, and notes that it does.
    pub(super) fn begin_sleep(&mut self, limit: Option<Duration>) -> Option<Duration> {
        if !self.posted.is_empty() || limit == Some(Duration::ZERO) {
            return Some(Duration::ZERO);
        }
        let next = self.timers.first().map(|&(at, _)| at);
        self.leader = Leader::SleepsUntil(next);
        let until_next = next.map(|at| at.saturating_duration_since(Instant::now()));
        until_next.into_iter().chain(limit).min()
    }

    /// Moves posted signals and expired timers to `due`.
    pub(super) fn end_sleep(&mut self, due: &mut VecDeque<(Token, Signal)>) {
        self.leader = Leader::Awake;
        due.append(&mut self.posted);
        if self.timers.is_empty() {
            return;
        }
        let now = Instant::now();
        while let Some(&(at, token)) = self.timers.first()
            && at <= now
        {
            let _ = self.set_timer(token, None);
            due.push_back((token, Signal::Timer));
        }
    }

    fn wake_leader(&mut self) -> WakeLeader {
        match std::mem::take(&mut self.leader) {
            Leader::Awake => WakeLeader::No,
            Leader::SleepsUntil(_) => WakeLeader::Yes,
        }
    }
}
