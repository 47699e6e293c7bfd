//! The workloads of the comparison, each written once against [`Library`].
//!
//! A contender is a program that hands its implementations to [`main`]. The runner starts it once
//! for each [`Role`] of a run, and the two talk in lines: [`Report`]s go up, and each line that
//! comes down begins the next stage.

// The futures never leave their thread, so nobody needs to bound them by `Send`.
#![allow(async_fn_in_trait)]

mod control;
mod library;
mod payload;
mod work;
mod workloads;

pub use control::{Entry, Job, Measurement, Report, Role, main};
pub use library::{
    Digest, Library, Link, Receiver, Requester, Sender, Side, Unsupported, unsupported,
    without_runtime,
};
pub use payload::{CLIENT_KEYS, Keys, SERVER_KEYS};
pub use work::{Calls, Pattern, Security, Sizes, Transport, Work};
