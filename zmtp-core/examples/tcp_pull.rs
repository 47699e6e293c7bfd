//! A PULL socket for one peer, from a [`Connection`] and a blocking `TcpStream`.
//!
//! Run `cargo run -p zmtp-core --example tcp_pull 127.0.0.1:5555`, then connect any PUSH socket.

use std::{
    error::Error,
    io::{ErrorKind, Read, Write},
    net::TcpListener,
    sync::Arc,
    time::{Duration, Instant},
};

use zmtp_core::{Config, Connection, Event, Messages, SocketType};

fn main() -> Result<(), Box<dyn Error>> {
    let address = std::env::args().nth(1).ok_or("usage: tcp_pull HOST:PORT")?;
    let listener = TcpListener::bind(address)?;
    eprintln!("listening on tcp://{}", listener.local_addr()?);
    let (mut stream, _) = listener.accept()?;

    let config = Arc::new(Config::new(SocketType::Pull));
    // Only CURVE asks for randomness.
    let mut connection = Connection::new(config, Instant::now(), |_| unreachable!());
    let (mut input, mut chunk, mut has_ended) = (Vec::new(), [0; 16 << 10], false);
    loop {
        let mut output = Vec::new();
        connection.poll_transmit(&mut output);
        stream.write_all(&output)?;
        while let Some(event) = connection.poll_event() {
            if let Event::Failed(error) = event {
                return Err(error.to_string().into());
            }
        }
        if has_ended {
            return Ok(());
        }

        // A read timeout may not be zero.
        let time_to = |at: Instant| (at - Instant::now()).max(Duration::from_millis(1));
        stream.set_read_timeout(connection.poll_timeout().map(time_to))?;
        match stream.read(&mut chunk) {
            Ok(0) => {
                connection.handle_end();
                has_ended = true;
            }
            Ok(len) => {
                input.extend_from_slice(&chunk[..len]);
                let decoded = connection.handle_input(&mut input, Instant::now());
                Messages::new(&input[..decoded.whole]).for_each(|message| println!("{message:?}"));
                input.truncate(decoded.end);
                input.drain(..decoded.whole);
            }
            Err(e) if matches!(e.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) => {}
            Err(e) if e.kind() == ErrorKind::Interrupted => {}
            Err(e) => return Err(e.into()),
        }
        connection.handle_timeout(Instant::now());
    }
}
