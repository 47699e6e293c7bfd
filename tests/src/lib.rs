//! What the test binaries of this package share.

pub mod conversation;
pub mod party;
pub mod scenario;

use std::time::{Duration, Instant};

use zmtp_mio::{Event, Monitor};

/// How long a test waits for something that should happen at once, before it fails.
pub const PATIENCE: Duration = Duration::from_secs(30);

/// Reads events until `pick` returns something for one.
#[track_caller]
pub fn await_event<T>(monitor: &Monitor, mut pick: impl FnMut(&Event) -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    let mut seen = Vec::new();
    loop {
        match monitor.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
            Ok(event) => match pick(&event) {
                Some(picked) => return picked,
                None => seen.push(event.to_string()),
            },
            Err(error) => panic!("the event did not come ({error}); saw {seen:#?}"),
        }
    }
}

/// The manual's code is compiled and run as this module's doctests.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../../README.md")]
    struct Readme;

    #[doc = include_str!("../../zmtp-mio/README.md")]
    struct SocketsReadme;

    #[doc = include_str!("../../docs/guide.md")]
    struct Guide;

    #[doc = include_str!("../../docs/security.md")]
    struct Security;
}
