//! Two connections under random calls, split reads, short writes, stalls and cuts.
//!
//! Messages arrive whole, in order and once. None is missing unless the link broke, and then each
//! one whose bytes all arrived is still delivered.

use std::{collections::VecDeque, time::Duration};

use fastrand::Rng;
use zmtp_core::{
    Error, Heartbeat, Message, SocketType, mechanism::Mechanism, pattern::Subscription,
};

use crate::support::*;

const RUNS: u64 = 1000;
const STEPS: usize = 600;
const TICK: Duration = Duration::from_millis(100);

/// One side, with the bytes on their way from it to the other.
struct End {
    side: Side,
    is_subscriber: bool,
    is_paused: bool,
    /// Subscriptions that the connection has queued but not yet handed over.
    queued: Vec<Message>,
    /// Each message sent, with a length of the stream that is sure to hold all of it.
    sent: Vec<(Message, usize)>,
    /// The lengths at which the stream is known to be between messages.
    borders: Vec<usize>,
    unwritten: VecDeque<u8>,
    in_flight: VecDeque<u8>,
    produced: usize,
    arrived: usize,
}

impl End {
    fn new(
        socket_type: SocketType,
        mechanism: &Mechanism,
        is_patient: bool,
        rng: &mut Rng,
    ) -> Self {
        let mut config = config(socket_type, mechanism);
        let [timeout, ttl] = match is_patient {
            true => [Duration::MAX, Duration::ZERO],
            false => [rng.u32(3..30) * TICK, rng.u32(0..30) * TICK],
        };
        config.handshake_timeout = timeout.saturating_mul(2);
        config.heartbeat =
            rng.bool().then(|| Heartbeat::new(rng.u32(1..5) * TICK, timeout).ttl(ttl));
        Self {
            side: Side::seeded(config, rng.u64(..)),
            is_subscriber: socket_type == SocketType::XSub,
            is_paused: false,
            queued: Vec::new(),
            sent: Vec::new(),
            borders: Vec::new(),
            unwritten: VecDeque::new(),
            in_flight: VecDeque::new(),
            produced: 0,
            arrived: 0,
        }
    }

    fn produce(&mut self, bytes: Vec<u8>, messages: impl IntoIterator<Item = Message>) {
        self.produced += bytes.len();
        self.unwritten.extend(bytes);
        self.borders.push(self.produced);
        self.sent.extend(messages.into_iter().map(|message| (message, self.produced)));
    }

    fn poll_transmit(&mut self) {
        let (bytes, mut subscriptions) = (self.side.transmit(), std::mem::take(&mut self.queued));
        if self.side.error.is_some() {
            subscriptions.clear();
        }
        self.produce(bytes, subscriptions);
    }

    fn send(&mut self, rng: &mut Rng) {
        // Our side of the handshake goes first, but later commands may be overtaken.
        if self.sent.is_empty() {
            self.poll_transmit();
        }
        let message: Message = (0..rng.usize(1..4)).map(|_| random_body(rng)).collect();
        let sealed = self.side.seal(message.as_ref().encoded());
        self.produce(sealed, [message]);
    }

    fn subscribe(&mut self, rng: &mut Rng) {
        let frame = [vec![rng.u8(0..2)], random_body(rng)].concat();
        self.side.connection.send_subscription(Subscription::from_frame(&frame).unwrap());
        self.queued.push(Message::from_iter([frame]));
    }

    fn write(&mut self, most: usize) {
        self.in_flight.extend(self.unwritten.drain(..most.min(self.unwritten.len())));
    }

    fn read_from(&mut self, other: &mut End, most: usize) {
        // What comes after a failure does not count as having arrived.
        if self.side.error.is_none() {
            let bytes: Vec<u8> = other.in_flight.drain(..most.min(other.in_flight.len())).collect();
            other.arrived += bytes.len();
            self.side.feed(&bytes);
        }
    }

    fn check_received(&self, from: &End) {
        let received = &self.side.messages;
        assert!(
            received.iter().eq(from.sent.iter().map(|(message, _)| message).take(received.len()))
        );
        let arrived_whole = from.sent.iter().filter(|(_, end)| *end <= from.arrived);
        assert!(received.len() >= arrived_whole.count());
    }
}

fn random_body(rng: &mut Rng) -> Vec<u8> {
    let sizes = [0..1, 0..20, 0..20, 0..20, 215..265, 0..2000];
    let range = rng.choice(sizes).unwrap();
    let mut body = vec![0; rng.usize(range)];
    rng.fill(&mut body);
    body
}

