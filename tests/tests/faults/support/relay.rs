use std::{
    io::{Read, Write},
    net::TcpStream,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
};

/// Forwards TCP connections, and never passes on their ends.
pub(crate) struct Relay {
    pub(crate) endpoint: String,
    jams: Arc<AtomicUsize>,
}

impl Relay {
    pub(crate) fn to(endpoint: &str) -> Self {
        let (listener, target) = (super::listener(), endpoint.replace("tcp://", ""));
        let relay = Self {
            endpoint: format!("tcp://{}", listener.local_addr().unwrap()),
            jams: Arc::default(),
        };
        let jams = relay.jams.clone();
        thread::spawn(move || {
            let mut open = Vec::new();
            for client in listener.incoming().flatten() {
                let Ok(server) = TcpStream::connect(&target) else {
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
    pub(crate) fn jam(&self) {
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
