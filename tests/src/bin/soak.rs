//! Runs a PUB, a PULL and a ROUTER for minutes, while their peers come, go, freeze and are killed.
//! It checks every sequence number, and that memory, threads and descriptors level off. Linux only.
//!
//! Usage: `cargo run --release -p zmtp-tests --bin soak -- [SECONDS [MESSAGES_PER_SECOND]]`

use std::{
    collections::HashMap,
    env, fs,
    os::unix::process::ExitStatusExt,
    panic,
    process::{self, Command, Output, Stdio},
    sync::{
        Condvar, Mutex, OnceLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    thread,
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, kill_process, set_parent_process_death_signal};
use zmtp_mio::{
    Context, Error, Monitor, Pub, Pull, Push, Req, Result, Router, Socket, Sub, kind::Kind,
};
use zmtp_tests::{PATIENCE, TCP, pending};

/// Messages are sent in a burst for each step.
const STEP: Duration = Duration::from_millis(20);

/// How much the resident size may grow after the first third of the run.
const GROWTH_KIB: usize = 32 * 1024;

static VISITORS_EVENTS: OnceLock<Monitor> = OnceLock::new();

#[derive(Default)]
struct Tally {
    /// The number of messages from each pusher so far.
    pulled: Mutex<HashMap<u64, u64>>,
    changed: Condvar,
    visits: AtomicU64,
    kills: AtomicU64,
    freezes: AtomicU64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Fate {
    Killed,
    Frozen,
    Spared,
}

fn main() -> Result<()> {
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        report(panic);
        tell_visitors_events();
        process::exit(1);
    }));
    let arguments: Vec<String> = env::args().skip(1).collect();
    let number = |at: usize, default| {
        (arguments.get(at)).map_or(default, |text| text.parse().expect("arguments are numbers"))
    };
    match &arguments[..] {
        [part, endpoint, _, _, _] => {
            let outcome = visit(part, endpoint, number(2, 0), number(3, 0), number(4, 0));
            tell_visitors_events();
            outcome
        }
        _ => {
            let burst = (number(1, 20_000) as f64 * STEP.as_secs_f64()).ceil() as u64;
            host(Duration::from_secs(number(0, 180)), burst)
        }
    }
}

/// The last events that `monitor` holds, one a line.
fn latest(monitor: &Monitor) -> String {
    let lines: Vec<String> = pending(monitor).map(|event| format!("{event}\n")).collect();
    lines[lines.len().saturating_sub(30)..].concat()
}

fn tell_visitors_events() {
    eprint!("{}", VISITORS_EVENTS.get().map(latest).unwrap_or_default());
}

/// A sender's id and a sequence number, then a filling. Most are small, and a few are large.
fn message(id: u64, sequence: u64) -> Vec<u8> {
    let len = if sequence % 5003 == 17 {
        600_000
    } else if sequence % 101 == 3 {
        20_000
    } else {
        sequence % 300
    };
    [&id.to_be_bytes()[..], &sequence.to_be_bytes(), &vec![sequence as u8; len as usize]].concat()
}

fn check(body: &[u8]) -> (u64, u64) {
    let field = |at: usize| u64::from_be_bytes(body[at..at + 8].try_into().unwrap());
    assert!(body == message(field(0), field(8)), "a message is damaged");
    (field(0), field(8))
}

fn paced(count: u64, burst: u64) -> impl Iterator<Item = u64> {
    (0..count).inspect(move |n| {
        if n % burst == 0 {
            thread::sleep(STEP);
        }
    })
}

fn visit(part: &str, endpoint: &str, id: u64, count: u64, burst: u64) -> Result<()> {
    fn connect<T: Kind>(endpoint: &str) -> Result<Socket<T>> {
        let mut socket = Context::new()?.socket()?;
        VISITORS_EVENTS.get_or_init(|| socket.monitor());
        socket.connect(endpoint).map(|()| socket)
    }
    set_parent_process_death_signal(Some(Signal::KILL)).unwrap();
    match part {
        "subscriber" => {
            let mut socket = connect::<Sub>(endpoint)?;
            socket.subscribe("")?;
            let mut next = || socket.recv_ref_timeout(PATIENCE).map(|message| check(&message[0]).1);
            let first = next()?;
            for expected in first + 1..first + count {
                assert_eq!(next()?, expected, "a subscriber's sequence broke");
            }
        }
        "pusher" => {
            let mut socket = connect::<Push>(endpoint)?;
            paced(count, burst).try_for_each(|n| socket.send(message(id, n)))?;
            socket.close()?;
        }
        _ => {
            let mut socket = connect::<Req>(endpoint)?;
            for n in paced(count / 50, burst.div_ceil(50)) {
                assert_eq!(check(&socket.request_timeout(message(id, n), PATIENCE)?[0]), (id, n));
            }
        }
    }
    Ok(())
}

