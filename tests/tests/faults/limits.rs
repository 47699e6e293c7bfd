//! Each limit, at its default: a refusal with its reason, in bounded memory, while others are served.

use std::{io::Write, iter, net::Shutdown, sync::RwLock, thread};

use zmtp_core::wire::frame::Kind;
use zmtp_mio::{
    Admit, Endpoint, Event, Login, Options, ProtocolError as Fault, Pull, Push, Reason, Router,
    Security, SocketType,
};
use zmtp_tests::{raw::*, *};

use crate::{Suite, gauges};

#[derive(Debug, Clone, Copy)]
enum Cut {
    ForAFault,
    ByATakeover,
}

pub(crate) fn cases(suite: &mut Suite) {
    case!(suite, a_flood_of_subscriptions);
    case!(suite, a_flood_of_long_subscriptions);
    case!(suite, a_prefix_of_a_megabyte);
    case!(suite, an_absurd_length);
    case!(suite, a_length_within_the_limit_reserves_nothing);
    case!(suite, frames_that_add_up_past_the_limit);
    case!(suite, endless_frames);
    case!(suite, a_huge_handshake);
    case!(suite, a_handshake_that_drips_or_never_ends);
    case!(suite, an_old_or_foreign_protocol);
    case!(suite, a_flood_of_pings);
    case!(suite, a_flood_of_connections);
    case!(suite, a_flood_of_logins_whose_checks_hang);
    case!(suite, a_flood_of_messages_that_nobody_reads, socket_type in [SocketType::Pull, SocketType::Push, SocketType::Pub, SocketType::XPub]);
    case!(suite, senders_that_come_and_go_while_nobody_reads);
    case!(suite, senders_that_are_cut_off_while_nobody_reads, cut in [Cut::ForAFault, Cut::ByATakeover]);
    case!(suite, random_bytes, socket_type in [SocketType::Pull, SocketType::Pub]);
}

/// A bound socket, and a good peer of it.
struct Scene {
    target: Party,
    good: Party,
    endpoint: Endpoint,
    /// What an intruder says that it is.
    role: &'static str,
}

impl Scene {
    fn new(socket_type: SocketType, options: Options, memory: usize) -> Self {
        let partner = match socket_type {
            SocketType::Pull => SocketType::Push,
            SocketType::Push => SocketType::Pull,
            _ => SocketType::Sub,
        };
        let endpoint = Transport::Tcp.vacant();
        let mut scene = Self {
            target: Party::ours(Api::Blocking, socket_type, "", options).bind(&endpoint),
            good: Party::new(Peer::Libzmq, partner, "").connect(&endpoint),
            endpoint,
            role: partner.name(),
        };
        scene.assert_flows();
        gauges::cap_memory(memory);
        scene
    }

    fn of(socket_type: SocketType) -> Self {
        Self::new(socket_type, Options::new(), 8 * MIB)
    }

    /// Passes a new message between the target and its good peer.
    fn assert_flows(&mut self) {
        let (from, to) = match self.target.socket_type {
            SocketType::Pull => (&mut self.good, &mut self.target),
            _ => (&mut self.target, &mut self.good),
        };
        let start = std::time::Instant::now();
        let body = format!("{start:?}");
        loop {
            from.send(&body);
            if iter::from_fn(|| to.recv_timeout(ms(10))).any(|got| got == body.as_bytes()) {
                return;
            }
            assert!(start.elapsed() < PATIENCE, "the good peer is not served");
        }
    }

    /// Runs `intrude` on a thread, and keeps checking on the good peer meanwhile.
    fn during<T: Send>(&mut self, intrude: impl FnOnce() -> T + Send) -> T {
        let outcome = thread::scope(|scope| {
            let intruder = scope.spawn(intrude);
            while !intruder.is_finished() {
                self.assert_flows();
                // The good peer's own pace.
                thread::sleep(ms(2));
            }
            intruder.join().unwrap()
        });
        self.assert_flows();
        outcome
    }

