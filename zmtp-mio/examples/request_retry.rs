//! A client that asks again when no reply comes, and a server that ignores every third request.

use std::{thread, time::Duration};

use zmtp_mio::{Context, Error, Message, Rep, Req, Result, Socket};

const TIMEOUT: Duration = Duration::from_millis(250);
const ATTEMPTS: u32 = 20;

fn main() -> Result<()> {
    let ctx = Context::new()?;
    let mut server = ctx.socket::<Rep>()?;
    let mut client = ctx.socket::<Req>()?;
    client.connect(server.bind("tcp://127.0.0.1:*")?)?;
    let stop = server.interrupter();
    let serving = thread::spawn(move || serve_badly(server));

    for word in ["one", "two", "three", "four"] {
        let reply = request_with_retry(&mut client, word)?;
        assert_eq!(reply, [word.to_uppercase()]);
        println!("{word} -> {}", reply[0].escape_ascii());
    }
    stop.interrupt();
    serving.join().expect("the server does not panic")
}

/// The server may have acted on a request that got no reply, so repeating it must be harmless.
fn request_with_retry(client: &mut Socket<Req>, request: &str) -> Result<Message> {
    for _ in 1..ATTEMPTS {
        match client.request_timeout(request, TIMEOUT) {
            Err(error @ (Error::TimedOut | Error::ReplyLost)) => println!("{request}: {error}"),
            outcome => return outcome,
        }
    }
    client.request_timeout(request, TIMEOUT)
}

fn serve_badly(mut server: Socket<Rep>) -> Result<()> {
    for is_ignored in [false, false, true].into_iter().cycle() {
        match server.recv() {
            Ok(_) if is_ignored => {}
            Ok((request, responder)) => responder.send(request[0].to_ascii_uppercase())?,
            Err(Error::Interrupted) => break,
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
