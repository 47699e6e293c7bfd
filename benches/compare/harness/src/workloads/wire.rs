//! The protocol cores alone, with no sockets.

use std::hint::black_box;

use anyhow::{Result, ensure};

use super::meter::Meter;
use crate::payload::cycle;
use crate::{Digest, Job, Library};

pub(super) fn parse(library: &impl Library, job: &Job) -> Result<()> {
    let bodies = cycle(job.work);
    let (wire, expected) = (short_frames(&bodies)?, Digest::of_frames(&bodies));
    let mut parse = library.parser()?;
    let mut meter = Meter::new(job);
    loop {
        ensure!(parse(black_box(wire))? == expected, "wrong messages");
        meter.count(bodies.len());
    }
}

pub(super) fn emit(library: &impl Library, job: &Job) -> Result<()> {
    let bodies = cycle(job.work);
    let wire = short_frames(&bodies)?;
    let mut emit = library.emitter(&bodies)?;
    let mut correct = false;
    emit(&mut |bytes| correct = bytes == wire);
    ensure!(correct, "wrong bytes");
    let mut meter = Meter::new(job);
    loop {
        emit(&mut |bytes| _ = black_box(bytes));
        meter.count(bodies.len());
    }
}

fn short_frames(bodies: &[&[u8]]) -> Result<&'static [u8]> {
    let mut wire = Vec::new();
    for body in bodies {
        wire.extend([0, body.len().try_into()?]);
        wire.extend(*body);
    }
    Ok(wire.leak())
}
