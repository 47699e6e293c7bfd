//! Plays a script of calls and faults, and checks the rules after every step.
//!
//! - The ledger adds up, and agrees with what the streams carried.
//! - Messages arrive whole, once and in order, at the right peer and user.
//! - Memory is bounded, and one full peer does not stop a publisher before the reserve is used up.
//! - Once the faults are over, no connection flaps, and every socket can close.
//! - In fair weather nothing is lost, however slow the readers and however many hops away.

mod actors;
mod cast;
mod mail;
mod script;

use std::time::Duration;

use zmtp_core::{
    SocketType,
    socket::{Event, Loss, Reason, Target},
};

pub use self::script::STEP_BYTES;
use self::{
    actors::Actors,
    cast::MIDDLE,
    script::{Fault, SETUP_BYTES, Setup, Shape, Step, Weather},
};
use crate::{Id, World, ms, secs};

/// A slow reader takes one message in this time.
const CRAWL: Duration = secs(2);

/// Readers speed up after this long, well before their word alone stops counting.
const LONGEST_CRAWL: Duration = secs(300);

/// The most bytes that one send call of a script accepts, with their headers.
const LARGEST_BATCH: usize = 210_000;

/// Departed peers may leave 1 MiB of buffers at a receiver, and each is at least a quarter full.
const FILLS_A_RECEIVER: usize = 256 * 1024;

/// Plays the script that `bytes` stand for, and calls `on_step` before each of its steps.
///
/// # Panics
///
/// If a rule is broken.
pub fn play(bytes: &[u8], mut on_step: impl FnMut(&dyn std::fmt::Debug)) {
    let Some((setup, steps)) = bytes.split_first_chunk::<SETUP_BYTES>() else { return };
    let mut play = Play::new(Setup::decode(setup));
    on_step(&play.setup);
    for step in steps.as_chunks().0.iter().map(|&bytes| Step::decode(bytes)) {
        on_step(&step);
        play.take(step);
        play.check();
    }
    play.finish();
}

struct Play {
    setup: Setup,
    world: World,
    actors: Actors,
    proxy: Option<[Id; 2]>,
    /// The processes that are closing while their successors run.
    retired: Vec<Id>,
    since_crawl: Duration,
}

impl Play {
    fn new(setup: Setup) -> Self {
        let mut world = World::new(setup.buffers);
        let proxy = setup.start_proxy(&mut world);
        let actors = Actors::new(setup, &mut world);
        if setup.weather == Weather::Fair {
            world.wait(secs(1));
        }
        Self { setup, world, actors, proxy, retired: Vec::new(), since_crawl: Duration::ZERO }
    }

    fn active(&self, who: usize) -> Option<Id> {
        (who < self.setup.size())
            .then(|| self.actors.id(who))
            .filter(|&id| self.world.is_active(id))
    }

    fn take(&mut self, step: Step) {
        match step {
            Step::Send { who, count, size, how } if self.active(who).is_some() => {
                self.actors.send(who, count, size, how, &mut self.world);
            }
            Step::Recv { who, count } if self.active(who).is_some() => {
                self.actors.receive(who, count, &mut self.world);
            }
            Step::Flush { who } => _ = self.active(who).map(|id| self.world.flush(id)),
            Step::Turn { who } => _ = self.active(who).map(|id| self.world.turn(id)),
            Step::Deliver { which, bytes } => {
                let now = self.world.now();
                self.world.network().deliver_some(which, bytes, now);
            }
            Step::Settle => self.world.settle(),
            Step::Wait(duration) if self.setup.weather == Weather::Fair => self.crawl(duration),
            Step::Wait(duration) => self.world.wait(duration),
            Step::Split(piece) => self.world.network().split_into(piece),
            Step::Fault(fault) if self.setup.weather == Weather::Rough => self.inflict(fault),
            Step::Fault(Fault::Stall { which, duration }) => {
                self.inflict(Fault::Stall { which, duration: duration.min(ms(250)) });
                self.crawl(ms(300));
            }
            Step::Send { .. } | Step::Recv { .. } | Step::Fault(_) => {}
        }
    }

