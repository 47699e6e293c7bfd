//! The rows of the table and their goals.

use std::time::Duration;

use anyhow::{Result, ensure};
use harness::{Calls, Pattern, Security, Sizes, Transport, Work};

use crate::contenders::BARE;

pub struct Row {
    pub name: String,
    pub label: String,
    pub work: Work,
    pub goals: Vec<Goal>,
    /// Lengthens the window, for work that takes longer to settle or gives few samples.
    pub window_factor: u32,
}

/// To be `factor` times better than `rival`, by `metric`.
pub struct Goal {
    pub factor: f64,
    pub rival: Rival,
    pub metric: Metric,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Rival {
    BestPeer,
    Named(&'static str),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Metric {
    Rate,
    Median,
    P99,
    /// CPU time for each message.
    Cpu,
}

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;
const BEST: Rival = Rival::BestPeer;
const LIBZMQ: Rival = Rival::Named("libzmq");
const OMQ: Rival = Rival::Named("omq");

/// The rows that `patterns` name, or all of them.
pub fn select(patterns: &[String]) -> Result<Vec<Row>> {
    let matches = |pattern: &String, row: &Row| match pattern.strip_suffix('*') {
        Some(start) => row.name.starts_with(start),
        None => row.name == *pattern,
    };
    let mut rows: Vec<_> =
        [pipelines(), fans(), others(), latencies()].into_iter().flatten().collect();
    for pattern in patterns {
        let found = rows.iter().any(|row| matches(pattern, row));
        ensure!(found, "no row is called {pattern}; see --list");
    }
    rows.retain(|row| patterns.is_empty() || patterns.iter().any(|p| matches(p, row)));
    Ok(rows)
}

#[rustfmt::skip]
fn pipelines() -> Vec<Row> {
    let push = |size| Row::new("push", "PUSH/PULL", Pattern::Pipeline, Sizes::Fixed(size));
    let owned = |size| Row::new("owned", "PUSH/PULL, `recv`", Pattern::Pipeline, Sizes::Fixed(size)).calls(Calls::Owned);
    let mixed = |low, high| Row::new("push", "PUSH/PULL", Pattern::Pipeline, Sizes::Mixed(low, high));
    let ipc = Row::new("ipc", "PUSH/PULL, ipc", Pattern::Pipeline, Sizes::Fixed(64));
    let inproc = Row::new("inproc", "PUSH/PULL, inproc", Pattern::Pipeline, Sizes::Fixed(64));
    vec![
        push(16).goal(3.0, BEST),
        push(41).goal(3.0, BEST),
        push(64).goal(3.0, BEST),
        owned(16).goal(2.0, BEST),
        owned(64).goal(2.0, BEST),
        push(256).goal(1.5, BEST),
        push(700).goal(1.3, BEST),
        push(KIB).goal(1.3, BEST),
        push(5000).goal(1.0, BEST),
        push(16 * KIB).goal(1.0, BEST),
        push(150_000).goal(1.0, BEST),
        push(MIB).goal(1.0, BEST).goal(0.9, Rival::Named(BARE)),
        push(64 * MIB).goal(1.0, BEST).goal(0.9, Rival::Named(BARE)).window(6),
        mixed(16, KIB).goal(1.3, BEST),
        mixed(16, 64 * KIB).goal(1.0, BEST),
        ipc.transport(Transport::Ipc).goal(5.0, LIBZMQ).goal(5.0, OMQ),
        inproc.transport(Transport::Inproc).goal(2.0, BEST),
    ]
}

#[rustfmt::skip]
fn fans() -> Vec<Row> {
    let publish = |size| Row::new("pub", "PUB/SUB", Pattern::FanOut(1), Sizes::Fixed(size));
    let topic = |size| Row::new("topic", "PUB/SUB, topic frame", Pattern::Topic, Sizes::Fixed(size));
    let small = |name, label, pattern| Row::small(name, label, pattern).goal(2.0, BEST);
    vec![
        publish(64).goal(6.0, BEST),
        publish(100).goal(6.0, BEST),
        publish(KIB).goal(2.5, BEST),
        topic(100).goal(6.0, BEST),
        topic(KIB).goal(2.5, BEST),
        small("fan-out-8", "PUB to 8 subscribers", Pattern::FanOut(8)),
        small("fan-out-100", "PUB to 100 subscribers", Pattern::FanOut(100)).window(2),
        small("fan-out-1000", "PUB to 1,000 subscribers", Pattern::FanOut(1000)).window(3),
        small("fan-in-100", "100 senders to one PULL", Pattern::FanIn(100)).window(2),
        small("prefixes", "PUB, 100,000 prefixes", Pattern::Prefixes(100_000)),
    ]
}

#[rustfmt::skip]
fn others() -> Vec<Row> {
    let curve = |size| Row::new("curve", "PUSH/PULL, CURVE", Pattern::Pipeline, Sizes::Fixed(size)).curve();
    vec![
        Row::small("dealer", "DEALER/ROUTER, pipelined", Pattern::Pipelined).goal(2.0, BEST),
        Row::small("proxy", "PUSH/PULL through a proxy", Pattern::Proxied).goal(2.0, BEST),
        curve(64).goal(2.0, BEST),
        curve(16 * KIB).goal(2.0, BEST),
        Row::small("async-push", "PUSH/PULL, async", Pattern::Pipeline).calls(Calls::Async).goal(2.0, OMQ),
    ]
}

#[rustfmt::skip]
fn latencies() -> Vec<Row> {
    let micros = Duration::from_micros;
    let round_trip = |name, label, period| Row::small(name, label, Pattern::RoundTrip { period: micros(period) });
    let delay = |name, label, burst, period| {
        let row = Row::small(name, label, Pattern::Delay { burst, period: micros(period) });
        row.goal(1.0, LIBZMQ).goal_in(Metric::P99, 1.0, LIBZMQ)
    };
    vec![
        round_trip("rtt", "Round trip", 0).goal(2.0, BEST).goal_in(Metric::P99, 1.0, BEST),
        round_trip("rtt-no-spin", "Round trip, no spinning", 0).calls(Calls::NoSpin).goal(1.0 / 1.15, Rival::Named(BARE)),
        round_trip("rtt-paced", "Round trip, 1,000 a second", 1000).goal_in(Metric::Cpu, 1.0, LIBZMQ),
        round_trip("async-rtt", "Round trip, async", 0).calls(Calls::Async).goal(1.0 / 1.15, BEST),
        delay("delay-lone", "One way, a lone message", 1, 5000).window(3),
        delay("delay-burst-2", "One way, last of a burst of 2", 2, 3000).window(2),
        delay("delay-burst-10", "One way, last of a burst of 10", 10, 3000).window(2),
        delay("delay-paced-1k", "One way, 1,000 a second", 1, 1000),
        delay("delay-paced-100k", "One way, 100,000 a second", 1, 10),
    ]
}

impl Row {
    /// A row over TCP, named for its sizes.
    fn new(name: &str, label: &str, pattern: Pattern, sizes: Sizes) -> Self {
        let (short, long) = match sizes {
            Sizes::Fixed(size) => size_names(size),
            Sizes::Mixed(low, high) => {
                let (low, high) = (size_names(low), size_names(high));
                (format!("{}-to-{}", low.0, high.0), format!("{} to {}", low.1, high.1))
            }
        };
        Self {
            name: format!("{name}-{short}"),
            label: format!("{label}, {long}"),
            work: Work {
                pattern,
                sizes,
                transport: Transport::Tcp,
                security: Security::Null,
                calls: Calls::Any,
            },
            goals: Vec::new(),
            window_factor: 1,
        }
    }

    fn small(name: &str, label: &str, pattern: Pattern) -> Self {
        Self { name: name.into(), ..Self::new(name, label, pattern, Sizes::Fixed(64)) }
    }

    /// What the row is about: it picks each peer's best settings, and is the chart's ratio.
    pub fn metric(&self) -> Metric {
        match self.work.pattern.is_timed() {
            true => Metric::Median,
            false => Metric::Rate,
        }
    }

    fn goal(self, factor: f64, rival: Rival) -> Self {
        let metric = self.metric();
        self.goal_in(metric, factor, rival)
    }

    fn goal_in(mut self, metric: Metric, factor: f64, rival: Rival) -> Self {
        self.goals.push(Goal { factor, rival, metric });
        self
    }

    fn calls(mut self, calls: Calls) -> Self {
        self.work.calls = calls;
        self
    }

    fn transport(mut self, transport: Transport) -> Self {
        self.work.transport = transport;
        self
    }

    fn curve(mut self) -> Self {
        self.work.security = Security::Curve;
        self
    }

    fn window(self, window_factor: u32) -> Self {
        Self { window_factor, ..self }
    }
}

/// For the command line, and for the table.
fn size_names(size: usize) -> (String, String) {
    let (count, short, long) = match (size % MIB, size % KIB) {
        (0, _) => (size / MIB, "m", "MiB"),
        (_, 0) => (size / KIB, "k", "KiB"),
        _ => (size, "", "B"),
    };
    (format!("{count}{short}"), format!("{count} {long}"))
}
