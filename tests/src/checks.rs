//! Waiting for what a test expects, and failing with what came instead.

use std::{
    thread,
    time::{Duration, Instant},
};

use zmtp_mio::{Event, Monitor, ProtocolError, Reason};

/// How long a test waits for something that should happen at once, before it fails.
pub const PATIENCE: Duration = Duration::from_secs(30);

/// The timeout of a call that is meant to time out.
pub const BRIEFLY: Duration = ms(30);

pub const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// Unlike `assert!(matches!(..))`, it shows the value.
#[macro_export]
macro_rules! assert_is {
    ($value:expr, $pattern:pat $(if $guard:expr)?) => {
        match $value {
            $pattern $(if $guard)? => {}
            other => panic!("expected {}, got {other:?}", stringify!($pattern)),
        }
    };
}

/// Waits for an event that matches a pattern, and gives what is after the arrow.
#[macro_export]
macro_rules! expect_event {
    ($monitor:expr, $pattern:pat $(if $guard:expr)? $(=> $picked:expr)?) => {
        $crate::await_event(&$monitor, |event| match event {
            $pattern $(if $guard)? => Some({ $($picked)? }),
            _ => None,
        })
    };
}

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

/// The events so far.
pub fn pending(monitor: &Monitor) -> impl Iterator<Item = Event> {
    std::iter::from_fn(|| monitor.try_recv().ok())
}

/// Why a connection ended, if that is what `event` says.
pub fn ending(event: &Event) -> Option<Reason> {
    match event {
        Event::Disconnected { reason, .. } | Event::HandshakeFailed { reason, .. } => {
            Some(reason.clone())
        }
        _ => None,
    }
}

/// The protocol error that ends the next connection to fail.
#[track_caller]
pub fn next_failure(monitor: &Monitor) -> ProtocolError {
    await_event(monitor, |event| match ending(event)? {
        Reason::Protocol(error) => Some(error),
        _ => None,
    })
}

/// Waits for a state that no event announces.
#[track_caller]
pub fn eventually(holds: impl FnMut() -> bool) {
    assert!(comes_about(holds), "it did not come about");
}

/// Waits for a figure that no event announces, such as memory in use, to fall to `bound`.
#[track_caller]
pub fn falls_to(what: &str, bound: usize, mut measure: impl FnMut() -> usize) {
    let mut figure = 0;
    let has_fallen = comes_about(|| {
        figure = measure();
        figure <= bound
    });
    assert!(has_fallen, "{what}: {figure}, not {bound}");
    println!("{what}: {figure}");
}

fn comes_about(mut holds: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !holds() {
        if start.elapsed() > PATIENCE {
            return false;
        }
        thread::sleep((start.elapsed() / 4).clamp(ms(1), ms(20)));
    }
    true
}
