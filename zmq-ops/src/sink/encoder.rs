//! From one event to the frames of its message.

use super::outlet::Outlet;
use crate::json::{Json, write};
use crate::{Error, MAX_RECORD, Template};

/// How an event becomes a payload. None ends in a newline.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum Encoding {
    /// One line of JSON.
    #[default]
    Ndjson,
    /// JSON indented by two spaces, as Tenzir writes it.
    Json,
    /// Each input line, or the bytes given, as they are.
    Raw,
    /// Replays what the blob format gave with its prefix kept, frame for frame.
    Blob,
}

/// The prefix or topic of a message: as it is sent at once, and as it is sent late.
#[derive(Debug, Clone, Default)]
pub(super) struct Heads {
    pub(super) live: Vec<u8>,
    pub(super) resend: Vec<u8>,
}

/// Makes the heads of each event.
#[derive(Debug)]
pub(super) struct Addresser {
    pub(super) heads: Heads,
    /// Those that are not the same for every event.
    live: Option<Template>,
    resend: Option<Template>,
}

impl Addresser {
    pub(super) fn new(live: Option<Template>, resend: Option<Template>) -> Self {
        let constant = |template: &Option<Template>| {
            template.as_ref().and_then(Template::constant).unwrap_or_default().into()
        };
        let heads = Heads { live: constant(&live), resend: constant(&resend) };
        let [live, resend] =
            [live, resend].map(|template| template.filter(|t| t.constant().is_none()));
        Self { heads, live, resend }
    }

    pub(super) fn needs_fields(&self) -> bool {
        self.live.is_some() || self.resend.is_some()
    }

    #[inline]
    pub(super) fn address(&mut self, event: Json<'_>) -> Result<(), Error> {
        for (template, head) in
            [(&self.live, &mut self.heads.live), (&self.resend, &mut self.heads.resend)]
        {
            if let Some(template) = template {
                head.clear();
                template.write(event, head).map_err(Error::rejected)?;
            }
        }
        Ok(())
    }
}

#[derive(Debug)]
pub(super) struct Encoder {
    pub(super) encoding: Encoding,
    pub(super) data_template: Option<Template>,
    /// The head shares the payload's frame.
    pub(super) prefixed: bool,
    pub(super) buffer: Vec<u8>,
}

impl Encoder {
    #[inline]
    pub(super) fn send(
        &mut self,
        heads: &Heads,
        event: Json<'_>,
        outlet: &mut Outlet,
    ) -> Result<(), Error> {
        if self.data_template.is_none() && self.encoding != Encoding::Json {
            return self.send_bytes(heads, event.text.as_bytes(), outlet);
        }
        self.start_frame(heads);
        match &self.data_template {
            Some(template) => {
                template.write_data(event, &mut self.buffer).map_err(Error::rejected)?
            }
            None => write::indented(&mut self.buffer, event, MAX_RECORD),
        }
        if self.buffer.len() > MAX_RECORD {
            return Err(Error::rejected(crate::input::Fault::TooLong));
        }
        self.deliver(heads, &self.buffer, outlet)
    }

    #[inline]
    pub(super) fn send_bytes(
        &mut self,
        heads: &Heads,
        payload: &[u8],
        outlet: &mut Outlet,
    ) -> Result<(), Error> {
        if !self.prefixed {
            return self.deliver(heads, payload, outlet);
        }
        self.start_frame(heads);
        self.buffer.extend_from_slice(payload);
        self.deliver(heads, &self.buffer, outlet)
    }

    fn start_frame(&mut self, heads: &Heads) {
        self.buffer.clear();
        if self.prefixed {
            self.buffer.extend_from_slice(&heads.live);
        }
    }

    #[inline]
    fn deliver(&self, heads: &Heads, frame: &[u8], outlet: &mut Outlet) -> Result<(), Error> {
        if outlet.hold_back(&heads.resend, frame)? {
            return Ok(());
        }
        outlet.send_under(if self.prefixed { &[] } else { &heads.live }, frame)
    }
}
