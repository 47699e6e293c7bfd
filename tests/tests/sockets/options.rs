//! The options that shape a connection. Those of one pattern are tested with it.

use std::{
    io::{Read, Write},
    net::TcpStream,
    time::Duration,
};

use zmtp_mio::*;
use zmtp_tests::*;

fn silent_client(endpoint: &Endpoint) -> TcpStream {
    let stream = TcpStream::connect(("127.0.0.1", endpoint.port().unwrap())).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream
}

#[test]
fn an_option_that_would_do_nothing_is_an_error() {
    let ctx = context();
    let misfits = [
        ("conflate", Options::new().conflate()),
        ("hold_for_subscribers", Options::new().hold_for_subscribers(BRIEFLY)),
        ("routing_id", named("id")),
        ("duplicate_id", Options::new().duplicate_id(DuplicateId::Refuse)),
        ("verbosity", Options::new().verbosity(Verbosity::All)),
        ("welcome", Options::new().welcome("hello")),
    ];
    for (name, options) in misfits {
        let error = ctx.socket_with::<Rep>(options).unwrap_err();
        let expected = format!("the option {name} does not apply to a REP socket");
        assert_eq!(error.to_string(), expected);
    }
    assert_is!(
        ctx.socket_with::<Pull>(Options::new().when_full(WhenFull::Drop)),
        Err(Error::UnsupportedOption { option: "when_full", .. })
    );
}

#[test]
fn the_extremes_of_every_option_still_carry_messages() {
    let forever = Duration::MAX;
    let largest = Options::new()
        .queue_limit(usize::MAX)
        .stall_timeout(forever)
        .linger(forever)
        .reconnect(forever, forever)
        .keepalive(forever)
        .heartbeat(Heartbeat::new(forever, forever).ttl(forever))
        .handshake_timeout(forever)
        .max_handshakes(usize::MAX)
        .max_message_size(usize::MAX)
        .max_frames(usize::MAX)
        .max_subscriptions(usize::MAX, usize::MAX)
        .spin(forever);
    let smallest = Options::new()
        .queue_limit(0)
        .stall_timeout(Duration::ZERO)
        .reconnect(Duration::ZERO, Duration::ZERO)
        .keepalive(Duration::ZERO)
        .heartbeat(Heartbeat::new(Duration::ZERO, forever))
        .max_handshakes(0)
        .max_frames(0)
        .spin(Duration::ZERO);
    for options in [largest, smallest] {
        let (mut publisher, mut sub) =
            context().joined_with::<XPub, Sub>(TCP, options.clone(), options);
        sub.subscribe("").unwrap();
        assert_eq!(next(&mut publisher), [b"\x01"]);
        for len in [8, 100_000, 8, 3_000_000] {
            publisher.send_timeout(numbered(7, len), PATIENCE).unwrap();
            assert_eq!(next(&mut sub)[0].len(), len);
        }
        publisher.close().unwrap();
    }
}

#[test]
fn the_delay_between_attempts_doubles_and_a_handshake_resets_it() {
    let (ctx, folder) = (context(), tempfile::tempdir().unwrap());
    let endpoint = format!("ipc://{}/s", folder.path().display());
    let millis = Duration::from_millis;
    let push = ctx.dialing::<Push>(&endpoint, Options::new().reconnect(millis(4), millis(20)));
    let events = push.monitor();
    for _ in 0..2 {
        for full in [4, 8, 16, 20, 20].map(millis) {
            let delay = expect_event!(events, Event::Retrying { delay, .. } => *delay);
            assert!((full * 3 / 4..=full).contains(&delay), "{delay:?} of {full:?}");
        }
        let mut pull = ctx.socket::<Pull>().unwrap();
        pull.bind(&endpoint).unwrap();
        expect_event!(events, Event::HandshakeDone { .. });
    }
}

