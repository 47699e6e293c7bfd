//! A server that shares its clients' requests among worker threads.
//!
//! ```text
//! REQ clients -- tcp --> ROUTER | proxy | DEALER -- inproc --> REP workers
//! ```

use std::thread;

use zmtp_mio::{Context, Dealer, Endpoint, Error, Rep, Req, Result, Router, Socket, proxy};

fn main() -> Result<()> {
    let ctx = Context::new()?;
    let (mut front, mut back) = (ctx.socket::<Router>()?, ctx.socket::<Dealer>()?);
    let (service, pool) = (front.bind("tcp://127.0.0.1:*")?, back.bind("inproc://workers")?);

    let mut stoppers = vec![front.interrupter()];
    let mut servers = vec![thread::spawn(move || proxy(&mut front, &mut back, None))];
    for number in 0..3 {
        let mut worker = ctx.socket::<Rep>()?;
        worker.connect(&pool)?;
        stoppers.push(worker.interrupter());
        servers.push(thread::spawn(move || work(worker, number)));
    }

    let clients = ["stressed", "drawer", "live", "parts"].map(|word| {
        let (ctx, service) = (ctx.clone(), service.clone());
        thread::spawn(move || ask(&ctx, &service, word))
    });
    let outcomes = clients.map(|client| client.join().expect("a client does not panic"));

    stoppers.iter().for_each(|stopper| stopper.interrupt());
    for server in servers {
        server.join().expect("a server does not panic")?;
    }
    outcomes.into_iter().collect()
}

fn work(mut socket: Socket<Rep>, number: u32) -> Result<()> {
    loop {
        let (request, responder) = match socket.recv_ref() {
            Err(Error::Interrupted) => return Ok(()),
            received => received?,
        };
        let reversed = request[0].iter().rev().copied().collect();
        responder.send_multipart([reversed, format!("worker {number}").into_bytes()])?;
    }
}

fn ask(ctx: &Context, service: &Endpoint, word: &str) -> Result<()> {
    let mut socket = ctx.socket::<Req>()?;
    socket.connect(service)?;
    let reply = socket.request(word)?;
    assert!(reply[0].iter().rev().eq(word.as_bytes()));
    println!("{word} -> {}, by {}", reply[0].escape_ascii(), reply[1].escape_ascii());
    Ok(())
}
