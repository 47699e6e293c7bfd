//! The greeting, frames, commands, metadata and envelopes: what parses comes back the same.
#![no_main]

use zmtp_core::{
    Message, Messages,
    pattern::Envelope,
    wire::{Command, Greeting, Metadata, frame},
};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    greeting(input);
    frames(input);
    messages(input);
    command(input);
});

fn greeting(input: &[u8]) {
    let parsed = Greeting::parse(input);
    assert_eq!(parsed == Ok(None), parsed.is_ok() && input.len() < Greeting::LEN);
    for len in 0..input.len().min(12) {
        let early = Greeting::parse(&input[..len]);
        assert!(early == Ok(None) || early == parsed);
    }
    if let Ok(Some(greeting)) = parsed {
        let mut out = Vec::new();
        greeting.emit(&mut out);
        assert_eq!((out.len(), Greeting::parse(&out)), (Greeting::LEN, parsed));
    }
}

fn frames(mut input: &[u8]) {
    while let Some((kind, body, rest)) = frame::split(input) {
        let mut out = Vec::new();
        frame::put(&mut out, kind, body);
        assert!(out.len() <= input.len() - rest.len());
        assert_eq!(frame::split(&out), Some((kind, body, &[][..])));
        if kind == frame::Kind::Command {
            command(body);
        }
        input = rest;
    }
}

fn messages(input: &[u8]) {
    for message in Messages::new(input) {
        assert_eq!(Message::from(message), message.iter().collect::<Message>());
        let delimiter = message.iter().position(<[u8]>::is_empty);
        match Envelope::split(message) {
            Some((envelope, body)) => {
                assert_eq!(Some(envelope.frames().count() - 1), delimiter);
                assert!(envelope.frames().chain(body).eq(message));
            }
            None => assert!(delimiter.is_none_or(|at| at + 1 == message.len())),
        }
    }
}

fn command(body: &[u8]) {
    let Ok(command) = Command::parse(body) else {
        return;
    };
    let mut out = Vec::new();
    command.emit(&mut out);
    let (_, emitted, _) = frame::split(&out).unwrap();
    let expected = match command {
        Command::Error { reason } if reason.len() > 255 => {
            Command::Error { reason: &reason[..255] }
        }
        _ => command,
    };
    assert_eq!(Command::parse(emitted), Ok(expected));

    if let Command::Other { data, .. } = command
        && let Ok(metadata) = Metadata::parse(data)
    {
        let sizes = metadata.iter().map(|(name, value)| 1 + name.len() + 4 + value.len());
        assert_eq!(sizes.sum::<usize>(), data.len());
        assert!(!format!("{metadata:?}").contains(char::is_control));
    }
}