#[test]
fn the_handshake_timeout_ends_a_silent_connection() {
    let (pull, endpoint) = context().bound::<Pull>(TCP, Options::new().handshake_timeout(BRIEFLY));
    let mut client = silent_client(&endpoint);
    client.set_read_timeout(Some(Duration::from_secs(8))).unwrap();
    client.read_to_end(&mut Vec::new()).expect("the default is 10 s");
    assert_eq!(next_failure(&pull.monitor()), ProtocolError::HandshakeTimeout);
}

#[test]
fn a_newcomer_displaces_an_unfinished_handshake() {
    let ctx = context();
    let (pull, endpoint) = ctx.bound::<Pull>(TCP, Options::new().max_handshakes(1));
    let (events, _idler) = (pull.monitor(), silent_client(&endpoint));
    expect_event!(events, Event::Connected { .. });
    let _push = ctx.connected::<Push>(&endpoint, Options::new());
    expect_event!(events, Event::HandshakeFailed { reason: Reason::TooManyHandshakes, .. });
}

#[test]
fn heartbeats_end_a_connection_whose_peer_does_not_answer() {
    let options = Options::new().heartbeat(Heartbeat::new(BRIEFLY, BRIEFLY));
    let (pull, endpoint) = context().bound::<Pull>(TCP, options);
    let mut greeting = b"\xff\0\0\0\0\0\0\0\0\x7f\x03\x01NULL".to_vec();
    greeting.resize(64, 0);
    let mut client = silent_client(&endpoint);
    client.write_all(&greeting).unwrap();
    client.write_all(b"\x04\x1a\x05READY\x0bSocket-Type\0\0\0\x04PUSH").unwrap();
    assert_eq!(next_failure(&pull.monitor()), ProtocolError::HeartbeatTimeout);
}

#[test]
fn a_message_at_a_limit_arrives_and_one_past_it_ends_the_connection() {
    let limited = Options::new().max_message_size(100).max_frames(4);
    let cases = [
        (vec![101], ProtocolError::MessageTooLarge { limit: 100 }),
        (vec![50, 51], ProtocolError::MessageTooLarge { limit: 100 }),
        (vec![0; 5], ProtocolError::TooManyFrames { limit: 4 }),
    ];
    for (lengths, error) in cases {
        let (mut pull, mut push) =
            context().joined_with::<Pull, Push>(TCP, limited.clone(), Options::new());
        push.send_multipart([[7; 25]; 4]).unwrap();
        push.send_multipart(lengths.into_iter().map(|len| vec![0; len])).unwrap();
        assert_eq!(next_failure(&pull.monitor()), error);
        assert_eq!(next(&mut pull), [[7; 25]; 4]);
        assert_is!(pull.try_recv(), Err(Error::WouldBlock));
    }
}

#[test]
fn a_subscriber_past_a_limit_is_disconnected() {
    let cases = [
        (2, 100, ProtocolError::TooManySubscriptions { limit: 2 }),
        (100, 8, ProtocolError::SubscriptionsTooLarge { limit: 8 }),
    ];
    for (count, bytes, error) in cases {
        let limited = Options::new().max_subscriptions(count, bytes);
        let (mut publisher, mut sub) =
            context().joined_with::<XPub, Sub>(TCP, limited, Options::new());
        for prefix in ["aaaa", "bbbb"] {
            sub.subscribe(prefix).unwrap();
            assert_eq!(&next(&mut publisher)[0][1..], prefix.as_bytes());
        }
        sub.subscribe("c").unwrap();
        assert_eq!(next_failure(&publisher.monitor()), error);
    }
}

