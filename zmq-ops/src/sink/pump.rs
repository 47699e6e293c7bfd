//! Feeds sinks from a reader.

use std::io::Read;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use super::pipeline::Pipeline;
use super::shared::{Locked, Shared};
use super::{Encoding, Sink};
use crate::input::{Item, Records};
use crate::link::spawn;
use crate::{Error, Stop};

/// How long after a stop a read may take to return and still have its records sent.
const LAST_READ: Duration = Duration::from_millis(50);

/// As [`Sink::send_from`], giving each record to every sink. They move in step, so one that waits
/// holds up the others. Input that is not JSON counts as rejected in the first sink only.
pub fn send_to_all(sinks: &mut [Sink], reader: impl Read + Send + 'static) -> Result<(), Error> {
    let is_raw = |sink: &Sink| sink.encoding == Encoding::Raw;
    let records = match sinks.iter().filter(|sink| is_raw(sink)).count() {
        _ if sinks.is_empty() => return Ok(()),
        0 => Records::json(reader),
        raw if raw == sinks.len() => Records::lines(reader),
        _ => {
            return Err(Error::Options(
                "sinks that share their input must all be raw, or none of them",
            ));
        }
    };
    let targets: Vec<_> =
        sinks.iter().map(|sink| (sink.shared.clone(), sink.stop.clone())).collect();

    // A read cannot be interrupted, so it gets a thread that a stop can leave behind.
    let (done, outcome) = mpsc::channel();
    let on_stop = |sink: &Sink| {
        let done = done.clone();
        sink.stop.watch(move || _ = done.send(None))
    };
    let _watches: Vec<_> = sinks.iter().map(on_stop).collect();
    spawn("zmq-ops-input", move || {
        let pumped =
            std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| pump(records, &targets)));
        _ = done.send(Some(pumped));
    })?;
    match outcome.recv().ok().flatten().or_else(|| outcome.recv_timeout(LAST_READ).ok().flatten()) {
        None | Some(Ok(Err(Error::Stopped))) => Ok(()),
        Some(Ok(result)) => result,
        Some(Err(panic)) => std::panic::resume_unwind(panic),
    }
}

fn pump(mut records: Records<impl Read>, targets: &[(Arc<Shared>, Stop)]) -> Result<(), Error> {
    for (shared, _) in targets {
        let mut locked = shared.lock();
        let pipeline = locked.pipeline()?;
        if pipeline.needs_fields() {
            records.note_keys();
        }
        pipeline.outlet.start()?;
    }
    while !targets.iter().any(|(_, stop)| stop.is_stopped())
        && records.fill().map_err(Error::Read)?
    {
        let mut locked: Vec<_> = targets.iter().map(|(shared, _)| shared.lock()).collect();
        let mut pipelines =
            locked.iter_mut().map(Locked::pipeline).collect::<Result<Vec<_>, _>>()?;
        let mut result = Ok(());
        records.drain(|item| {
            if result.is_ok() {
                result = offer(item, &mut pipelines);
            }
        });
        result?;
        // The timer may never get the lock while input keeps coming.
        pipelines.into_iter().try_for_each(Pipeline::tick)?;
    }
    Ok(())
}

#[inline]
fn offer(item: Item<'_>, pipelines: &mut [&mut Pipeline]) -> Result<(), Error> {
    match item {
        Item::Record(record) => {
            for pipeline in pipelines {
                match pipeline.accept(record.content) {
                    Err(Error::Rejected(why)) => {
                        tracing::warn!("line {}: record rejected: {why}", record.line)
                    }
                    other => other?,
                }
            }
        }
        Item::Bad { line, fault } => {
            tracing::warn!("line {line}: record rejected: {fault}");
            pipelines[0].progress.add(0, 1);
        }
        Item::Skipped { first, last } if first == last => {
            tracing::warn!("line {first}: skipped with the bad record before it")
        }
        Item::Skipped { first, last } => {
            tracing::warn!("lines {first} to {last}: skipped with the bad record before them")
        }
    }
    Ok(())
}
