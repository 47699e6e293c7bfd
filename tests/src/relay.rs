//! A relay that can stop forwarding.

use std::{
    io::{Read, Write},
    net::TcpStream,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
};

use zmtp_mio::Endpoint;

use crate::{address, listener};

/// Forwards TCP connections, and never passes on their ends.
pub struct Relay {
    pub endpoint: Endpoint,
    jams: Arc<AtomicUsize>,
}

impl Relay {
    pub fn to(endpoint: &Endpoint) -> Self {
        let (listener, target) = (listener(), address(endpoint));
        let relay = Self { endpoint: listener.local_addr().unwrap().into(), jams: Arc::default() };
        let jams = relay.jams.clone();
        thread::spawn(move || {
            let mut open = Vec::new();
            for client in listener.incoming().flatten() {
                let Ok(server) = TcpStream::connect(target) else {
                    continue;
                };
                for (from, to) in [(&client, &server), (&server, &client)] {
                    forward(from.try_clone().unwrap(), to.try_clone().unwrap(), jams.clone());
                }
                open.push((client, server));
            }
        });
        relay
    }

    /// Stops forwarding for the present connections, but keeps them open.
    pub fn jam(&self) {
        self.jams.fetch_add(1, Ordering::SeqCst);
    }
}

fn forward(mut from: TcpStream, mut to: TcpStream, jams: Arc<AtomicUsize>) {
    let (jams_before, mut buffer) = (jams.load(Ordering::SeqCst), [0; 4096]);
    thread::spawn(move || {
        while let Ok(len @ 1..) = from.read(&mut buffer)
            && jams.load(Ordering::SeqCst) == jams_before
            && to.write_all(&buffer[..len]).is_ok()
        {}
    });
}
