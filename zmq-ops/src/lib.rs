//! Moves events over ZeroMQ. A [`Source`] turns messages into events, and a [`Sink`] turns events
//! into messages. Either may bind or connect, which gives the four operators of the `zmq-ops`
//! command:
//!
//! | | connects | binds |
//! |---|---|---|
//! | receives | `from`: [`Source::connect`] | `accept`: [`Source::bind`] |
//! | sends | `to`: [`Sink::connect`] | `serve`: [`Sink::bind`] |
//!
//! ```
//! use serde::{Deserialize, Serialize};
//! use zmq_ops::{Format, Sink, Source};
//!
//! #[derive(Serialize, Deserialize)]
//! struct Alert {
//!     kind: String,
//!     free_mb: u32,
//! }
//!
//! let mut sink = Sink::bind("tcp://127.0.0.1:*").prefix("{kind}/".parse()?).open()?;
//! let mut source = Source::connect(&sink.endpoints()[0]).prefix("disk/").read(Format::Json).open()?;
//!
//! // The first send waits for the subscription, so nothing is lost to a slow start.
//! sink.send(&Alert { kind: "disk".into(), free_mb: 12 })?;
//!
//! let event = source.recv()?.expect("nobody stopped the source");
//! assert_eq!(event.topic(), b"disk/");
//! assert_eq!(event.deserialize::<Alert>()?.free_mb, 12);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! What an operator would want to know, such as a lost connection or a rejected record, is
//! reported through [`tracing`]. The command is the default `cli` feature; turn it off with
//! `default-features = false`.

#![forbid(unsafe_code)]

mod advice;
pub mod config;
mod error;
#[doc(hidden)]
pub mod input;
mod json;
mod link;
mod progress;
mod proxy;
mod sink;
mod source;
mod stop;
mod template;

pub use error::{BoxError, Error};
pub use json::MAX_DEPTH;
pub use progress::{Progress, Totals};
pub use proxy::proxy;
pub use sink::{Encoding, Sink, SinkBuilder, SinkMode, send_to_all};
pub use source::{
    Event, Events, Format, OnError, Parser, Source, SourceBuilder, SourceMode, write_from_all,
};
pub use stop::Stop;
pub use template::{RenderError, Template, TemplateError};
pub use zmtp_mio::{self, Context, Endpoint, WhenFull};

/// The longest record that a sink reads, and the longest result of a template: 256 MiB.
pub const MAX_RECORD: usize = 256 << 20;
