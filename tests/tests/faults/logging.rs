//! A logger may use the sockets that it logs about.

use std::{io, sync::Mutex};

use zmtp_mio::{Pull, Push, Socket};
use zmtp_tests::*;

use crate::Suite;

pub(crate) fn cases(suite: &mut Suite) {
    case!(suite, logs_may_go_out_through_a_socket);
}

struct Shipper(Socket<Push>);

impl io::Write for Shipper {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        self.0.try_send(line).map(|()| line.len()).map_err(io::Error::other)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn logs_may_go_out_through_a_socket() {
    let endpoint = Transport::Tcp.vacant();
    let shipper = Shipper(context().dialing(&endpoint, eager()));
    tracing_subscriber::fmt().with_writer(Mutex::new(shipper)).init();
    let mut collector = context().socket::<Pull>().unwrap();
    collector.bind(&endpoint).unwrap();
    let own_line = format!("connected to {endpoint}\n");
    while !collector.recv_timeout(PATIENCE).unwrap()[0].ends_with(own_line.as_bytes()) {}
}