    /// Writes `pieces` on a new connection until it is cut, and returns why it was.
    fn refusal(&mut self, pieces: impl IntoIterator<Item = Vec<u8>> + Send) -> Fault {
        let (mut monitor, mut intruder) = (self.target.monitor(), Raw::connect(&self.endpoint));
        let address = intruder.0.local_addr().ok();
        let reason = self.during(move || {
            let _ = pieces.into_iter().try_for_each(|piece| intruder.0.write_all(&piece));
            monitor.find_map(|event| match &event {
                Event::Disconnected { peer, .. } | Event::HandshakeFailed { peer, .. }
                    if peer.address() == address =>
                {
                    ending(&event)
                }
                _ => None,
            })
        });
        match reason.unwrap() {
            Reason::Protocol(fault) => fault,
            other => panic!("ended for another reason: {other}"),
        }
    }

    fn refusal_after_handshake(
        &mut self,
        pieces: impl IntoIterator<Item = Vec<u8>, IntoIter: Send>,
    ) -> Fault {
        self.refusal(iter::once(handshake(self.role)).chain(pieces))
    }
}

fn a_flood_of_subscriptions() {
    let mut scene = Scene::new(SocketType::Pub, Options::new(), 256 * MIB);
    let thousand =
        |n: u32| (n * 1000..(n + 1) * 1000).flat_map(|n| subscription(&n.to_be_bytes())).collect();
    let fault = scene.refusal_after_handshake((0..1001).map(thousand));
    assert_eq!(fault, Fault::TooManySubscriptions { limit: 1_000_000 });
    falls_to("bytes in use afterwards", 8 * MIB, gauges::memory);
}

fn a_flood_of_long_subscriptions() {
    let mut scene = Scene::new(SocketType::Pub, Options::new(), 80 * MIB);
    let fault =
        scene.refusal_after_handshake((0..2000).map(|n| subscription(&numbered(n, 64 * KIB))));
    assert_eq!(fault, Fault::SubscriptionsTooLarge { limit: 64 * MIB });
    falls_to("bytes in use afterwards", 8 * MIB, gauges::memory);
}

fn a_prefix_of_a_megabyte() {
    let mut scene = Scene::of(SocketType::Pub);
    let fault = scene.refusal_after_handshake([subscription(&vec![1; MIB])]);
    assert!(matches!(fault, Fault::CommandTooLarge { .. }), "{fault}");
    let fault = scene.refusal_after_handshake([message(&[&vec![1; MIB]])]);
    assert_eq!(fault, Fault::PrefixTooLong { limit: 64 * KIB });
}

fn an_absurd_length() {
    let mut scene = Scene::of(SocketType::Pull);
    for len in [(1 << 30) + 1, 1 << 40, i64::MAX as u64, u64::MAX] {
        let fault = scene.refusal_after_handshake([announce(Kind::Last, len)]);
        assert_eq!(fault, Fault::MessageTooLarge { limit: 1 << 30 });
        let fault = scene.refusal_after_handshake([announce(Kind::Command, len)]);
        assert!(matches!(fault, Fault::CommandTooLarge { .. }), "{fault}");
    }
}

fn a_length_within_the_limit_reserves_nothing() {
    let mut scene = Scene::of(SocketType::Pull);
    let monitor = scene.target.monitor();
    for arrived in [0, 100, 40 * KIB, MIB] {
        let mut intruder = Raw::join(&scene.endpoint, "PUSH");
        intruder.write(&[announce(Kind::Last, 1 << 30), vec![0; arrived]].concat());
        scene.assert_flows();
        drop(intruder);
        expect_event!(
            monitor,
            Event::Disconnected { reason: Reason::Protocol(Fault::Truncated), .. }
        );
    }
}

fn frames_that_add_up_past_the_limit() {
    let mut scene =
        Scene::new(SocketType::Pull, Options::new().max_message_size(4 * MIB), 12 * MIB);
    let more = [&[1, 255], &[0; 255][..]].concat().repeat(100);
    let fault = scene.refusal_after_handshake(iter::repeat_n(more, 1000));
    assert_eq!(fault, Fault::MessageTooLarge { limit: 4 * MIB });
}

