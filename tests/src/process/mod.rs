//! Peers in processes of their own, which can be killed and frozen.

mod parts;

use std::{
    env,
    io::{BufRead, BufReader, Write},
    process::{Child, Command, Stdio},
    sync::mpsc::{self, Receiver},
    thread,
    time::Instant,
};

use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};
use zmtp_mio::{Endpoint, SocketType};

pub use self::parts::play;
use crate::{Api, PATIENCE, Party, Peer};

/// Dropping it kills the process.
pub struct Process {
    child: Child,
    lines: Receiver<String>,
}

impl Process {
    /// Starts one of the parts in [`play`].
    pub fn start(arguments: &[&str]) -> Self {
        let mut child = Command::new(env::current_exe().unwrap())
            .args(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let (output, (sender, lines)) = (child.stdout.take().unwrap(), mpsc::channel());
        thread::spawn(move || {
            (BufReader::new(output).lines()).try_for_each(|line| sender.send(line.unwrap()))
        });
        let process = Self { child, lines };
        assert_eq!(process.line(), "started");
        process
    }

    /// Binds, then sends its name again and again, and prints each new thing that it hears.
    pub fn server(peer: Peer, socket_type: SocketType, name: &str, endpoint: &Endpoint) -> Self {
        Self::party("server", peer, socket_type, name, endpoint)
    }

    /// Like a server, but it connects.
    pub fn client(peer: Peer, socket_type: SocketType, name: &str, endpoint: &Endpoint) -> Self {
        Self::party("client", peer, socket_type, name, endpoint)
    }

    /// Connects, receives rising numbers up to [`END`](crate::END), and prints how many.
    pub fn counter(peer: Peer, socket_type: SocketType, endpoint: &Endpoint) -> Self {
        Self::party("counter", peer, socket_type, "counter", endpoint)
    }

    /// Runs an [`audit`](crate::audit::audit), and prints each arrival.
    pub fn auditor(
        api: Api,
        socket_type: SocketType,
        name: &str,
        endpoint: &Endpoint,
        queue_limit: usize,
    ) -> Self {
        let (api, endpoint, limit) =
            (format!("{api:?}"), endpoint.to_string(), queue_limit.to_string());
        Self::start(&["audit", &api, socket_type.name(), name, &endpoint, &limit])
    }

    pub fn party(
        part: &str,
        peer: Peer,
        socket_type: SocketType,
        name: &str,
        endpoint: &Endpoint,
    ) -> Self {
        let process = Self::start(&[
            part,
            &format!("{peer:?}"),
            socket_type.name(),
            name,
            &endpoint.to_string(),
        ]);
        assert_eq!(process.line(), "ready");
        process
    }

    #[track_caller]
    pub fn line(&self) -> String {
        self.lines.recv_timeout(PATIENCE * 2).expect("the peer said nothing")
    }

    #[track_caller]
    pub fn count(&self) -> u64 {
        self.line().parse().unwrap()
    }

    pub fn tell(&mut self, line: impl std::fmt::Display) {
        writeln!(self.child.stdin.as_ref().unwrap(), "{line}").unwrap();
    }

    /// Has `near` take turns with this client or server until each that can has heard the other.
    #[track_caller]
    pub fn converse(&self, name: &str, socket_type: SocketType, near: &mut Party) {
        let (mut near_waits, mut far_waits) =
            (Party::hears(near.socket_type), Party::hears(socket_type));
        let (deadline, near_name) = (Instant::now() + PATIENCE, near.name.clone());
        while near_waits || far_waits {
            near_waits &= near.take_turn(&near_name).is_none_or(|heard| heard != name);
            far_waits &= !self.lines.try_iter().any(|heard| heard == near_name);
            assert!(
                Instant::now() < deadline,
                "our {} waits: {near_waits}; the {socket_type} {name} waits: {far_waits}",
                near.socket_type
            );
        }
    }

    pub fn freeze(&self) {
        let pid = Pid::from_child(&self.child);
        kill_process(pid, Signal::STOP).unwrap();
        waitpid(Some(pid), WaitOptions::UNTRACED).unwrap();
    }

    pub fn thaw(&self) {
        kill_process(Pid::from_child(&self.child), Signal::CONT).unwrap();
    }

    /// Returns the lines that have not been read.
    pub fn kill(mut self) -> Vec<String> {
        self.child.kill().unwrap();
        self.lines.iter().collect()
    }

    /// Returns the lines that have not been read.
    pub fn await_success(mut self) -> Vec<String> {
        // This also closes its input.
        assert!(self.child.wait().unwrap().success());
        self.lines.iter().collect()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}
