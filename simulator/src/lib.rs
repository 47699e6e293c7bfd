//! Runs sockets of `zmtp-core` on a made-up clock and a faulty network.
//!
//! A [`World`] holds the sockets, and checks each against what its streams really carried. Tests of
//! time rules drive one by hand. [`play`] drives one from a script of calls and faults, which
//! proptest and a fuzz target make up.

mod foreign;
mod host;
mod network;
mod play;
mod tap;
mod world;

use std::time::Duration;

pub use self::{
    foreign::{Foreign, Pings},
    host::{Host, Received, Writing},
    network::{Buffers, Network, Port},
    play::{STEP_BYTES, play},
    world::{Id, World},
};

pub const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

pub const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}
