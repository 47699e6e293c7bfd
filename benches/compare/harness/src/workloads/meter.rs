//! The warm-up and the timed window of a run.

use std::time::{Duration, Instant};

use crate::{Job, Measurement, Report};

pub(super) struct Meter<'a> {
    job: &'a Job,
    phase: Phase,
    since: Instant,
    messages: usize,
    delays: Vec<Duration>,
}

enum Phase {
    WarmUp,
    Window,
    Over,
}

impl<'a> Meter<'a> {
    pub(super) fn new(job: &'a Job) -> Self {
        Self {
            job,
            phase: Phase::WarmUp,
            since: Instant::now(),
            messages: 0,
            delays: Vec::with_capacity(1 << 18),
        }
    }

    pub(super) fn record(&mut self, delay: Duration) {
        self.delays.push(delay);
    }

    /// Counts messages and reads the clock, so call it once a batch. It reports the result when
    /// the window ends; the workload goes on until the runner has read its CPU time.
    pub(super) fn count(&mut self, messages: usize) {
        self.messages += messages;
        let elapsed = self.since.elapsed();
        match self.phase {
            Phase::WarmUp if elapsed >= self.job.warm_up => {
                Report::Started.send();
                self.delays.clear();
                (self.phase, self.since, self.messages) = (Phase::Window, Instant::now(), 0);
            }
            Phase::Window if elapsed >= self.job.window => {
                Report::Stopped.send();
                self.phase = Phase::Over;
                self.delays.sort_unstable();
                let percentile = |p| self.delays.get(self.delays.len() * p / 100).copied();
                Report::Measured(Measurement {
                    rate: self.messages as f64 / elapsed.as_secs_f64(),
                    median: percentile(50).unwrap_or_default(),
                    p99: percentile(99).unwrap_or_default(),
                })
                .send();
            }
            _ => {}
        }
    }
}
