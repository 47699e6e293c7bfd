//! A contender's side of the conversation with the runner.

use std::process::exit;
use std::sync::atomic::{AtomicU8, Ordering};
use std::time::Duration;
use std::{env, io, thread};

use anyhow::{Context, Result};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use serde::{Deserialize, Serialize};

use crate::{Library, Link, Side, Unsupported, Work, workloads};

/// The orders for one process of a run.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Job {
    /// The name of an [`Entry`].
    pub entry: String,
    pub work: Work,
    pub role: Role,
    /// Where the source and the sink meet the next process: the same, unless there is a proxy.
    pub source_endpoint: String,
    pub sink_endpoint: String,
    pub warm_up: Duration,
    pub window: Duration,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub enum Role {
    /// Sends the messages or the requests.
    Source,
    /// Receives or echoes them.
    Sink,
    Proxy,
    /// The source and the sink, a thread each.
    Both,
}

/// A line from a contender to the runner.
#[derive(Debug, Deserialize, Serialize)]
pub enum Report {
    Listening,
    /// Every receiving socket has had a probe.
    Connected,
    /// The warm-up is over.
    Started,
    /// The window is over.
    Stopped,
    Measured(Measurement),
    Unsupported,
    Failed(String),
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub struct Measurement {
    /// Messages a second.
    pub rate: f64,
    /// Of the timed messages; zero where only the rate is measured.
    pub median: Duration,
    pub p99: Duration,
}

impl Report {
    pub(crate) fn send(&self) {
        println!("{}", serde_json::to_string(self).expect("plain data"));
    }
}

/// Each line from the runner begins the next of these.
#[derive(Clone, Copy)]
pub(crate) enum Stage {
    Connect = 1,
    Send,
}

static LINES_READ: AtomicU8 = AtomicU8::new(0);

impl Stage {
    pub(crate) fn reached(self) -> bool {
        LINES_READ.load(Ordering::Relaxed) >= self as u8
    }
}

/// An implementation with one choice of settings, named `implementation/settings`.
pub type Entry = (&'static str, fn(&Job) -> Result<()>);

/// With a [`Job`] as the argument, runs it. With none, lists the entries.
pub fn main(entries: &[Entry]) -> Result<()> {
    let Some(job) = env::args().nth(1) else {
        entries.iter().for_each(|(name, _)| println!("{name}"));
        return Ok(());
    };
    let job: Job = serde_json::from_str(&job)?;
    // A thousand subscribers need more than the usual soft limit.
    let (_, most_files) = getrlimit(Resource::RLIMIT_NOFILE)?;
    setrlimit(Resource::RLIMIT_NOFILE, most_files, most_files)?;
    thread::spawn(|| {
        for _ in io::stdin().lines() {
            LINES_READ.fetch_add(1, Ordering::Relaxed);
        }
        // The runner is gone, and senders never stop by themselves.
        exit(1);
    });
    let entry = entries.iter().find(|(name, _)| *name == job.entry);
    let (_, run) = entry.context("no such entry")?;
    finish(run(&job))
}

fn finish(result: Result<()>) -> ! {
    match result {
        Ok(()) => Report::Failed("stopped early".into()),
        Err(error) if error.is::<Unsupported>() => Report::Unsupported,
        Err(error) => Report::Failed(format!("{error:#}")),
    }
    .send();
    exit(1)
}

impl Job {
    /// Plays this job's role until the runner ends the process.
    pub fn run(&self, library: impl Library) -> Result<()> {
        let source = || library.block_on(workloads::source(&library, self));
        let sink = || library.block_on(workloads::sink(&library, self));
        match self.role {
            Role::Source => source(),
            Role::Sink => sink(),
            Role::Proxy => library.block_on(workloads::proxy(&library, self)),
            Role::Both => thread::scope(|scope| {
                scope.spawn(|| finish(source()));
                finish(sink())
            }),
        }
    }

    /// The link to `endpoint`. For [`Side::Connect`], it waits until something listens there.
    pub(crate) async fn link<'a>(
        &self,
        library: &impl Library,
        side: Side,
        endpoint: &'a str,
    ) -> Link<'a> {
        while side == Side::Connect && !Stage::Connect.reached() {
            library.sleep(Duration::from_millis(1)).await;
        }
        Link { work: self.work, side, endpoint }
    }
}