/// Starts one visitor after another, until the time is up. `events` are those of their host.
fn send_visitors(
    part: &str,
    endpoint: &str,
    events: &Monitor,
    burst: u64,
    until: Instant,
    tally: &Tally,
) {
    while Instant::now() < until {
        let (id, steps) = (tally.visits.fetch_add(1, Relaxed), fastrand::u32(1..100));
        let count = u64::from(steps) * burst;
        let mut visitor = Command::new(env::current_exe().unwrap())
            .args([part, endpoint])
            .args([id, count, burst].map(|number| number.to_string()))
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        thread::sleep(STEP * fastrand::u32(..steps));
        let fate = fastrand::choice([Fate::Killed, Fate::Frozen, Fate::Spared, Fate::Spared]);
        let fate = fate.unwrap();
        match fate {
            Fate::Killed => {
                tally.kills.fetch_add(1, Relaxed);
                visitor.kill().unwrap();
            }
            Fate::Frozen => {
                tally.freezes.fetch_add(1, Relaxed);
                kill_process(Pid::from_child(&visitor), Signal::STOP).unwrap();
                thread::sleep(STEP * fastrand::u32(..150));
                kill_process(Pid::from_child(&visitor), Signal::CONT).unwrap();
            }
            Fate::Spared => {}
        }
        let Output { status, stderr, .. } = visitor.wait_with_output().unwrap();
        let story = || {
            format!(
                "{part} {id} of {endpoint} was {fate:?}, and ended with {status}. It said:\n{}\
                 The host's last events:\n{}",
                String::from_utf8_lossy(&stderr),
                latest(events)
            )
        };
        if fate == Fate::Killed && status.signal() == Some(Signal::KILL.as_raw()) {
            continue;
        }
        assert!(status.success(), "{}", story());
        if part == "pusher" {
            let is_short = |pulled: &mut HashMap<u64, u64>| pulled.get(&id) != Some(&count);
            let waited = (tally.changed).wait_timeout_while(
                tally.pulled.lock().unwrap(),
                PATIENCE,
                is_short,
            );
            assert_eq!(waited.unwrap().0.remove(&id), Some(count), "a tail is lost: {}", story());
        }
    }
}

/// What a receive call gave, or nothing once the run is over.
fn unless_stopped<T>(received: Result<T>) -> Option<T> {
    match received {
        Err(Error::Interrupted) => None,
        other => Some(other.unwrap()),
    }
}

#[derive(Debug)]
struct Usage {
    resident_kib: usize,
    threads: usize,
    descriptors: usize,
}

impl Usage {
    fn now() -> Self {
        let status = fs::read_to_string("/proc/self/status").unwrap();
        let mut resident = status.split_whitespace().skip_while(|word| *word != "VmRSS:");
        Self {
            resident_kib: resident.nth(1).unwrap().parse().unwrap(),
            threads: fs::read_dir("/proc/self/task").unwrap().count(),
            descriptors: fs::read_dir("/proc/self/fd").unwrap().count(),
        }
    }
}

fn bind_twice<T: Kind>(context: &Context) -> Result<(Socket<T>, [String; 2])> {
    let mut socket = context.socket::<T>()?;
    let endpoints = [socket.bind(TCP)?, socket.bind("ipc://*")?];
    Ok((socket, endpoints.map(|endpoint| endpoint.to_string())))
}

fn host(duration: Duration, burst: u64) -> Result<()> {
    let (context, tally) = (Context::new()?, Tally::default());
    let (mut publisher, feeds) = bind_twice::<Pub>(&context)?;
    let (mut pull, sinks) = bind_twice::<Pull>(&context)?;
    let (mut router, services) = bind_twice::<Router>(&context)?;
    let (start, before, stops) =
        (Instant::now(), Usage::now(), [pull.interrupter(), router.interrupter()]);
    let (tally, mut early_peak) = (&tally, 0);
    let events = [publisher.monitor(), pull.monitor(), router.monitor()];

    thread::scope(|scope| {
        scope.spawn(|| {
            while let Some(message) = unless_stopped(pull.recv_ref()) {
                let ((id, sequence), mut pulled) =
                    (check(&message[0]), tally.pulled.lock().unwrap());
                assert_eq!(
                    pulled.insert(id, sequence + 1).unwrap_or(0),
                    sequence,
                    "the sequence of pusher {id} broke"
                );
                tally.changed.notify_all();
            }
        });
        scope.spawn(|| {
            while let Some((client, request)) = unless_stopped(router.recv()) {
                let sent = router.send_multipart_to(&client, &request);
                assert!(matches!(sent, Ok(()) | Err(Error::UnknownPeer(_))), "{sent:?}");
            }
        });
        let mut lanes = Vec::new();
        for (part, endpoints, events) in [
            ("subscriber", &feeds, &events[0]),
            ("subscriber", &feeds, &events[0]),
            ("pusher", &sinks, &events[1]),
            ("client", &services, &events[2]),
        ] {
            for endpoint in endpoints {
                lanes.push(scope.spawn(move || {
                    send_visitors(part, endpoint, events, burst, start + duration, tally)
                }));
            }
        }
        let mut next_report = start;
        for n in paced(u64::MAX, burst).take_while(|_| !lanes.iter().all(|lane| lane.is_finished()))
        {
            publisher.send(message(0, n)).unwrap();
            if n % burst == 0 && Instant::now() >= next_report {
                next_report += duration / 12;
                let usage = Usage::now();
                println!("{:4} s: {n} published, {usage:?}", start.elapsed().as_secs());
                if start.elapsed() < duration / 3 {
                    early_peak = usage.resident_kib.max(early_peak);
                }
                assert!(usage.resident_kib <= early_peak + GROWTH_KIB, "memory keeps growing");
            }
        }
        stops.iter().for_each(|stop| stop.interrupt());
    });

    let settled_by = Instant::now() + PATIENCE;
    let after = loop {
        // What a killed pusher left may still be holding its connection.
        while pull.try_recv_ref().is_ok() {}
        let usage = Usage::now();
        if (usage.threads, usage.descriptors) == (before.threads, before.descriptors) {
            break usage;
        }
        assert!(Instant::now() < settled_by, "a leak: from {before:?} to {usage:?}");
        thread::sleep(STEP);
    };
    let [visits, kills, freezes] =
        [&tally.visits, &tally.kills, &tally.freezes].map(|count| count.load(Relaxed));
    println!("{visits} peers, {kills} killed and {freezes} frozen; at the end {after:?}");
    println!(
        "{} published, {} pulled, {} answered",
        publisher.close()?.sent,
        pull.close()?.received,
        router.close()?.sent
    );
    Ok(())
}