    fn inflict(&mut self, fault: Fault) {
        match fault {
            Fault::Stall { which, duration } => {
                let until = self.world.later(duration);
                self.world.network().stall(which, until);
            }
            Fault::Reset { which } => self.world.network().reset(which),
            Fault::FailWrite { which, after } => self.world.network().fail_after(which, after),
            Fault::Freeze { who, duration } => self.world.freeze(self.actors.id(who), duration),
            Fault::KillAndRestart { who } => {
                self.world.kill(self.actors.id(who));
                self.actors.restart(who, &mut self.world);
            }
            Fault::CloseAndRestart { who } | Fault::Abort { who } => {
                let Some(id) = self.active(who) else { return };
                self.world.close(id);
                if let Fault::Abort { .. } = fault {
                    let outcome = self.world.call(id, |host, now| host.socket_mut().abort(now));
                    assert!(
                        outcome.is_none() || self.world.host(id).socket().close_outcome().is_some()
                    );
                }
                self.retired.push(id);
                self.actors.restart(who, &mut self.world);
            }
            Fault::Detach { who, which } => {
                let ports = self.setup.ports(who);
                self.active(who).map(|id| self.world.detach(id, ports[which % ports.len()]));
            }
            Fault::Attach { who } => {
                _ = self.active(who).map(|_| self.actors.reattach(who, &mut self.world))
            }
            Fault::Resubscribe { who, topic } if self.active(who).is_some() => {
                self.actors.resubscribe(who, topic, &mut self.world);
            }
            Fault::Resubscribe { .. } => {}
            Fault::GiveUpRequest { who } => {
                self.active(who).map(|id| {
                    self.world.call(id, |host, now| host.socket_mut().withdraw_request(now))
                });
            }
        }
    }

    fn check(&mut self) {
        self.world.check();
        for who in 0..self.setup.size() {
            let id = self.actors.id(who);
            let Some(host) = self.world.ours(id) else { continue };
            let (stats, limit) = (host.stats(), self.setup.queue_limit);
            // Requeued messages and those for absent peers stay after their streams have gone.
            let queues = 4 + host.stream_count() + self.retired.len();
            assert!(stats.queued_bytes <= queues * (17 * limit + 3 * LARGEST_BATCH), "{stats:?}");
            let is_serving = host.socket().is_open() && stats.peers == host.stream_count();
            if self.setup.socket_type(who).is_publisher()
                && is_serving
                && !host.socket().has_room(Target::ByPattern)
            {
                let is_used_up = stats.queued_bytes + 64 * stats.queued as usize >= 16 * limit;
                let has_passed_over = stats.dropped > 0;
                assert!(
                    is_used_up || has_passed_over || self.world.is_blocked_everywhere(id),
                    "one peer stops all"
                );
            }
        }
    }

    /// Lets time pass, with each of our readers as slow as can be.
    fn crawl(&mut self, mut duration: Duration) {
        while !duration.is_zero() {
            let part = duration.min(CRAWL - self.since_crawl);
            self.world.wait(part);
            (duration, self.since_crawl) = (duration - part, self.since_crawl + part);
            if self.since_crawl == CRAWL {
                self.since_crawl = Duration::ZERO;
                let is_slow = self.world.now().since_start() < LONGEST_CRAWL;
                self.read_all_but(|play, who| is_slow && play.setup.may_crawl(who));
            }
        }
    }

    /// Has each reader take all that it can get, but a slow one just one message.
    fn read_all_but(&mut self, is_slow: impl Fn(&Self, usize) -> bool) {
        for round in 0.. {
            let mut taken = 0;
            for who in 0..self.setup.size() {
                let most = if is_slow(self, who) { usize::from(round == 0) } else { usize::MAX };
                if self.active(who).is_some() {
                    taken += self.actors.receive(who, most, &mut self.world);
                }
            }
            self.world.settle();
            if taken == 0 && round > 0 {
                return;
            }
        }
    }

