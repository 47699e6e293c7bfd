//! The peers, each with every choice of settings that is its best for some row.

mod bare;
mod libzmq;
mod omq;
mod runtime;
mod rzmq;
mod zeromq;

use std::time::Duration;

use runtime::Threads;

fn main() -> anyhow::Result<()> {
    harness::main(&[
        ("libzmq/batched", libzmq::run),
        ("omq/blocking", |job| omq::blocking(job, Duration::ZERO)),
        ("omq/spinning", |job| omq::blocking(job, Duration::from_micros(50))),
        ("omq/one-thread", omq::one_thread),
        ("omq/exclusive", omq::exclusive),
        ("zeromq/tokio", zeromq::run),
        ("rzmq/one-thread", |job| rzmq::run(job, Threads::One)),
        ("rzmq/workers", |job| rzmq::run(job, Threads::Workers)),
        ("bare/segments", |job| bare::run(job, bare::Writes::Segments)),
        ("bare/whole", |job| bare::run(job, bare::Writes::Whole)),
    ])
}
