//! `to` and `serve`.

mod batch;
mod blob;
mod builder;
mod encoder;
mod outlet;
mod pipeline;
mod pump;
mod resend;
mod select;
mod shared;

use std::io::Read;
use std::sync::Arc;

use serde::Serialize;
use zmtp_mio::Endpoint;

use crate::input::Content;
use crate::link::Side;
use crate::{Error, Progress, Stop, Totals};
pub use builder::{SinkBuilder, SinkMode};
pub use encoder::Encoding;
use pipeline::Pipeline;
pub use pump::send_to_all;
use select::Select;
use shared::Shared;

/// Sends events as messages.
///
/// By default it loses nothing: it waits for the first subscriber, for one that has fallen behind,
/// and for another when the last has left. Batches and tails leave without a further call.
///
/// [`close`](Self::close) waits for all to be taken, and reports. Dropping a sink waits only while
/// a peer keeps reading, and logs what was lost.
#[derive(Debug)]
pub struct Sink {
    shared: Arc<Shared>,
    endpoints: Vec<Endpoint>,
    encoding: Encoding,
    stop: Stop,
    progress: Progress,
    serialized: Vec<u8>,
}

impl Sink {
    /// `to`: connects to a subscriber, and reconnects by itself.
    pub fn connect(endpoint: impl ToString) -> SinkBuilder {
        SinkBuilder::new(Side::Connect, endpoint)
    }

    /// `serve`: binds, for subscribers to connect.
    pub fn bind(endpoint: impl ToString) -> SinkBuilder {
        SinkBuilder::new(Side::Bind, endpoint)
    }

    /// The endpoints, with the real port where any was asked for.
    pub fn endpoints(&self) -> &[Endpoint] {
        &self.endpoints
    }

    /// Its running counts.
    pub fn progress(&self) -> Progress {
        self.progress.clone()
    }

    /// Sends an event. After [`Error::Rejected`] the sink goes on.
    pub fn send<T: Serialize + ?Sized>(&mut self, event: &T) -> Result<(), Error> {
        self.serialized.clear();
        if let Err(error) = serde_json::to_writer(&mut self.serialized, event) {
            self.shared.lock().pipeline()?.progress.add(0, 1);
            return Err(Error::rejected(error));
        }
        self.accept(&self.serialized)
    }

    /// Sends an event that is JSON text already or, with [`Encoding::Raw`], any bytes.
    pub fn send_bytes(&mut self, event: impl AsRef<[u8]>) -> Result<(), Error> {
        self.accept(event.as_ref())
    }

    fn accept(&self, event: &[u8]) -> Result<(), Error> {
        if self.stop.is_stopped() {
            return Err(Error::Stopped);
        }
        let mut locked = self.shared.lock();
        let pipeline = locked.pipeline()?;
        pipeline.outlet.start()?;
        pipeline.accept(Content::Bytes(event))
    }

    /// Sends each record of `reader` as soon as it is complete, until the input ends or the sink is
    /// stopped. A bad record is logged with its line, and counted.
    ///
    /// The records are JSON values, one a line, indented or in an array; with [`Encoding::Raw`],
    /// lines. The text is UTF-8, or UTF-16 with a byte-order mark.
    ///
    /// Nothing is read before the first subscriber has come. A stop does not wait for a blocked
    /// read: `reader` is dropped when that returns.
    pub fn send_from(&mut self, reader: impl Read + Send + 'static) -> Result<(), Error> {
        send_to_all(std::slice::from_mut(self), reader)
    }

    /// Sends the open batches, and waits until everything has been written.
    pub fn flush(&mut self) -> Result<(), Error> {
        let mut locked = self.shared.lock();
        let pipeline = locked.pipeline()?;
        pipeline.send_batches()?;
        if pipeline.outlet.flush()? { Ok(()) } else { Err(Error::Stopped) }
    }

    /// Waits until the peers have taken everything, and reports what became of the events.
    pub fn close(self) -> Result<Totals, Error> {
        self.shared.take().ok_or(Error::Stopped).and_then(finish)
    }
}

fn finish(mut pipeline: Pipeline) -> Result<Totals, Error> {
    pipeline.send_batches()?;
    Ok(pipeline.progress.totals() + pipeline.outlet.close()?)
}

impl Drop for Sink {
    fn drop(&mut self) {
        let Some(mut pipeline) = self.shared.take() else {
            return;
        };
        pipeline.outlet.hurried = true;
        match finish(pipeline) {
            Ok(Totals { dropped: 0, .. }) => {}
            Ok(Totals { dropped, .. }) => {
                tracing::warn!("a sink ended with {dropped} message(s) dropped")
            }
            Err(error) => tracing::warn!("a sink could not be closed: {error}"),
        }
    }
}
