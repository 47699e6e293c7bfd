//! Throughput: senders go as fast as they can, and the receiver keeps the time.

use std::slice;
use std::time::Duration;

use anyhow::{Context, Result};

use super::meter::Meter;
use crate::control::Stage;
use crate::payload::{Expected, GO, MATCH_EVERY, PROBE, TOPIC, cycle, numbered};
use crate::{Digest, Job, Library, Pattern, Receiver, Report, Sender};

/// Probes until the receivers are ready, then marks the start of the real messages.
pub(super) async fn probe(library: &impl Library, senders: &mut [impl Sender]) -> Result<()> {
    loop {
        let ready = Stage::Send.reached();
        for sender in &mut *senders {
            sender.send(if ready { GO } else { PROBE }).await?;
            sender.flush().await?;
        }
        if ready {
            return Ok(());
        }
        library.sleep(Duration::from_millis(10)).await;
    }
}

/// The other end of [`probe`], where each receiver has one sender.
pub(super) async fn skip_probes(receivers: &mut [impl Receiver]) -> Result<()> {
    for receiver in &mut *receivers {
        receiver.recv().await?;
    }
    Report::Connected.send();
    for receiver in receivers {
        while receiver.recv().await? != Digest::of(GO) {}
    }
    Ok(())
}

pub(super) async fn send(library: &impl Library, job: &Job, mut sender: impl Sender) -> Result<()> {
    let bodies = cycle(job.work);
    probe(library, slice::from_mut(&mut sender)).await?;
    loop {
        if job.work.pattern == Pattern::Topic {
            for body in &bodies {
                sender.send_topic(TOPIC, body).await?;
            }
        } else {
            for body in &bodies {
                sender.send(body).await?;
            }
        }
    }
}

/// Reads the same stream from each receiver in turn.
pub(super) async fn receive(job: &Job, mut receivers: Vec<impl Receiver>) -> Result<()> {
    let mut expected = Expected::new(job.work);
    let turn = ((1 << 16) / job.work.sizes.median()).clamp(1, 256);
    let counts_for = match job.work.pattern {
        Pattern::Prefixes(_) => MATCH_EVERY,
        _ => receivers.len(),
    };
    skip_probes(&mut receivers).await?;
    let mut meter = Meter::new(job);
    loop {
        let start = expected;
        for receiver in &mut receivers {
            expected = start;
            for _ in 0..turn {
                expected.check(receiver.recv().await?)?;
            }
        }
        meter.count(turn * counts_for);
    }
}

/// Sender `s` of many repeats the numbers from `s * LAP` up to the next sender's.
const LAP: usize = 11;

fn lap(job: &Job, sender: usize) -> impl Iterator<Item = &'static [u8]> {
    (sender * LAP..(sender + 1) * LAP).map(|n| numbered(n as u64, job.work.sizes))
}

pub(super) async fn send_from_many(
    library: &impl Library,
    job: &Job,
    mut senders: Vec<impl Sender>,
) -> Result<()> {
    let laps: Vec<Vec<_>> = (0..senders.len()).map(|s| lap(job, s).collect()).collect();
    loop {
        for (sender, lap) in senders.iter_mut().zip(&laps) {
            for body in lap {
                sender.send(body).await?;
            }
        }
        // One lap each serves as the probe.
        while !Stage::Send.reached() {
            for sender in &mut senders {
                sender.flush().await?;
            }
            library.sleep(Duration::from_millis(1)).await;
        }
    }
}

pub(super) async fn receive_from_many(
    job: &Job,
    mut receiver: impl Receiver,
    senders: usize,
) -> Result<()> {
    let expect = |sender| Expected::of(lap(job, sender).map(Digest::of));
    let mut expected: Vec<_> = (0..senders).map(expect).collect();
    let mut receive_a_lap_each = async || -> Result<()> {
        for _ in 0..senders * LAP {
            let got = receiver.recv().await?;
            let expected = expected.get_mut(got.sum as usize / LAP);
            expected.context("a damaged message")?.check(got)?;
        }
        Ok(())
    };
    receive_a_lap_each().await?;
    Report::Connected.send();
    let mut meter = Meter::new(job);
    loop {
        receive_a_lap_each().await?;
        meter.count(senders * LAP);
    }
}

/// Keeps one to two cycles of requests in flight, and counts the replies.
pub(super) async fn pipeline(job: &Job, mut dealer: impl Sender + Receiver) -> Result<()> {
    let bodies = cycle(job.work);
    let mut expected = Expected::new(job.work);
    let mut meter = Meter::new(job);
    let mut replies_due = 0;
    loop {
        for body in &bodies {
            dealer.send(body).await?;
        }
        dealer.flush().await?;
        for _ in 0..replies_due {
            expected.check(dealer.recv().await?)?;
        }
        meter.count(replies_due);
        replies_due = bodies.len();
    }
}
