//! Writes the seeds of the protocol's targets from our own output: `cargo run --example seeds`.

use std::{fs, path::Path};

use zmtp_core::{
    mechanism::{Certificate, SecretKey},
    pattern::Subscription,
    wire::{Command, Greeting, frame},
};
use zmtp_fuzz::Setup;

fn main() {
    let traffic = traffic();
    let mechanisms = [
        ("connection_null", zmtp_fuzz::null()),
        ("connection_plain", zmtp_fuzz::plain()),
        ("connection_curve", zmtp_fuzz::curve()),
    ];
    for (target, roles) in mechanisms {
        for (name, flags) in [("client", 0), ("server", Setup::SERVER)] {
            let (_, mut peer) = setup(flags).connect(&roles);
            if (target, name) == ("connection_null", "client") {
                let (greeting, ready) = peer.sent.split_at(Greeting::LEN);
                write("wire", "greeting", &[greeting]);
                write("wire", "frames", &[ready, &traffic]);
            }
            peer.connection.seal(&traffic, &mut peer.sent);
            write(target, name, &[&setup(flags).to_bytes(), &peer.sent]);
        }
        write(target, "frames", &[&setup(Setup::REAL_PEER).to_bytes(), &traffic]);
    }

    // Any bytes are a script. These have each shape of sockets, and each kind of step.
    for shape in 0..9_u8 {
        let steps = (0..160_u8).flat_map(|n| [n.wrapping_mul(7), n.wrapping_add(shape), n / 3, n]);
        let setup = [shape, shape, 0, 1, 2, 9, shape, shape, 0, 1, 6, 0x38];
        write("socket", &shape.to_string(), &[&setup, &Vec::from_iter(steps)]);
    }

    let key = SecretKey::from_bytes(&[0x11; 32]);
    let public = key.public_key();
    write("certificate", "z85", &[public.to_string().as_bytes()]);
    for (name, file) in
        [("public", Certificate::Public(public)), ("secret", Certificate::Secret(key))]
    {
        write("certificate", name, &[file.to_text().as_bytes()]);
    }
}

/// The side under test is a PUB, which has a use for every kind of frame.
fn setup(flags: u8) -> Setup {
    Setup { flags, socket_type: 0, read_size: 6, altered_byte: 40 }
}

fn traffic() -> Vec<u8> {
    let mut out = Vec::new();
    frame::put_message(&mut out, ["hello"]);
    frame::put_message(&mut out, ["id", "", "body"]);
    Subscription::Subscribe(b"old form").emit_message(&mut out);
    for command in [
        Command::Subscription(Subscription::Subscribe(b"alerts/")),
        Command::Subscription(Subscription::Cancel(b"alerts/")),
        Command::Ping { ttl: 30, context: b"hi" },
        Command::Pong { context: b"hi" },
        Command::Error { reason: b"400" },
    ] {
        command.emit(&mut out);
    }
    frame::put_message(&mut out, [[b'x'; 256]]);
    out
}

fn write(target: &str, name: &str, parts: &[&[u8]]) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("seeds").join(target);
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join(name), parts.concat()).unwrap();
}
