//! The way of a record through a sink: address, select, batch, encode, send.

use std::time::Instant;

use super::batch::{Batch, Batches};
use super::encoder::{Addresser, Encoder};
use super::outlet::Outlet;
use super::{Encoding, Select, blob};
use crate::input::{Content, Fault};
use crate::json::{Json, Scanner};
use crate::{Error, MAX_RECORD, Progress};

#[derive(Debug)]
pub(super) struct Pipeline {
    pub(super) addresser: Addresser,
    pub(super) select: Option<Select>,
    pub(super) batches: Option<Batches>,
    pub(super) encoder: Encoder,
    pub(super) outlet: Outlet,
    pub(super) progress: Progress,
    pub(super) scanner: Scanner,
    pub(super) selected: Vec<u8>,
}

impl Pipeline {
    /// Whether it looks into events, or only passes them on.
    pub(super) fn needs_fields(&self) -> bool {
        self.addresser.needs_fields()
            || self.select.is_some()
            || self.encoder.data_template.is_some()
            || self.encoder.encoding == Encoding::Blob
    }

    /// Sends one record, and counts it as an event or as rejected.
    #[inline]
    pub(super) fn accept(&mut self, record: Content<'_>) -> Result<(), Error> {
        self.progress.add(1, 0);
        let result = match record {
            Content::Json(event) => self.event(event),
            Content::Bytes(bytes) => self.bytes(bytes),
        };
        if let Err(Error::Rejected(_)) = result {
            self.progress.take_back(1);
        }
        result
    }

    fn bytes(&mut self, bytes: &[u8]) -> Result<(), Error> {
        if bytes.len() > MAX_RECORD {
            return Err(Error::rejected(Fault::TooLong));
        }
        if self.needs_fields() {
            self.scanner.note_keys();
        }
        if self.encoder.encoding != Encoding::Raw {
            let mut scanner = std::mem::take(&mut self.scanner);
            let result = scanner.whole(bytes).map_err(Error::rejected).and_then(|e| self.event(e));
            self.scanner = scanner;
            return result;
        }
        if self.addresser.needs_fields() {
            self.addresser.address(self.scanner.whole(bytes).map_err(Error::rejected)?)?;
        }
        self.encoder.send_bytes(&self.addresser.heads, bytes, &mut self.outlet)
    }

    #[inline]
    fn event(&mut self, event: Json<'_>) -> Result<(), Error> {
        if self.encoder.encoding == Encoding::Blob {
            return self.outlet.send(&blob::frames(event, &mut self.encoder.buffer)?);
        }
        let data = match &self.select {
            None => Some(event),
            Some(select) => select.apply(event, &mut self.selected),
        };
        let Some(data) = data else { return Ok(()) };
        self.addresser.address(event)?;
        let Some(batches) = &mut self.batches else {
            return self.encoder.send(&self.addresser.heads, data, &mut self.outlet);
        };
        match batches.add(&self.addresser.heads, data) {
            Some(full) => self.send_batch(full),
            None if batches.is_overfull() => self.send_batches(),
            None => Ok(()),
        }
    }

    fn send_batch(&mut self, mut batch: Batch) -> Result<(), Error> {
        let (heads, array) = batch.finish();
        match self.encoder.send(heads, array, &mut self.outlet) {
            Err(Error::Rejected(why)) => {
                tracing::warn!("a batch of {} event(s) is rejected: {why}", batch.events);
                self.progress.take_back(batch.events);
            }
            other => other?,
        }
        if let Some(batches) = &mut self.batches {
            batches.recycle(batch);
        }
        Ok(())
    }

    pub(super) fn send_batches(&mut self) -> Result<(), Error> {
        let open = self.batches.as_mut().map(Batches::take_all).unwrap_or_default();
        open.into_iter().try_for_each(|batch| self.send_batch(batch))
    }

    /// When [`Self::tick`] next has something to do.
    pub(super) fn due(&self) -> Option<Instant> {
        self.batches.as_ref().and_then(Batches::due).into_iter().chain(self.outlet.due()).min()
    }

    /// Does what has come due.
    pub(super) fn tick(&mut self) -> Result<(), Error> {
        if self.batches.as_ref().and_then(Batches::due).is_some_and(|due| due <= Instant::now()) {
            self.send_batches()?;
        }
        self.outlet.resend_if_subscribed()
    }
}
