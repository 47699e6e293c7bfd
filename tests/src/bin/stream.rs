//! Passes a million small messages between two contexts, for their system calls to be counted.
//!
//! Usage: `stream ENDPOINT`

use std::{env, thread};

use zmtp_mio::{Context, Pull, Push, Result};

const MESSAGES: usize = 1_000_000;

fn main() -> Result<()> {
    let mut pull = Context::new()?.socket::<Pull>()?;
    let mut push = Context::new()?.socket::<Push>()?;
    push.connect(pull.bind(env::args().nth(1).expect("an endpoint to bind"))?)?;
    let sender = thread::spawn(move || {
        (0..MESSAGES).try_for_each(|_| push.send([0; 64]))?;
        push.close()
    });
    (0..MESSAGES).try_for_each(|_| pull.recv_ref().map(drop))?;
    println!("{}", sender.join().expect("the sender panicked")?.sent);
    Ok(())
}