#[test]
fn properties_reach_the_peer() {
    let labelled = Options::new().property("X-Site", "north").property("X-Empty", "");
    let (mut pull, mut push) = context().joined_with::<Pull, Push>(TCP, Options::new(), labelled);
    assert!(pull.last_peer().is_none());
    push.send("hello").unwrap();
    next(&mut pull);
    let metadata = pull.last_peer().unwrap().metadata().unwrap();
    assert_eq!(metadata.get("x-site"), Some(&b"north"[..]));
    assert_eq!(metadata.get("X-Empty"), Some(&b""[..]));

    for name in ["Socket-Type".to_owned(), format!("X-{}", "n".repeat(254))] {
        let socket = context().socket_with::<Push>(Options::new().property(name, "v"));
        assert_is!(socket, Err(Error::PropertyName(_)));
    }
}

/// Options whose effect only the kernel can show.
#[cfg(target_os = "linux")]
mod kernel {
    use std::{fs, path::Path, sync::mpsc, thread};

    use super::*;

    /// The seconds until the first keepalive probe of the connection accepted on `port`.
    fn keepalive_timer(port: u16) -> Option<u64> {
        let table = fs::read_to_string("/proc/net/tcp").unwrap();
        table.lines().find_map(|line| {
            let columns: Vec<&str> = line.split_whitespace().collect();
            let is_ours = columns[1].ends_with(&format!(":{port:04X}")) && columns[3] == "01";
            let ticks = columns[5].strip_prefix("02:").filter(|_| is_ours)?;
            Some(u64::from_str_radix(ticks, 16).unwrap() / 100)
        })
    }

    #[test]
    fn keepalive_sets_the_kernels_timer() {
        let patient = Options::new().keepalive(Duration::from_secs(4000));
        for (options, seconds) in [(Options::new(), 0..30), (patient, 1000..4000)] {
            let ctx = context();
            let (_pull, endpoint) = ctx.bound::<Pull>(TCP, options);
            let _push = ctx.connected::<Push>(&endpoint, Options::new());
            let port = endpoint.port().unwrap();
            eventually(|| keepalive_timer(port).is_some_and(|left| seconds.contains(&left)));
        }
    }

    /// Waits until a thread that receives nothing shows `sign`, given its state and its CPU ticks.
    fn await_receiver(spin: Duration, sign: impl Fn(&str, u64) -> bool) {
        let (mut pull, _push) =
            context().joined_with::<Pull, Push>(TCP, Options::new().spin(spin), Options::new());
        let (interrupter, (tell, told)) = (pull.interrupter(), mpsc::channel());
        let receiver = thread::spawn(move || {
            tell.send(fs::read_link("/proc/thread-self").unwrap()).unwrap();
            // The first wait never spins, since no rhythm has been seen.
            while let Err(Error::TimedOut) = pull.recv_timeout(10 * BRIEFLY) {}
        });
        let stat = Path::new("/proc").join(told.recv().unwrap()).join("stat");
        eventually(|| {
            let stat = fs::read_to_string(&stat).unwrap();
            let columns: Vec<&str> = stat.rsplit_once(") ").unwrap().1.split(' ').collect();
            let ticks = columns[11..13].iter().map(|ticks| ticks.parse::<u64>().unwrap());
            sign(columns[0], ticks.sum())
        });
        interrupter.interrupt();
        receiver.join().unwrap();
    }

    #[test]
    fn a_receiver_spins_only_if_allowed_and_on_several_cpus() {
        let has_several_cpus = thread::available_parallelism().unwrap().get() > 1;
        await_receiver(Duration::ZERO, |state, _| state == "S");
        await_receiver(PATIENCE, |state, ticks| match has_several_cpus {
            true => ticks >= 2,
            false => state == "S",
        });
    }
}

#[test]
fn reading_reports_can_be_turned_off() {
    for reports in [true, false] {
        let options = Options::new().reading_reports(reports);
        let (_pull, push) = context().joined_with::<Pull, Push>(TCP, options, Options::new());
        let peer = expect_event!(push.monitor(), Event::HandshakeDone { peer } => peer.clone());
        assert_eq!(peer.metadata().unwrap().get("X-Reading-Reports").is_some(), reports);
    }
}
