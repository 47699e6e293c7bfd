//! Round trips and one-way delays.

use std::time::{Duration, Instant};
use std::{slice, thread};

use anyhow::{Result, ensure};
use nix::sys::prctl::set_timerslack;
use nix::time::ClockId;

use super::meter::Meter;
use super::stream::{probe, skip_probes};
use crate::payload::{Expected, cycle, numbered};
use crate::{Job, Library, Receiver, Requester, Sender};

pub(super) async fn round_trips(
    job: &Job,
    mut req: impl Requester,
    period: Duration,
) -> Result<()> {
    let bodies = cycle(job.work);
    let mut expected = Expected::new(job.work);
    // The first request also waits for the handshake.
    req.request(bodies[0]).await?;
    let mut pace = Pace::new(period)?;
    let mut meter = Meter::new(job);
    for body in bodies.iter().cycle() {
        pace.wait();
        let start = Instant::now();
        let reply = req.request(body).await?;
        meter.record(start.elapsed());
        expected.check(reply)?;
        meter.count(1);
    }
    Ok(())
}

/// A stamp keeps the low bits of a running count beneath the time, to show a lost message.
const COUNT_BITS: u32 = 7;

fn stamp(count: u64) -> Result<u64> {
    let now = Duration::from(ClockId::CLOCK_MONOTONIC.now()?).as_nanos() as u64;
    Ok((now << COUNT_BITS) | (count % (1 << COUNT_BITS)))
}

pub(super) async fn send_stamped(
    library: &impl Library,
    job: &Job,
    mut sender: impl Sender,
    burst: usize,
    period: Duration,
) -> Result<()> {
    probe(library, slice::from_mut(&mut sender)).await?;
    let mut pace = Pace::new(period)?;
    for first in (0..).step_by(burst) {
        pace.wait();
        for count in first..first + burst as u64 {
            sender.send(numbered(stamp(count)?, job.work.sizes)).await?;
        }
        sender.flush().await?;
    }
    Ok(())
}

pub(super) async fn receive_stamped(
    job: &Job,
    mut receiver: impl Receiver,
    burst: usize,
) -> Result<()> {
    skip_probes(slice::from_mut(&mut receiver)).await?;
    let mut meter = Meter::new(job);
    for count in 0.. {
        let got = receiver.recv().await?;
        let age = stamp(count)?.wrapping_sub(got.sum);
        let intact = got.len == job.work.sizes.largest() && age.trailing_zeros() >= COUNT_BITS;
        ensure!(intact, "a message was lost or damaged");
        if (count + 1).is_multiple_of(burst as u64) {
            meter.record(Duration::from_nanos(age >> COUNT_BITS));
            meter.count(burst);
        }
    }
    Ok(())
}

/// Sleeps rather than spins, to leave the cores to the implementation, and catches up when late.
struct Pace {
    period: Duration,
    next: Instant,
}

impl Pace {
    fn new(period: Duration) -> Result<Self> {
        // The default slack of 50 µs is longer than the shortest period.
        set_timerslack(1)?;
        let next = Instant::now();
        Ok(Self { period, next })
    }

    fn wait(&mut self) {
        self.next += self.period;
        thread::sleep(self.next.saturating_duration_since(Instant::now()));
    }
}
