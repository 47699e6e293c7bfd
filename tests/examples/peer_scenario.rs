//! Runs a scenario against a libzmq that another process has loaded. `tests/peers/libzmq.py` is that
//! process: it makes each call that arrives on our standard output, and answers on our input.
//!
//! Usage: `peer_scenario SCENARIO MECHANISM [PATH...]`

use std::{
    env,
    io::{self, BufWriter, Read, Write},
    time::Duration,
};

use zmtp_mio::{SocketType, keys};
use zmtp_tests::{
    AnySocket, Api, Frames, Transport,
    scenario::{Guard, Libzmq, Meeting, Setting, Side, Venue},
};

fn main() {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let guard = match &*arguments[1] {
        "null" => Guard::Null,
        "plain-server" => Guard::Plain(Side::Ours),
        "plain-client" => Guard::Plain(Side::Theirs),
        "curve-server" => Guard::Curve(Side::Ours),
        "curve-client" => Guard::Curve(Side::Theirs),
        other => panic!("unknown mechanism {other}"),
    };
    let over_tcp = Meeting::legal(Transport::Tcp, Api::Blocking, guard);
    let as_pull = over_tcp.iter().copied().filter(|meeting| meeting.ours == SocketType::Pull);
    let ways = [Transport::Tcp, Transport::Ipc]
        .into_iter()
        .flat_map(|transport| [(transport, Api::Blocking), (transport, Api::Async)]);
    let mut venue = Venue::new(&Remote);
    match &*arguments[0] {
        "conversations" => ways.for_each(|(transport, api)| {
            venue.check_conversations(&Meeting::legal(transport, api, guard), 300_000);
        }),
        "wrong-types" => ways.for_each(|(transport, api)| {
            venue.check_wrong_types(&Meeting::illegal(transport, api));
        }),
        "our-heartbeats" => venue.check_heartbeats(&over_tcp, Side::Ours),
        "their-heartbeats" => venue.check_heartbeats(&over_tcp, Side::Theirs),
        "their-heartbeats-without-req" => {
            let mut meetings = over_tcp.clone();
            meetings.retain(|meeting| meeting.theirs != SocketType::Req);
            venue.check_heartbeats(&meetings, Side::Theirs);
        }
        "time-to-live" => as_pull
            .zip([Side::Ours, Side::Theirs])
            .for_each(|(meeting, pinger)| venue.check_time_to_live(meeting, pinger)),
        "stranger" => as_pull.for_each(|meeting| venue.check_stranger(meeting)),
        "wrong-server-key" => as_pull.for_each(|meeting| venue.check_wrong_server_key(meeting)),
        "no-fallback" => as_pull.for_each(|meeting| venue.check_no_fallback(meeting)),
        "key-files" => {
            let [secret, public, name] = &arguments[2..] else {
                panic!("key-files needs two files to read and a name to write");
            };
            let key = keys::read_secret(secret).unwrap();
            assert_eq!(keys::read_public(public).unwrap(), key.public_key());
            keys::write_pair(name, &key).unwrap();
        }
        other => panic!("unknown scenario {other}"),
    }
}

/// A call and its answer are each a count of frames, then each frame after its length.
fn call<'a>(frames: impl IntoIterator<Item = &'a [u8]>) -> io::Result<Frames> {
    let (frames, mut output) = (Vec::from_iter(frames), BufWriter::new(io::stdout()));
    output.write_all(&(frames.len() as u32).to_be_bytes())?;
    for frame in frames {
        output.write_all(&(frame.len() as u32).to_be_bytes())?;
        output.write_all(frame)?;
    }
    output.flush()?;

    let read = |len: usize| {
        let mut bytes = vec![0; len];
        io::stdin().read_exact(&mut bytes).map(|()| bytes)
    };
    let count = || read(4).map(|bytes| u32::from_be_bytes(bytes.try_into().unwrap()) as usize);
    (0..count()?).map(|_| read(count()?)).collect()
}

struct Remote;

struct RemoteSocket {
    handle: Vec<u8>,
    socket_type: SocketType,
}

impl Libzmq for Remote {
    fn socket(&self, socket_type: SocketType, settings: &[Setting]) -> Box<dyn AnySocket> {
        let handle = call([b"open", socket_type.name().as_bytes()]).unwrap().remove(0);
        let socket = RemoteSocket { handle, socket_type };
        settings.iter().for_each(|setting| socket.apply(setting));
        Box::new(socket)
    }
}

impl RemoteSocket {
    fn call(&self, name: &str, arguments: &[impl AsRef<[u8]>]) -> Frames {
        let head = [name.as_bytes(), &self.handle];
        call(head.into_iter().chain(arguments.iter().map(AsRef::as_ref))).unwrap()
    }

    fn set(&self, option: &str, value: impl AsRef<[u8]>) {
        self.call("set", &[option.as_bytes(), value.as_ref()]);
    }

    fn set_millis(&self, option: &str, time: Duration) {
        self.set(option, (time.as_millis() as i32).to_ne_bytes());
    }

    fn apply(&self, setting: &Setting) {
        match setting {
            Setting::RoutingId(id) => self.set("IDENTITY", id),
            Setting::HeartbeatInterval(time) => self.set_millis("HEARTBEAT_IVL", *time),
            Setting::HeartbeatTimeout(time) => self.set_millis("HEARTBEAT_TIMEOUT", *time),
            Setting::HeartbeatTtl(time) => self.set_millis("HEARTBEAT_TTL", *time),
            Setting::PlainServer => self.set("PLAIN_SERVER", 1i32.to_ne_bytes()),
            Setting::PlainClient(user, password) => {
                self.set("PLAIN_USERNAME", user);
                self.set("PLAIN_PASSWORD", password);
            }
            Setting::CurveServer(key) => {
                self.set("CURVE_SERVER", 1i32.to_ne_bytes());
                self.set("CURVE_SECRETKEY", key.expose_bytes());
            }
            Setting::CurveClient(key, server) => {
                self.set("CURVE_SERVERKEY", server.as_bytes());
                self.set("CURVE_PUBLICKEY", key.public_key().as_bytes());
                self.set("CURVE_SECRETKEY", key.expose_bytes());
            }
        }
    }

    fn change_subscription(&mut self, option: &str, marker: u8, prefix: &[u8]) {
        match self.socket_type {
            SocketType::XSub => self.send(&[[&[marker], prefix].concat()]),
            _ => self.set(option, prefix),
        }
    }
}

impl AnySocket for RemoteSocket {
    fn bind(&mut self, endpoint: &str) -> String {
        String::from_utf8(self.call("bind", &[endpoint]).remove(0)).unwrap()
    }

    fn connect(&mut self, endpoint: &str) {
        self.call("connect", &[endpoint]);
    }

    /// The other process has a limit of its own, and fails if that runs out.
    fn send_within(&mut self, message: &[Vec<u8>], _timeout: Duration) -> bool {
        self.call("send", message);
        true
    }

    fn recv_within(&mut self, timeout: Duration) -> Option<Frames> {
        Some(self.call("recv", &[timeout.as_millis().to_string()])).filter(|got| !got.is_empty())
    }

    fn subscribe(&mut self, prefix: &[u8]) {
        self.change_subscription("SUBSCRIBE", 1, prefix);
    }

    fn unsubscribe(&mut self, prefix: &[u8]) {
        self.change_subscription("UNSUBSCRIBE", 0, prefix);
    }
}

impl Drop for RemoteSocket {
    fn drop(&mut self) {
        // If the other process has failed, it has said why.
        let _ = call([&b"close"[..], &self.handle]);
    }
}
