//! One run of one contender: starts its processes, leads them through the stages, and ends them.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::{self, Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use anyhow::{Context, Result};
use harness::{Job, Measurement, Pattern, Report, Role, Transport};
use nix::time::ClockId;
use nix::unistd::Pid;

use crate::contenders::Contender;
use crate::rows::Row;

/// How long a run may take, besides its warm-up and window.
const PATIENCE: Duration = Duration::from_secs(4);

#[derive(Clone)]
pub enum Outcome {
    Measured(Sample),
    Unsupported,
    TimedOut,
    Failed(String),
}

#[derive(Clone, Copy)]
pub struct Sample {
    pub measurement: Measurement,
    /// CPU time of all the processes over the window, divided by its length.
    pub cores: f64,
}

pub fn run(row: &Row, contender: &Contender, window: Duration) -> Result<Outcome> {
    let (roles, listeners): (&[Role], _) = match (row.work.pattern, row.work.transport) {
        (Pattern::Proxied, _) => (&[Role::Sink, Role::Proxy, Role::Source], 2),
        (_, Transport::Inproc) => (&[Role::Both], 1),
        _ => (&[Role::Sink, Role::Source], 1),
    };
    let [source_endpoint, behind_proxy] = endpoints(row.work.transport)?;
    let sink_endpoint = if listeners == 2 { behind_proxy } else { source_endpoint.clone() };
    let window = window * row.window_factor;
    let mut job = Job {
        entry: contender.entry.clone(),
        work: row.work,
        role: Role::Source,
        source_endpoint,
        sink_endpoint,
        warm_up: window / 4,
        window,
    };
    let (sender, reports) = mpsc::channel();
    let mut processes = Processes(Vec::new());
    for &role in roles {
        job.role = role;
        processes.start(contender, &job, sender.clone())?;
    }
    let deadline = Instant::now() + PATIENCE + job.warm_up + window;
    let outcome = processes.lead(&reports, listeners, deadline);
    drop(processes);
    if let Some(path) = job.source_endpoint.strip_prefix("ipc://") {
        // It is missing if the contender never bound.
        let _ = fs::remove_file(path);
    }
    outcome
}

fn endpoints(transport: Transport) -> Result<[String; 2]> {
    Ok(match transport {
        Transport::Tcp => {
            let free = [TcpListener::bind("127.0.0.1:0")?, TcpListener::bind("127.0.0.1:0")?];
            [free[0].local_addr()?, free[1].local_addr()?].map(|address| format!("tcp://{address}"))
        }
        Transport::Ipc => {
            let directory = env::temp_dir();
            [1, 2].map(|n| format!("ipc://{}/compare-{}-{n}", directory.display(), process::id()))
        }
        Transport::Inproc => [1, 2].map(|n| format!("inproc://compare-{n}")),
    })
}

struct Processes(Vec<Child>);

impl Processes {
    fn start(&mut self, contender: &Contender, job: &Job, reports: Sender<Report>) -> Result<()> {
        let mut child = Command::new(&contender.program)
            .arg(serde_json::to_string(job)?)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let output = child.stdout.take().context("no pipe")?;
        self.0.push(child);
        thread::spawn(move || {
            let lines = BufReader::new(output).lines().map_while(Result::ok);
            // An implementation may print lines of its own.
            let said = lines.filter_map(|line| serde_json::from_str(&line).ok());
            let end = Report::Failed("the process ended".into());
            said.chain([end]).all(|report| reports.send(report).is_ok())
        });
        Ok(())
    }

    fn lead(
        &mut self,
        reports: &Receiver<Report>,
        mut listeners: usize,
        deadline: Instant,
    ) -> Result<Outcome> {
        let mut start = (Instant::now(), Duration::ZERO);
        let mut cores = 0.0;
        while let Ok(report) = reports.recv_timeout(deadline - Instant::now()) {
            match report {
                Report::Listening if listeners > 1 => listeners -= 1,
                Report::Listening | Report::Connected => self.next_stage(),
                Report::Started => start = (Instant::now(), self.cpu_time()?),
                Report::Stopped => {
                    cores = (self.cpu_time()? - start.1).div_duration_f64(start.0.elapsed());
                }
                Report::Measured(measurement) => {
                    return Ok(Outcome::Measured(Sample { measurement, cores }));
                }
                Report::Unsupported => return Ok(Outcome::Unsupported),
                Report::Failed(reason) => return Ok(Outcome::Failed(reason)),
            }
        }
        Ok(Outcome::TimedOut)
    }

    fn next_stage(&mut self) {
        for input in self.0.iter_mut().filter_map(|child| child.stdin.as_mut()) {
            // If the process has ended, its reader says so.
            let _ = writeln!(input);
        }
    }

    fn cpu_time(&self) -> Result<Duration> {
        let clock = |child: &Child| ClockId::pid_cpu_clock_id(Pid::from_raw(child.id() as i32));
        (self.0.iter()).map(|child| Ok(Duration::from(clock(child)?.now()?))).sum()
    }
}

impl Drop for Processes {
    fn drop(&mut self) {
        // All first, so that none lives to complain about the others.
        self.0.iter_mut().for_each(|child| _ = child.kill());
        self.0.iter_mut().for_each(|child| _ = child.wait());
    }
}
