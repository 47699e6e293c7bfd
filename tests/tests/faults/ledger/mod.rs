//! Random traffic to receivers that pause, close and are killed. The sender's counts add up
//! throughout, and explain every message that did not arrive.
//!
//! `ZMTP_FAULTS_SEED` repeats a run's calls and faults, though not their timing.

mod receiver;
mod sender;

use std::{env, time::Duration};

use fastrand::Rng;
use zmtp_mio::{
    Endpoint, Error, Event, Monitor, Options, Pub, Push, Router, SocketType, Stats, WhenFull,
};
use zmtp_tests::{
    audit::{Arrival, patterned},
    *,
};

use self::{
    receiver::{Home, Order, Receiver, Report},
    sender::{Call, Sender},
};
use crate::Suite;

pub(crate) fn cases(suite: &mut Suite) {
    case!(suite, every_message_arrives_or_is_counted, api in APIS, wire in WIRES, sender in [SocketType::Push, SocketType::Pub, SocketType::Router]);
}

/// The sizes at which a message is framed, stored, batched or written in another way.
const BOUNDARIES: [usize; 11] = [
    114,
    256,
    KIB,
    63 * KIB / 2,
    32 * KIB,
    48 * KIB,
    63 * KIB,
    126 * KIB,
    128 * KIB,
    252 * KIB,
    256 * KIB,
];

const QUEUE_LIMITS: [usize; 4] = [4 * KIB, 64 * KIB, 300 * KIB, 4 * MIB];
const STEPS: usize = 24;
const BYTES_A_STEP: usize = 600 * KIB;

/// What the sender does about a full peer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Policy {
    Wait,
    PassOver,
    Drop,
    Conflate,
}

/// A killed receiver can hide a loss, so some rounds have none.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Departures {
    None,
    Closed,
    Killed,
}

fn every_message_arrives_or_is_counted(api: Api, wire: Transport, sender: SocketType) {
    let seed = env::var("ZMTP_FAULTS_SEED").map_or(fastrand::u64(..), |seed| seed.parse().unwrap());
    // The suite shows the output of a case that fails.
    println!("ZMTP_FAULTS_SEED={seed}");
    let mut random = Rng::with_seed(seed);
    for policy in [Policy::Wait, Policy::PassOver, Policy::Drop, Policy::Conflate] {
        for departures in [Departures::None, Departures::Closed, Departures::Killed] {
            let queue_limit = random.choice(QUEUE_LIMITS).unwrap();
            let plan = Plan { api, wire, policy, departures, queue_limit };
            match (sender, policy) {
                (SocketType::Push, Policy::PassOver) | (SocketType::Router, Policy::Conflate) => {}
                (SocketType::Push, _) => Round::<Push>::new(plan, random.fork()).run(),
                (SocketType::Pub, _) => Round::<Pub>::new(plan, random.fork()).run(),
                _ => Round::<Router>::new(plan, random.fork()).run(),
            }
        }
    }
}

#[derive(Debug, Clone, Copy)]
struct Plan {
    api: Api,
    wire: Transport,
    policy: Policy,
    departures: Departures,
    queue_limit: usize,
}

/// What the sender's side knows of one receiver.
struct Account {
    /// Its own, so that events tell the receivers apart.
    endpoint: Endpoint,
    /// The messages that a PUB or ROUTER accepted for it.
    meant: Vec<u64>,
    /// What the sender's events say that it missed.
    missed: u64,
    is_leaving: bool,
    is_connected: bool,
}

/// The record of a round, to be checked when it is over.
struct Books {
    accounts: Vec<Account>,
    /// The accepted messages, by number.
    sent: Vec<Arrival>,
    /// How many had been sent when a receiver was last seen to leave.
    sent_before_a_departure: usize,
}

struct Round<T: Sender> {
    plan: Plan,
    random: Rng,
    socket: Either<T>,
    monitor: Monitor,
    receivers: Vec<Receiver>,
    books: Books,
}

impl<T: Sender> Round<T> {
    fn new(plan: Plan, random: Rng) -> Self {
        println!("{plan:?}");
        let options = Options::new().queue_limit(plan.queue_limit).linger(PATIENCE);
        let options = match plan.policy {
            Policy::Wait => options.stall_timeout(Duration::MAX),
            Policy::PassOver => options.stall_timeout(ms(5)),
            Policy::Drop => options.when_full(WhenFull::Drop),
            Policy::Conflate => options.conflate(),
        };
        let socket = Either::new(&context(), plan.api, options);
        let books = Books { accounts: vec![], sent: vec![], sent_before_a_departure: 0 };
        Self { plan, random, monitor: socket.monitor(), socket, receivers: vec![], books }
    }