    fn read_briskly_for(&mut self, duration: Duration) {
        for _ in 0..duration.as_secs() / 2 {
            self.read_all_but(|_, _| false);
            self.world.wait(secs(2));
        }
        self.read_all_but(|_, _| false);
    }

    fn everyone(&self) -> Vec<Id> {
        (0..self.setup.size())
            .map(|who| self.actors.id(who))
            .chain(self.proxy.into_iter().flatten())
            .collect()
    }

    /// The connections that have ended, but for refusals, which go on by design.
    fn endings(&self) -> Vec<String> {
        let is_refusal =
            |reason: &Reason| matches!(reason, Reason::RoutingIdInUse | Reason::AlreadyPaired);
        let events = || {
            self.everyone()
                .into_iter()
                .filter_map(|id| self.world.ours(id))
                .flat_map(|host| host.events())
        };
        if events().any(|(_, event)| matches!(event, Event::HandshakeFailed { reason, .. } if is_refusal(reason))) {
            return Vec::new();
        }
        let endings = events().filter(|(_, event)| matches!(event, Event::Disconnected { .. }));
        endings.map(|(at, event)| format!("{:?}: {event}", at.since_start())).collect()
    }

    fn finish(mut self) {
        match self.setup.weather {
            Weather::Fair => self.finish_without_loss(),
            Weather::Rough => {
                self.world.heal();
                self.read_briskly_for(secs(26));
                let before = self.endings();
                self.read_briskly_for(secs(12));
                assert!(
                    self.endings().len() <= before.len(),
                    "healthy connections flap: {:#?}",
                    self.endings()
                );
            }
        }
        let everyone = [self.everyone(), self.retired.clone()].concat();
        everyone.iter().for_each(|&id| self.world.close(id));
        let is_closed = |world: &World, id| {
            world.ours(id).is_none_or(|host| host.socket().close_outcome().is_some())
        };
        for waited in 0.. {
            self.world.wait(secs(2));
            if everyone.iter().all(|&id| is_closed(&self.world, id)) {
                break;
            }
            assert!(waited < 30, "a socket does not close");
        }
        self.world.check();
    }

    fn finish_without_loss(&mut self) {
        assert_eq!(self.endings(), [""; 0], "a connection ended while both ends were healthy");
        let is_one_way = |who| {
            matches!(
                self.setup.socket_type(who),
                SocketType::Push | SocketType::Pub | SocketType::XPub
            )
        };
        let senders: Vec<Id> = (0..self.setup.size())
            .filter(|&who| is_one_way(who))
            .map(|who| self.actors.id(who))
            .collect();
        // A PING that crosses a libzmq sender's close is beyond our reach.
        self.world.settle();
        senders.iter().for_each(|&id| self.world.close(id));
        self.crawl(secs(30));
        self.read_briskly_for(secs(4));
        for &id in &senders {
            let Some(host) = self.world.ours(id) else { continue };
            let outcome = host.socket().close_outcome();
            // A receiver that is filled by departed peers does not read on to this one's end.
            let is_left_in_doubt = self.actors.mail().bytes_not_from(id) >= FILLS_A_RECEIVER
                && outcome == Some(Loss { messages: 0, unconfirmed_bytes: 1 });
            let is_clean = outcome == Some(Loss::default());
            assert!(is_clean || is_left_in_doubt, "{outcome:?} after {:#?}", self.endings());
        }
        let (mail, peers) = (self.actors.mail(), self.setup.size() - 1);
        for number in mail.numbers() {
            let expected = match self.setup.shape {
                Shape::PubToSubs if mail.sender(number) == self.actors.id(MIDDLE) => peers,
                Shape::ReqToReps | Shape::RepFromClients | Shape::RouterFromClients => 2,
                _ => 1,
            };
            assert_eq!(
                mail.receptions(number),
                expected,
                "{number:?} was lost: {:#?}",
                self.endings()
            );
        }
    }
}