fn endless_frames() {
    let fault = Scene::of(SocketType::Pull)
        .refusal_after_handshake(iter::repeat_n([1, 0].repeat(1000), 1000));
    assert_eq!(fault, Fault::TooManyFrames { limit: 65_536 });
}

fn a_huge_handshake() {
    let mut scene = Scene::of(SocketType::Pull);
    for len in [65 * KIB as u64, u64::MAX] {
        let fault = scene.refusal([greeting(), announce(Kind::Command, len)]);
        assert_eq!(fault, Fault::HandshakeTooLarge { limit: 64 * KIB });
    }
}

fn a_handshake_that_drips_or_never_ends() {
    let mut scene =
        Scene::new(SocketType::Pull, Options::new().handshake_timeout(ms(500)), 8 * MIB);
    assert_eq!(scene.refusal([]), Fault::HandshakeTimeout);
    assert_eq!(scene.refusal([greeting()]), Fault::HandshakeTimeout);
    // It would drip for ten minutes.
    let drops = iter::repeat_n(vec![0], 60_000).inspect(|_| thread::sleep(ms(10)));
    let start = [greeting(), announce(Kind::Command, 60_000)];
    assert_eq!(scene.refusal(start.into_iter().chain(drops)), Fault::HandshakeTimeout);
}

fn an_old_or_foreign_protocol() {
    let mut scene = Scene::of(SocketType::Pull);
    for (bytes, named) in [
        (&b"\x01\x00"[..], "ZMTP 1.0"),
        (b"\xff\0\0\0\0\0\0\0\x01\x7f\x01\x08\0\0", "ZMTP 2.0"),
        (b"GET / HTTP/1.1\r\n\r\n", "does not speak ZMTP"),
    ] {
        let fault = scene.refusal([bytes.to_vec()]);
        assert!(fault.to_string().contains(named), "{fault}");
    }
}

/// Pinging is no offence, but the answers that are not read must not pile up.
fn a_flood_of_pings() {
    let mut scene = Scene::new(SocketType::Pull, Options::new(), 2 * MIB);
    let mut intruder = Raw::join(&scene.endpoint, "PUSH");
    let pings = command("PING", &[0; 18]).repeat(1000);
    scene.during(|| (0..1000).for_each(|_| intruder.write(&pings)));
    intruder.write(&message(&[b"done"]));
    while scene.target.recv() != b"done" {}
}

fn a_flood_of_connections() {
    const SILENT: usize = 2500;
    let mut scene = Scene::of(SocketType::Pull);
    let (monitor, endpoint, before) =
        (scene.target.monitor(), scene.endpoint.clone(), gauges::descriptors());
    let _silent = scene.during(move || {
        let silent: Vec<_> = (0..SILENT).map(|_| Raw::connect(&endpoint)).collect();
        expect_event!(monitor, Event::HandshakeFailed { reason: Reason::TooManyHandshakes, .. });
        silent
    });
    // One more is open while the oldest is being displaced, and counting is not atomic.
    assert!(gauges::descriptors() - before - SILENT <= 1024 + 8);
    scene.good = Party::new(Peer::Libzmq, SocketType::Push, "").connect(&scene.endpoint);
    scene.assert_flows();
}

fn a_flood_of_logins_whose_checks_hang() {
    static DIRECTORY: RwLock<()> = RwLock::new(());
    let outage = DIRECTORY.write().unwrap();
    let admit = Admit::with(|_| DIRECTORY.read().ok().map(|_| "ann".into()));
    let options = Options::new().security(Security::plain_server(admit));
    let (mut pull, endpoint) = context().bound::<Pull>(Transport::Tcp.vacant(), options);
    let (monitor, threads) = (pull.monitor(), gauges::threads());
    let mut hello = [greeting(), command("HELLO", b"\x03ann\x00")].concat();
    hello[12..17].copy_from_slice(b"PLAIN");
    // Each client leaves, which frees its place among the handshakes but not its thread.
    let visit = || {
        let mut client = Raw::connect(&endpoint);
        client.write(&hello);
        client.leave();
        await_event(&monitor, ending)
    };
    (0..1024).for_each(|_| assert!(matches!(visit(), Reason::Protocol(Fault::ClosedByClient))));
    (0..100).for_each(|_| assert!(matches!(visit(), Reason::TooManyHandshakes)));
    assert_eq!(gauges::threads(), threads + 1024);

    drop(outage);
    falls_to("threads", threads, gauges::threads);
    let login = Security::plain_client(Login::new("ann", "").unwrap());
    context().dialing::<Push>(&endpoint, Options::new().security(login)).send("in").unwrap();
    assert_eq!(pull.recv_timeout(PATIENCE).unwrap(), ["in"]);
}

