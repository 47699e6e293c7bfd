//! ZeroMQ sockets in pure Rust, which talk to libzmq and lose no message in silence.
//!
//! ```
//! use std::time::Duration;
//! use zmtp_mio::{Context, Pub, Sub};
//!
//! let ctx = Context::new()?;
//! let mut news = ctx.socket::<Pub>()?;
//! let endpoint = news.bind("tcp://127.0.0.1:*")?;
//!
//! let mut feed = ctx.socket::<Sub>()?;
//! feed.subscribe("alerts/")?;
//! feed.connect(&endpoint)?;
//!
//! news.wait_for_subscribers(1, Duration::from_secs(5))?;
//! news.send("alerts/disk full")?;
//! assert_eq!(&feed.recv()?[0], b"alerts/disk full");
//! news.close()?;
//! # Ok::<(), zmtp_mio::Error>(())
//! ```
//!
//! Start at [`Context`], which makes each [`Socket`]. [`Options`] lists the defaults, a [`Monitor`]
//! says what a socket's connections are doing, and [`Poller`] and [`proxy`] work on several sockets
//! at once.
//!
//! # Features
//!
//! - `curve` (default): the CURVE mechanism in [`Security`], and its key files.
//! - `async`: `AsyncSocket`, with the same calls to be awaited, `Stream` and `Sink`.

/// Implements `Debug` for a type whose insides would tell a user nothing.
macro_rules! opaque_debug {
    ($name:ident $(<$lifetime:lifetime $(, $mode:ident)?>)?) => {
        impl $($(<$mode: $crate::Mode>)?)? std::fmt::Debug for $name $(<$lifetime $(, $mode)?>)? {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    };
}

mod batching;
mod context;
mod driver;
mod error;
#[cfg(feature = "curve")]
pub mod keys;
mod monitor;
mod options;
mod platform;
mod reactor;
mod security;
mod socket;
mod sync;
mod tally;
mod transport;
#[allow(unsafe_code)]
mod unchecked;

pub use context::Context;
pub use error::{Error, Result};
pub use monitor::Monitor;
pub use options::Options;
pub use security::{Admit, Client, Security};
#[cfg(feature = "async")]
pub use socket::{Async, AsyncSocket};
pub use socket::{
    Blocking, Capture, Interest, Interrupter, Mode, PendingReply, Poller, Responder, Socket,
    kind::{self, Dealer, Pair, Pub, Pull, Push, Rep, Req, Router, Sub, XPub, XSub},
    proxy,
};
pub use zmtp_core::{
    Error as ProtocolError, Frames, Heartbeat, Message, MessageRef, SocketType,
    mechanism::{Credentials, Login},
    pattern::{RoutingId, Subscription, Verbosity},
    socket::{
        DuplicateId, Endpoint, EndpointError, Event, Peer, Reason, Stats, ToEndpoint, WhenFull,
    },
    wire::Metadata,
};
