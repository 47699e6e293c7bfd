//! Passes messages between two contexts, for their system calls to be counted.
//!
//! Usage: `stream ENDPOINT COUNT SIZE...`, where the sizes take turns.

use std::{env, thread};

use zmtp_mio::{Context, Pull, Push, Result};

fn main() -> Result<()> {
    let mut arguments = env::args().skip(1);
    let endpoint = arguments.next().expect("an endpoint to bind");
    let mut numbers = arguments.map(|text| text.parse::<usize>().expect("a number"));
    let count = numbers.next().expect("a count");
    let bodies: Vec<Vec<u8>> = numbers.map(|size| vec![0; size]).collect();

    let mut pull = Context::new()?.socket::<Pull>()?;
    let mut push = Context::new()?.socket::<Push>()?;
    push.connect(pull.bind(endpoint)?)?;
    let sender = thread::spawn(move || {
        bodies.iter().cycle().take(count).try_for_each(|body| push.send(body))?;
        push.close()
    });
    (0..count).try_for_each(|_| pull.recv_ref().map(drop))?;
    println!("{}", sender.join().expect("the sender panicked")?.sent);
    Ok(())
}
