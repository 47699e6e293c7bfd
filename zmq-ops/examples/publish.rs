//! Publishes values of your own type, under a topic made from a field.
//!
//! `cargo run --example publish -- tcp://127.0.0.1:5555`, with the `subscribe` example beside it.

use serde::Serialize;
use zmq_ops::{BoxError, Sink};

#[derive(Serialize)]
struct Reading {
    device: &'static str,
    celsius: f64,
}

fn main() -> Result<(), BoxError> {
    let endpoint = std::env::args().nth(1).unwrap_or("tcp://127.0.0.1:5555".into());
    let mut sink = Sink::bind(endpoint).topic("telemetry/{device}".parse()?).open()?;
    println!("waiting for a subscriber on {}", sink.endpoints()[0]);

    for step in 0..10 {
        let device = if step % 2 == 0 { "boiler" } else { "pump" };
        sink.send(&Reading { device, celsius: 60.0 + f64::from(step) * 1.5 })?;
    }
    println!("{} readings sent", sink.close()?.sent);
    Ok(())
}