    fn run(mut self) {
        // The first stays, so that a send never waits for ever.
        (0..3).for_each(|_| self.add_receiver());
        for step in 0..STEPS {
            let staying = Vec::from_iter(self.books.staying());
            match step % 8 {
                1 | 4 => {
                    let pause = Order::Pause(ms(self.random.u64(..40)));
                    self.receivers[self.random.choice(staying).unwrap()].order(pause);
                }
                2 if self.plan.departures != Departures::None => {
                    let leaver = *self.random.choice(&staying[1..]).unwrap();
                    let delay = Duration::from_micros(self.random.u64(..3000));
                    self.receivers[leaver].order(Order::LeaveIn(delay));
                    self.books.accounts[leaver].is_leaving = true;
                }
                6 if staying.len() < 3 => self.add_receiver(),
                _ => {}
            }
            self.send_burst();
        }
        let Self { plan, socket, monitor, receivers, mut books, .. } = self;
        let (Ok(stats) | Err(Error::Unsent { stats, .. })) = socket.close() else {
            panic!("closing failed");
        };
        monitor.for_each(|event| books.note(&event));
        books.check_ledger(&stats);
        let reports = Vec::from_iter(receivers.into_iter().map(Receiver::finish));
        println!("{stats:?}");
        books.check_arrivals(T::TYPE, &reports);
        books.check_losses(T::TYPE, plan, &stats, &reports);
    }

    fn add_receiver(&mut self) {
        // One that is on its way out would pass for the newcomer.
        while self.books.accounts.iter().any(|account| account.is_leaving && account.is_connected) {
            self.books.note(&self.monitor.recv_timeout(PATIENCE).unwrap());
        }
        T::settle(&mut self.socket);
        let home = match self.plan.departures {
            Departures::None => self.random.choice([Home::Thread, Home::Process]).unwrap(),
            Departures::Closed => Home::Thread,
            Departures::Killed => Home::Process,
        };
        let endpoint = self.socket.bind(self.plan.wire.vacant()).unwrap();
        self.receivers.push(Receiver::start(
            home,
            self.random.choice(APIS).unwrap(),
            T::RECEIVER,
            self.receivers.len().to_string(),
            endpoint.clone(),
            self.random.choice(QUEUE_LIMITS).unwrap(),
        ));
        let (meant, is_leaving, is_connected) = (vec![], false, true);
        self.books.accounts.push(Account { endpoint, meant, missed: 0, is_leaving, is_connected });
        T::await_receivers(&mut self.socket, self.books.staying().count());
    }

    /// Sends runs of like messages, so that each size meets both a stream and a change of size.
    fn send_burst(&mut self) {
        let mut bytes = 0;
        while bytes < BYTES_A_STEP {
            let boundary = match self.random.u8(..40) {
                0 => self.plan.queue_limit,
                1..10 => 20,
                _ => self.random.choice(BOUNDARIES).unwrap(),
            };
            let call = self.random.choice([Call::Plain, Call::Plain, Call::Timed, Call::Try]);
            let to = self.random.usize(..self.receivers.len());
            for _ in 0..self.random.usize(1..=(100 * KIB / boundary).clamp(2, 200)) {
                // A boundary may count the headers of two frames, or not.
                let len = boundary + 2 - self.random.usize(..=14);
                self.send(call.unwrap(), to, len);
                bytes += len;
            }
            self.books.check_ledger(&self.socket.stats());
        }
        pending(&self.monitor).for_each(|event| self.books.note(&event));
    }

    fn send(&mut self, call: Call, to: usize, len: usize) {
        let number = self.books.sent.len() as u64;
        let body = patterned(number, len);
        let frames = match self.random.u8(..8) {
            0 => <[_; 2]>::from(body.split_at(self.random.usize(..=len))).into(),
            _ => vec![&body[..]],
        };
        match T::offer(&mut self.socket, call, &to.to_string(), &frames) {
            Ok(()) => self.books.sent.push(Arrival { number, len, frames: frames.len() }),
            Err(Error::UnknownPeer(_)) if self.books.accounts[to].is_leaving => return,
            Err(Error::WouldBlock | Error::TimedOut) if !matches!(call, Call::Plain) => return,
            Err(error) => panic!("{error}"),
        }
        for (at, account) in self.books.accounts.iter_mut().enumerate() {
            if at == to || T::TYPE != SocketType::Router {
                account.meant.push(number);
            }
        }
    }
}

