//! Peers in processes of their own, which can be killed and frozen.

use std::{
    env,
    io::{self, BufRead, BufReader, Write},
    process::{Child, Command, Stdio},
    sync::mpsc::{self, Receiver},
    thread,
    time::Instant,
};

use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};
use zmtp_mio::{Heartbeat, Options, Push, SocketType};

use super::{BOTH, END, PATIENCE, Party, Peer, Raw, connected, eager, ms, number, numbered, raw};

/// Dropping it kills the process.
pub(crate) struct Process {
    child: Child,
    lines: Receiver<String>,
}

impl Process {
    /// Starts one of the parts in [`play`].
    pub(crate) fn start(arguments: &[&str]) -> Self {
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
    pub(crate) fn server(peer: Peer, socket_type: SocketType, name: &str, endpoint: &str) -> Self {
        Self::party("server", peer, socket_type, name, endpoint)
    }

    /// Like a server, but it connects.
    pub(crate) fn client(peer: Peer, socket_type: SocketType, name: &str, endpoint: &str) -> Self {
        Self::party("client", peer, socket_type, name, endpoint)
    }

    /// Connects, receives rising numbers up to [`END`], and prints how many.
    pub(crate) fn counter(peer: Peer, socket_type: SocketType, endpoint: &str) -> Self {
        Self::party("counter", peer, socket_type, "counter", endpoint)
    }

    pub(crate) fn party(
        part: &str,
        peer: Peer,
        socket_type: SocketType,
        name: &str,
        endpoint: &str,
    ) -> Self {
        let process =
            Self::start(&[part, &format!("{peer:?}"), socket_type.name(), name, endpoint]);
        assert_eq!(process.line(), "ready");
        process
    }

    #[track_caller]
    pub(crate) fn line(&self) -> String {
        self.lines.recv_timeout(PATIENCE * 2).expect("the peer said nothing")
    }

    #[track_caller]
    pub(crate) fn count(&self) -> u64 {
        self.line().parse().unwrap()
    }

    pub(crate) fn tell(&mut self, line: impl std::fmt::Display) {
        writeln!(self.child.stdin.as_ref().unwrap(), "{line}").unwrap();
    }

    /// Has `near` take turns with this client or server until each that can has heard the other.
    #[track_caller]
    pub(crate) fn converse(&self, name: &str, socket_type: SocketType, near: &mut Party) {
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

    pub(crate) fn freeze(&self) {
        let pid = Pid::from_child(&self.child);
        kill_process(pid, Signal::STOP).unwrap();
        waitpid(Some(pid), WaitOptions::UNTRACED).unwrap();
    }

    pub(crate) fn thaw(&self) {
        kill_process(Pid::from_child(&self.child), Signal::CONT).unwrap();
    }

    pub(crate) fn await_success(mut self) {
        assert!(self.child.wait().unwrap().success());
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}

pub(super) fn play(arguments: &[String]) {
    println!("started");
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["send and return", endpoint, body] => {
            connected::<Push>(endpoint, Options::new()).send(body).unwrap()
        }
        ["crowd", socket_type, count, endpoint] => {
            crowd(socket_type, count.parse().unwrap(), endpoint)
        }
        ["impatient", endpoint] => {
            let options = eager().heartbeat(Heartbeat::new(ms(10), ms(2000)));
            let party = Party::ours(SocketType::Pull, "", options).connect(endpoint);
            party.monitor().for_each(|event| println!("{event}"));
        }
        [part, peer, socket_type, name, endpoint] => {
            let peer = BOTH.into_iter().find(|known| format!("{known:?}") == peer);
            let socket_type = SocketType::from_name(socket_type.as_bytes()).unwrap();
            let party = Party::new(peer.unwrap(), socket_type, name);
            let party = match part {
                "server" | "topics" => party.bind(endpoint),
                _ => party.connect(endpoint),
            };
            println!("ready");
            match part {
                "counter" => count(party),
                "echo" => echo_numbers(party),
                "bulk" => send_bulk(party),
                "topics" => publish_topics(party),
                _ => talk(party),
            }
        }
        _ => panic!("no such part: {arguments:?}"),
    }
}

fn talk(mut party: Party) {
    let (name, mut last) = (party.name.clone(), String::new());
    loop {
        if let Some(heard) = party.take_turn(&name).filter(|heard| *heard != last) {
            println!("{heard}");
            last = heard;
        }
    }
}

fn count(mut party: Party) {
    let (mut count, mut last) = (0, None);
    while last != Some(END) {
        // The time spent frozen counts towards a timeout, so there is none.
        let Some(body) = party.recv_timeout(PATIENCE) else {
            continue;
        };
        assert!(last.replace(number(&body)) < last, "out of order, or twice");
        count += 1;
    }
    println!("{}", count - 1);
    // Stay connected until killed.
    io::stdin().lines().count();
}

fn send_bulk(mut party: Party) {
    (0..4).for_each(|n| party.send(numbered(n, 8 * super::MIB)));
    io::stdin().lines().count();
}

fn echo_numbers(mut party: Party) {
    loop {
        if let Some(body) = party.recv_timeout(PATIENCE) {
            println!("{}", number(&body));
        }
    }
}

/// An XPUB that answers each subscription with a message: the prefix, then its own name.
fn publish_topics(mut party: Party) {
    loop {
        if let Some([1, prefix @ ..]) = party.recv_timeout(PATIENCE).as_deref() {
            party.send([prefix, party.name.as_bytes()].concat());
        }
    }
}

/// Opens hundreds of connections. For each size on its input, each receives or sends a message that long.
fn crowd(socket_type: &str, count: usize, endpoint: &str) {
    let mut members = Vec::new();
    // Many at a time, which saves waiting for each in turn.
    while members.len() < count {
        let mut group: Vec<Raw> = (0..100).map(|_| Raw::connect(endpoint)).collect();
        for member in &mut group {
            member.write(&raw::handshake(socket_type));
        }
        for member in &mut group {
            member.read_handshake();
            if socket_type == "SUB" {
                member.write(&raw::subscription(b""));
            }
        }
        members.append(&mut group);
    }
    println!("joined");
    for line in io::stdin().lines() {
        let body = numbered(7, line.unwrap().parse().unwrap());
        for member in &mut members {
            match socket_type {
                "SUB" => assert_eq!(member.read_frame(), body),
                _ => member.write(&raw::message(&[&body])),
            }
        }
        println!("{count}");
    }
}
