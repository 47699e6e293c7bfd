//! ZMTP 3.0 and 3.1, the ZeroMQ wire protocol, as a state machine without I/O.
//!
//! There are no sockets, threads or clocks here: bytes, the time and randomness come from the
//! caller. Most programs want the sockets of the `zmtp-mio` crate, which is built on this one.
//!
//! - [`socket::Socket`] is a whole socket of any type: its peers, queues, routing, closing and counts.
//! - [`Connection`] is the conversation with one peer: greeting, handshake, decoding, heartbeats.
//! - [`wire`] parses and emits greetings, frames, commands and metadata.
//! - [`pattern`] holds what the socket types are made of: pairings, subscriptions, envelopes and
//!   routing ids.
//! - [`mechanism`] configures NULL, PLAIN and CURVE.
//!
//! ```
//! use std::{sync::Arc, time::Instant};
//! use zmtp_core::{Config, Connection, Event, Messages, SocketType, wire::frame};
//!
//! let now = Instant::now();
//! // Only CURVE asks for randomness.
//! let open = |socket_type| Connection::new(Arc::new(Config::new(socket_type)), now, |_| {});
//! let (mut push, mut pull) = (open(SocketType::Push), open(SocketType::Pull));
//!
//! // One exchange for the greetings, one for the READY commands.
//! for _ in 0..2 {
//!     let (mut to_pull, mut to_push) = (Vec::new(), Vec::new());
//!     push.poll_transmit(&mut to_pull);
//!     pull.poll_transmit(&mut to_push);
//!     let _ = pull.handle_input(&mut to_pull, now);
//!     let _ = push.handle_input(&mut to_push, now);
//! }
//! assert!(matches!(push.poll_event(), Some(Event::Ready(_))));
//!
//! let mut bytes = Vec::new();
//! frame::put_message(&mut bytes, ["hello", "world"]);
//! let decoded = pull.handle_input(&mut bytes, now);
//! let message = Messages::new(&bytes[..decoded.whole]).next().unwrap();
//! assert_eq!(&message[1], b"world");
//! ```

#![forbid(unsafe_code)]

mod connection;
mod error;
pub mod mechanism;
mod message;
pub mod pattern;
pub mod socket;
mod time;
mod trie;
pub mod wire;

pub use connection::{Config, Connection, Decoded, Event, Heartbeat, Limits, PeerInfo};
pub use error::{Error, PeerText};
pub use message::{Frames, Message, MessageRef, Messages};
pub use pattern::SocketType;
pub use time::{Time, Timestamp};
pub use trie::Trie;
