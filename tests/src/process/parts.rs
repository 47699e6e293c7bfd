//! What a peer does in its own process.

use std::{fmt::Debug, io, process};

use zmtp_mio::{Endpoint, Heartbeat, Options, Push, SocketType};

use crate::*;

/// Plays the part that [`Process::start`](super::Process::start) was asked for.
pub fn play(arguments: &[String]) {
    println!("started");
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["send and return", endpoint, body] => {
            context().dialing::<Push>(endpoint, Options::new()).send(body).unwrap()
        }
        ["flush and exit", api, endpoint, count] => {
            let mut push = parse(APIS, api).dialing::<Push>(endpoint, Options::new());
            (0..count.parse().unwrap()).for_each(|n| push.send(numbered(n, KIB)).unwrap());
            push.flush().unwrap();
            process::exit(0);
        }
        ["audit", api, socket_type, name, endpoint, limit] => {
            let socket_type = SocketType::from_name(socket_type.as_bytes()).unwrap();
            let (endpoint, limit) = (endpoint.parse().unwrap(), limit.parse().unwrap());
            let report = |arrival: audit::Arrival| println!("{}", arrival.to_line());
            audit::audit(parse(APIS, api), socket_type, name, &endpoint, limit, report, || true);
            // Stay until the case has no more signals to send.
            io::stdin().lines().count();
        }
        ["crowd", socket_type, count, endpoint] => {
            crowd(socket_type, count.parse().unwrap(), &endpoint.parse().unwrap())
        }
        ["impatient", endpoint] => {
            let options = eager().heartbeat(Heartbeat::new(ms(10), ms(2000)));
            let party = Party::ours(Api::Blocking, SocketType::Pull, "", options).connect(endpoint);
            party.monitor().for_each(|event| println!("{event}"));
        }
        [part, peer, socket_type, name, endpoint] => {
            let socket_type = SocketType::from_name(socket_type.as_bytes()).unwrap();
            let party = Party::new(parse(BOTH, peer), socket_type, name);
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

fn parse<T: Debug>(values: [T; 2], text: &str) -> T {
    values.into_iter().find(|value| format!("{value:?}") == text).unwrap()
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
    (0..4).for_each(|n| party.send(numbered(n, 8 * MIB)));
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
fn crowd(socket_type: &str, count: usize, endpoint: &Endpoint) {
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