fn step(ours: &mut End, theirs: &mut End, rng: &mut Rng) {
    let size = 1 << rng.u32(0..13);
    let size = rng.usize(1..=size);
    match rng.u8(0..20) {
        0 | 1 if ours.side.is_open() => ours.send(rng),
        2 if ours.side.is_open() && ours.is_subscriber => ours.subscribe(rng),
        3..6 => ours.poll_transmit(),
        6..11 => ours.write(size),
        11..17 if !ours.is_paused => ours.read_from(theirs, size),
        17 => _ = ours.side.admit(),
        18 => {
            ours.is_paused = rng.u8(0..4) == 0;
            ours.side.connection.set_reading_paused(ours.is_paused);
        }
        19 => {
            ours.side.wait(TICK);
            theirs.side.wait(TICK);
        }
        _ => {}
    }
}

#[derive(Debug, PartialEq)]
enum Ending {
    Complete,
    TimedOut,
    CutInHandshake,
    CutInMessage,
    CutBetweenMessages,
}

/// Returns how it ended for each side, and how many messages were delivered.
fn run(roles: &Roles, seed: u64) -> ([Ending; 2], usize) {
    use SocketType::*;
    let rng = &mut Rng::with_seed(seed);
    let types = rng.choice([[Dealer, Router], [XSub, XPub], [XPub, XSub]]).unwrap();
    let (is_patient, is_cut) = (rng.u8(0..3) > 0, rng.bool());
    let [mut a, mut b] = [0, 1].map(|role| End::new(types[role], &roles[role], is_patient, rng));
    for _ in 0..if is_cut { rng.usize(0..STEPS) } else { STEPS } {
        match rng.bool() {
            true => step(&mut a, &mut b, rng),
            false => step(&mut b, &mut a, rng),
        }
    }
    if !is_cut {
        // More rounds than the longest handshake has.
        for _ in 0..8 {
            flush(&mut a, &mut b);
            flush(&mut b, &mut a);
        }
    }
    let is_broken = is_cut || a.side.error.is_some() || b.side.error.is_some();
    let endings = [finish(&mut a, &b, is_broken), finish(&mut b, &a, is_broken)];
    assert!(!is_patient || !endings.contains(&Ending::TimedOut));
    (endings, a.side.messages.len() + b.side.messages.len())
}

fn flush(from: &mut End, to: &mut End) {
    from.side.admit();
    from.poll_transmit();
    from.write(usize::MAX);
    to.read_from(from, usize::MAX);
}

fn finish(ours: &mut End, theirs: &End, is_broken: bool) -> Ending {
    let was_in_handshake = ours.side.peer.is_none();
    ours.side.end();
    ours.check_received(theirs);
    let received = ours.side.messages.len();
    match &ours.side.error {
        None if !is_broken => {
            assert_eq!(received, theirs.sent.len());
            Ending::Complete
        }
        None => {
            // ZMTP cannot tell this from an orderly close; the driver reports the disconnection.
            assert!(!was_in_handshake);
            Ending::CutBetweenMessages
        }
        Some(error) if !is_broken => panic!("a sound link failed: {error}"),
        Some(Error::HandshakeTimeout | Error::HeartbeatTimeout) => Ending::TimedOut,
        Some(Error::Truncated) => {
            assert!(!theirs.borders.contains(&theirs.arrived));
            Ending::CutInMessage
        }
        Some(
            Error::ClosedInGreeting
            | Error::ClosedInHandshake { .. }
            | Error::ClosedAfterHello
            | Error::ClosedAfterLogin
            | Error::ClosedByClient,
        ) if was_in_handshake => Ending::CutInHandshake,
        Some(error) => panic!("an honest peer was blamed: {error}"),
    }
}

fn simulate(roles: &Roles) {
    let (mut endings, mut delivered) = (Vec::new(), 0);
    for seed in 0..RUNS {
        // The output of a test is shown only if it fails, and then ends with the guilty seed.
        println!("seed {seed}");
        let (ended, messages) = run(roles, seed);
        endings.extend(ended);
        delivered += messages;
    }
    use Ending::*;
    for ending in [Complete, TimedOut, CutInHandshake, CutInMessage, CutBetweenMessages] {
        assert!(endings.contains(&ending), "no run ended as {ending:?}");
    }
    assert!(delivered > 1000, "only {delivered} messages were delivered");
}

#[test]
fn null_loses_nothing_in_silence() {
    simulate(&NULL);
}

#[test]
fn plain_loses_nothing_in_silence() {
    simulate(&plain());
}

#[test]
fn curve_loses_nothing_in_silence() {
    simulate(&curve());
}