impl Books {
    fn staying(&self) -> impl Iterator<Item = usize> {
        (0..self.accounts.len()).filter(|&at| !self.accounts[at].is_leaving)
    }

    fn note(&mut self, event: &Event) {
        let (peer, dropped) = match event {
            Event::PeerResumed { peer, dropped } | Event::Disconnected { peer, dropped, .. } => {
                (peer, dropped)
            }
            Event::Overflowed { .. } | Event::HandshakeFailed { .. } => panic!("{event}"),
            _ => return,
        };
        let mut accounts = self.accounts.iter_mut();
        let account = accounts.find(|account| account.endpoint == *peer.endpoint()).unwrap();
        account.missed += dropped;
        account.is_connected = ending(event).is_none();
        if account.is_leaving && !account.is_connected {
            self.sent_before_a_departure = self.sent.len();
        }
    }

    #[track_caller]
    fn check_ledger(&self, stats: &Stats) {
        let Stats { sent, copies, written, queued, dropped, unmatched, conflated, .. } = *stats;
        assert_eq!(sent, self.sent.len() as u64, "{stats:?}");
        assert_eq!(copies, written + queued + dropped + unmatched + conflated, "{stats:?}");
    }

    /// Whole, once, in order, and to the right receiver.
    fn check_arrivals(&self, sender: SocketType, reports: &[Report]) {
        let mut has_arrived = vec![false; self.sent.len()];
        for (account, report) in self.accounts.iter().zip(reports) {
            let mut latest = None;
            for &arrival in &report.arrivals {
                let number = arrival.number as usize;
                assert_eq!(arrival, self.sent[number]);
                // A PUSH hands on what it had queued for a receiver that left.
                let may_be_late =
                    sender == SocketType::Push && number < self.sent_before_a_departure;
                assert!(latest < Some(number) || may_be_late, "{number} came after {latest:?}");
                latest = latest.max(Some(number));
                if sender == SocketType::Push {
                    assert!(!has_arrived[number], "{number} came twice");
                    has_arrived[number] = true;
                } else {
                    assert!(
                        account.meant.binary_search(&arrival.number).is_ok(),
                        "{number} strayed"
                    );
                }
            }
        }
    }

    fn check_losses(&self, sender: SocketType, plan: Plan, stats: &Stats, reports: &[Report]) {
        assert_eq!((stats.queued, stats.unmatched), (0, 0));
        assert!(stats.conflated == 0 || plan.policy == Policy::Conflate);
        if sender == SocketType::Pub {
            // A receiver that is leaving may or may not have been counted in.
            let meant = |at: usize| self.accounts[at].meant.len() as u64;
            let (least, most) = (self.staying().map(meant), (0..reports.len()).map(meant));
            assert!((least.sum()..=most.sum()).contains(&stats.copies));
        } else {
            assert_eq!(stats.copies, stats.sent);
        }

        let read = reports.iter().map(|report| report.arrivals.len() as u64 + report.discarded);
        let lost = stats.written.checked_sub(read.sum()).expect("more arrived than was written");
        match plan.departures {
            Departures::None => {
                assert_eq!((lost, stats.unconfirmed_bytes), (0, 0));
                assert!(
                    stats.dropped == 0 || matches!(plan.policy, Policy::PassOver | Policy::Drop)
                );
            }
            Departures::Closed => assert!(lost == 0 || stats.unconfirmed_bytes > 0, "{lost} lost"),
            // The sender cannot know what a receiver had read, and not yet reported, when it died.
            Departures::Killed => {}
        }

        if sender != SocketType::Push && plan.policy != Policy::Conflate {
            for at in self.staying() {
                let Account { meant, missed, .. } = &self.accounts[at];
                let gaps = (meant.len() - reports[at].arrivals.len()) as u64;
                assert_eq!(gaps, *missed, "the gaps of receiver {at}");
                assert!(gaps == 0 || plan.policy != Policy::Wait);
            }
        }
    }
}
