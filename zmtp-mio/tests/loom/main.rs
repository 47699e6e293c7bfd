//! Every interleaving of the code that threads share without the socket's lock.
//!
//! The real modules are compiled here against a `sync` module made of loom's types. Timeouts never
//! fire in it, so a wake-up that only a tick would make up for shows as a deadlock.

#![allow(dead_code, reason = "each model uses a part of the modules under test")]

#[path = "../../src/batching/gate.rs"]
mod gate;
#[path = "../../src/reactor/handover.rs"]
mod handover;
#[allow(unsafe_code)]
#[path = "../../src/unchecked/stage.rs"]
mod stage;

mod leading;
mod staging;
mod sync;

/// Runs `model` under every schedule with at most this many preemptions.
fn check(preemptions: usize, model: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(preemptions);
    builder.max_branches = 10_000;
    builder.check(model);
}
