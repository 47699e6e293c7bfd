//! Receives values of your own type until Enter is pressed.
//!
//! `cargo run --example subscribe -- tcp://127.0.0.1:5555`, with the `publish` example beside it.

use std::{io, thread};

use serde::Deserialize;
use zmq_ops::{BoxError, Error, Format, Source, Stop};

#[derive(Deserialize)]
struct Reading {
    device: String,
    celsius: f64,
}

fn main() -> Result<(), BoxError> {
    let endpoint = std::env::args().nth(1).unwrap_or("tcp://127.0.0.1:5555".into());
    let stop = Stop::new();
    let mut source = Source::connect(endpoint)
        .channel("telemetry/*")
        .read(Format::Json)
        .stop_on(&stop)
        .open()?;
    thread::spawn(move || {
        io::stdin().lines().next();
        stop.stop();
    });

    for reading in source.deserialized::<Reading>() {
        match reading {
            Ok(Reading { device, celsius }) => println!("{device}: {celsius} °C"),
            Err(Error::Rejected(why)) => eprintln!("not a reading: {why}"),
            Err(error) => return Err(error.into()),
        }
    }
    println!("{} events received", source.close()?.events);
    Ok(())
}