/// Writes up to 200 MiB, and stops early when the other side takes no more.
fn flood(intruder: &mut Raw) {
    let messages = message(&[&[2; KIB]]).repeat(64);
    intruder.0.set_write_timeout(Some(ms(500))).unwrap();
    let _ = (0..3200).try_for_each(|_| intruder.0.write_all(&messages));
}

fn a_flood_of_messages_that_nobody_reads(socket_type: SocketType) {
    let memory = if socket_type == SocketType::XPub { 72 * MIB } else { 8 * MIB };
    let mut scene = Scene::new(socket_type, Options::new(), memory);
    let mut intruder = Raw::join(&scene.endpoint, scene.role);
    flood(&mut intruder);
    scene.assert_flows();
}

fn senders_that_come_and_go_while_nobody_reads() {
    let options = Options::new().queue_limit(256 * KIB);
    let (mut pull, endpoint) =
        context().bound::<Pull>(Transport::Tcp.vacant(), options.handshake_timeout(PATIENCE));
    let (monitor, body) = (pull.monitor(), [7; 30 * KIB]);
    // Between them, those that have left may hold 16 queue limits.
    gauges::cap_memory(8 * MIB);
    let visit = |_| {
        let mut sender = Raw::connect(&endpoint);
        sender.write(&[handshake("PUSH"), message(&[&body])].concat());
        sender.0.shutdown(Shutdown::Write).unwrap();
        expect_event!(monitor, Event::Connected { .. });
        sender
    };
    let senders: Vec<Raw> = (0..500).map(visit).collect();
    // Once reading resumes, each connection that is still open may fill its own queue.
    gauges::cap_memory(500 * 160 * KIB);
    for _ in &senders {
        assert_eq!(pull.recv_timeout(PATIENCE).unwrap()[0], body);
    }
}

/// Unlike one that closes, a sender that is cut off leaves no descriptor to limit its successors.
fn senders_that_are_cut_off_while_nobody_reads(cut: Cut) {
    let (router, endpoint) =
        context().bound::<Router>(Transport::Tcp.vacant(), Options::new().queue_limit(64 * KIB));
    let monitor = router.monitor();
    let properties = b"\x0bSocket-Type\0\0\0\x06DEALER\x08Identity\0\0\0\x01a";
    let mut bytes = [greeting(), command("READY", properties), message(&[&[7; 30 * KIB]])].concat();
    if let Cut::ForAFault = cut {
        bytes.extend(announce(Kind::Last, u64::MAX));
    }
    gauges::cap_memory(4 * MIB);
    let mut senders = Vec::new();
    for _ in 0..500 {
        senders.push(Raw::connect(&endpoint));
        senders.last_mut().unwrap().write(&bytes);
        expect_event!(monitor, Event::Connected { .. });
    }
    assert!(router.peers() <= 1);
}

fn random_bytes(socket_type: SocketType) {
    let mut scene = Scene::of(socket_type);
    let monitor = scene.target.monitor();
    let mut random = fastrand::Rng::with_seed(1);
    for round in 0..500 {
        let mut bytes = handshake(scene.role);
        bytes.truncate([0, 11, 64, usize::MAX, usize::MAX][round % 5]);
        // Small values make flags and lengths that parse.
        let largest = [1, 7, 255][round % 3];
        bytes.extend(iter::repeat_with(|| random.u8(..=largest)).take(2000));
        let mut intruder = Raw::connect(&scene.endpoint);
        expect_event!(monitor, Event::Connected { .. });
        let _ = intruder.0.write_all(&bytes);
        drop(intruder);
        await_event(&monitor, ending);
    }
    scene.assert_flows();
}
