//! Endpoints for tests.

use std::{
    env,
    net::{Ipv4Addr, SocketAddr, TcpListener},
    process,
    sync::Mutex,
};

use zmtp_mio::Endpoint;

/// Any free port, on any system.
pub const TCP: &str = "tcp://127.0.0.1:*";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Transport {
    Tcp,
    Ipc,
    Inproc,
}

/// The transports that reach another process.
pub const WIRES: [Transport; 2] = [Transport::Tcp, Transport::Ipc];
pub const TRANSPORTS: [Transport; 3] = [Transport::Tcp, Transport::Ipc, Transport::Inproc];

impl Transport {
    /// A new endpoint on which nothing listens.
    pub fn vacant(self) -> Endpoint {
        static TAKEN: Mutex<Vec<String>> = Mutex::new(Vec::new());
        let mut taken = TAKEN.lock().unwrap();
        loop {
            let name = format!("{}-{}", process::id(), taken.len());
            let endpoint = match self {
                Self::Tcp => format!("tcp://{}", listener().local_addr().unwrap()),
                Self::Ipc => format!("ipc://{}", env::temp_dir().join(name).display()),
                Self::Inproc => format!("inproc://{name}"),
            };
            if !taken.contains(&endpoint) {
                taken.push(endpoint.clone());
                return endpoint.parse().unwrap();
            }
        }
    }
}

/// Listens on a loopback address that is this process's alone, so that no other test can take the
/// port while it is vacant. It needs a system on which all of 127.0.0.0/8 is loopback.
pub fn listener() -> TcpListener {
    let address = Ipv4Addr::from_bits(0x7f40_0000 + process::id());
    TcpListener::bind((address, 0)).unwrap()
}

/// The address in a TCP endpoint.
pub fn address(endpoint: &Endpoint) -> SocketAddr {
    endpoint.to_string().strip_prefix("tcp://").unwrap().parse().unwrap()
}
