//! What is checked against each libzmq: the one that is linked in, and those of the real-peer suite.

use std::{thread, time::Duration};

use tempfile::TempDir;
use zmtp_mio::{
    Admit, Context, Event, Heartbeat, Login, Monitor, Options, ProtocolError, Reason, Security,
    SocketType,
    keys::{self, PublicKey, SecretKey},
};

use crate::{
    AnySocket, Api, Frames, Party, Transport, await_event,
    conversation::{PAIRINGS, converse, samples},
};

/// A context of libzmq.
pub trait Libzmq {
    /// Makes a socket that does not linger.
    fn socket(&self, socket_type: SocketType, settings: &[Setting]) -> Box<dyn AnySocket>;
}

/// Options of libzmq.
#[derive(Debug, Clone)]
pub enum Setting {
    RoutingId(&'static str),
    HeartbeatInterval(Duration),
    HeartbeatTimeout(Duration),
    HeartbeatTtl(Duration),
    PlainServer,
    PlainClient(&'static str, &'static str),
    CurveServer(SecretKey),
    CurveClient(SecretKey, PublicKey),
}

/// One of the two ends.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Ours,
    Theirs,
}

/// A security mechanism, and the side that is its server.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Guard {
    Null,
    Plain(Side),
    Curve(Side),
}

/// How a socket of ours and one of libzmq's meet.
#[derive(Debug, Clone, Copy)]
pub struct Meeting {
    pub ours: SocketType,
    pub theirs: SocketType,
    pub binder: Side,
    pub transport: Transport,
    pub api: Api,
    pub guard: Guard,
}

impl Meeting {
    /// Every pair of types that may talk, with each side binding in turn.
    pub fn legal(transport: Transport, api: Api, guard: Guard) -> Vec<Self> {
        let all = Self::all(transport, api, guard);
        all.filter(Self::is_legal).collect()
    }

    /// Every other pair of types, with each side binding in turn.
    pub fn illegal(transport: Transport, api: Api) -> Vec<Self> {
        let all = Self::all(transport, api, Guard::Null);
        all.filter(|meeting| !meeting.is_legal()).collect()
    }

    fn all(transport: Transport, api: Api, guard: Guard) -> impl Iterator<Item = Self> {
        let types = SocketType::ALL.into_iter();
        let pairs = types.flat_map(|ours| SocketType::ALL.map(|theirs| (ours, theirs)));
        pairs.flat_map(move |(ours, theirs)| {
            [Side::Ours, Side::Theirs].map(|binder| Self {
                ours,
                theirs,
                binder,
                transport,
                api,
                guard,
            })
        })
    }

    fn is_legal(&self) -> bool {
        PAIRINGS.contains(&(self.ours, self.theirs)) || PAIRINGS.contains(&(self.theirs, self.ours))
    }
}

const LOGIN: (&str, &str) = ("sensor", "correct horse");

/// A libzmq, a context of ours, and what their sockets need to meet.
pub struct Venue<'a> {
    libzmq: &'a dyn Libzmq,
    /// libzmq asks this socket about each client (RFC 27).
    zap: Box<dyn AnySocket>,
    ctx: Context,
    server_key: SecretKey,
    client_key: SecretKey,
}

/// libzmq's socket goes first, so that ours never waits for it to read.
struct Couple {
    meeting: Meeting,
    theirs: Party,
    ours: Party,
    events: Monitor,
    _folder: TempDir,
}

impl Drop for Couple {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("in {:?}", self.meeting);
            while let Ok(event) = self.events.try_recv() {
                eprintln!("  {event}");
            }
        }
    }
}

impl Couple {
    fn await_failure(&self) -> ProtocolError {
        await_event(&self.events, |event| match event {
            Event::HandshakeFailed { reason, .. } | Event::Disconnected { reason, .. } => {
                match reason {
                    Reason::Protocol(error) => Some(error.clone()),
                    _ => panic!("{event}"),
                }
            }
            Event::HandshakeDone { .. } => panic!("{event}"),
            _ => None,
        })
    }

    fn converse(&mut self, messages: &[Frames]) {
        self.assert_unbroken();
        converse(&mut self.ours, &mut self.theirs, messages);
        self.assert_unbroken();
    }

    fn assert_unbroken(&self) {
        while let Ok(event) = self.events.try_recv() {
            assert!(matches!(event, Event::PeerFull { .. }), "{event}");
        }
    }
}

impl<'a> Venue<'a> {
    /// There can be one for each context of libzmq.
    pub fn new(libzmq: &'a dyn Libzmq) -> Self {
        let mut zap = libzmq.socket(SocketType::Rep, &[]);
        zap.bind("inproc://zeromq.zap.01");
        Self {
            libzmq,
            zap,
            ctx: Context::new().unwrap(),
            server_key: keys::generate().unwrap(),
            client_key: keys::generate().unwrap(),
        }
    }

    /// Each pair carries messages of every shape, up to `large` bytes.
    pub fn check_conversations(&mut self, meetings: &[Meeting], large: usize) {
        let messages = samples(large);
        for &meeting in meetings {
            self.join(meeting, Options::new(), &[]).converse(&messages);
        }
    }

    /// Each pair is refused, with an event that names both types.
    pub fn check_wrong_types(&mut self, meetings: &[Meeting]) {
        for &meeting in meetings {
            let Meeting { ours, theirs, .. } = meeting;
            let couple = self.introduce(meeting, Options::new(), Vec::new());
            assert_eq!(
                couple.await_failure().to_string(),
                format!("a {ours} socket cannot talk to a {theirs} socket")
            );
        }
    }

    /// With `pinger` sending heartbeats, each pair outlasts a silence of twice their timeout.
    pub fn check_heartbeats(&mut self, meetings: &[Meeting], pinger: Side) {
        let (interval, timeout) = (Duration::from_millis(200), Duration::from_millis(1500));
        let (options, settings) = match pinger {
            Side::Ours => {
                let heartbeat = Heartbeat::new(interval, timeout).ttl(timeout);
                (Options::new().heartbeat(heartbeat), vec![])
            }
            Side::Theirs => {
                let interval = Setting::HeartbeatInterval(interval);
                let limits = [Setting::HeartbeatTimeout, Setting::HeartbeatTtl];
                let [timeout, ttl] = limits.map(|setting| setting(timeout));
                (Options::new(), vec![interval, timeout, ttl])
            }
        };
        let join = |&meeting: &Meeting| self.join(meeting, options.clone(), &settings);
        let couples: Vec<Couple> = meetings.iter().map(join).collect();
        if let Ok(event) = couples[0].events.recv_timeout(2 * timeout) {
            panic!("{event}");
        }
        let messages = samples(1000);
        for mut couple in couples {
            couple.converse(&messages);
        }
    }

    /// When `pinger` stays silent for longer than the time to live in its PING, the other hangs up.
    pub fn check_time_to_live(&mut self, meeting: Meeting, pinger: Side) {
        let (interval, ttl) = (Duration::from_millis(600), Duration::from_millis(100));
        let heartbeat = Heartbeat::new(interval, Duration::MAX).ttl(ttl);
        let settings = [
            Setting::HeartbeatInterval(interval),
            Setting::HeartbeatTimeout(crate::PATIENCE),
            Setting::HeartbeatTtl(ttl),
        ];
        if pinger == Side::Theirs {
            let couple = self.join(meeting, Options::new(), &settings);
            return assert_eq!(couple.await_failure(), ProtocolError::HeartbeatTimeout);
        }
        let options = Options::new().heartbeat(heartbeat.include_zmtp_3_0());
        await_event(&self.join(meeting, options, &[]).events, |event| {
            matches!(event, Event::Disconnected { reason: Reason::ClosedByPeer, .. }).then_some(())
        });
    }

    /// The server turns away a client that it does not know, and our event says so.
    pub fn check_stranger(&mut self, meeting: Meeting) {
        let (options, mut settings) = self.security(meeting.guard);
        let stranger = keys::generate().unwrap();
        match meeting.guard {
            Guard::Plain(Side::Ours) => settings = vec![Setting::PlainClient(LOGIN.0, "wrong")],
            Guard::Curve(Side::Ours) => {
                settings = vec![Setting::CurveClient(stranger, self.server_key.public_key())];
            }
            _ => {}
        }
        let couple = self.introduce(meeting, Options::new().security(options), settings);
        let expected = match self.answer_zap(meeting.guard, "400") {
            Some(()) => "the peer refused us, with the reason \"400\" (credentials not accepted)",
            None => "the peer's credentials were refused",
        };
        assert_eq!(couple.await_failure().to_string(), expected);
    }

    /// The CURVE client has the wrong key for its server, and our event says so.
    pub fn check_wrong_server_key(&mut self, meeting: Meeting) {
        let (mut security, mut settings) = self.security(meeting.guard);
        let impostor = keys::generate().unwrap();
        match meeting.guard {
            Guard::Curve(Side::Ours) => security = Security::curve_server(impostor, Admit::any()),
            _ => settings = vec![Setting::CurveServer(impostor)],
        }
        let couple = self.introduce(meeting, Options::new().security(security), settings);
        let failure = couple.await_failure().to_string();
        assert!(failure.contains("wrong server key"), "{failure}");
    }

    /// When only one side has the meeting's mechanism there is no connection, and our event says why.
    pub fn check_no_fallback(&mut self, meeting: Meeting) {
        let (security, settings) = self.security(meeting.guard);
        for (security, settings) in [(security, Vec::new()), (Security::default(), settings)] {
            let couple = self.introduce(meeting, Options::new().security(security), settings);
            let failure = couple.await_failure().to_string();
            assert!(failure.contains("mechanism"), "{failure}");
        }
    }

    fn security(&self, guard: Guard) -> (Security, Vec<Setting>) {
        let (server, client) = (self.server_key.clone(), self.client_key.clone());
        let login = Login::new(LOGIN.0, LOGIN.1).unwrap();
        match guard {
            Guard::Null => (Security::default(), vec![]),
            Guard::Plain(Side::Ours) => (
                Security::plain_server(Admit::logins([login])),
                vec![Setting::PlainClient(LOGIN.0, LOGIN.1)],
            ),
            Guard::Plain(Side::Theirs) => {
                (Security::plain_client(login), vec![Setting::PlainServer])
            }
            Guard::Curve(Side::Ours) => (
                Security::curve_server(server.clone(), Admit::keys([client.public_key()])),
                vec![Setting::CurveClient(client, server.public_key())],
            ),
            Guard::Curve(Side::Theirs) => (
                Security::curve_client(client, server.public_key()),
                vec![Setting::CurveServer(server)],
            ),
        }
    }

    /// If libzmq is the server, checks the credentials that it got from us and gives its verdict.
    fn answer_zap(&mut self, guard: Guard, status: &str) -> Option<()> {
        let key = self.client_key.public_key();
        let expected: &[&[u8]] = match guard {
            Guard::Plain(Side::Theirs) => &[b"PLAIN", LOGIN.0.as_bytes(), LOGIN.1.as_bytes()],
            Guard::Curve(Side::Theirs) => &[b"CURVE", key.as_bytes()],
            _ => return None,
        };
        let request = self.zap.recv();
        assert_eq!(request[5..], *expected);
        let reply = [&request[0], &request[1], status.as_bytes(), b"", b"", b""];
        self.zap.send(&reply.map(<[u8]>::to_vec));
        Some(())
    }

    fn join(&mut self, meeting: Meeting, options: Options, settings: &[Setting]) -> Couple {
        let (security, mut all_settings) = self.security(meeting.guard);
        all_settings.extend_from_slice(settings);
        let couple = self.introduce(meeting, options.security(security), all_settings);
        self.answer_zap(meeting.guard, "200");
        let peer = await_event(&couple.events, |event| match event {
            Event::HandshakeDone { peer } => Some(peer.clone()),
            Event::HandshakeFailed { .. } => panic!("{event}"),
            _ => None,
        });
        let user_id = match meeting.guard {
            Guard::Plain(Side::Ours) => Some(LOGIN.0.to_owned()),
            Guard::Curve(Side::Ours) => Some(self.client_key.public_key().to_string()),
            _ => None,
        };
        assert_eq!(peer.user_id(), user_id.as_deref());
        assert_eq!(peer.socket_type(), Some(meeting.theirs));
        couple
    }

    fn introduce(&self, meeting: Meeting, options: Options, mut settings: Vec<Setting>) -> Couple {
        settings.push(Setting::RoutingId("theirs"));
        let theirs = self.libzmq.socket(meeting.theirs, &settings);
        let mut theirs = Party::around(theirs, meeting.theirs, "theirs");
        // A second attempt would leave libzmq asking about a client that nobody expects.
        let options = options.reconnect(Duration::MAX, Duration::MAX);
        let mut ours = Party::announcing(&self.ctx, meeting.api, meeting.ours, "ours", options);
        let events = ours.monitor();

        let folder = TempDir::new().unwrap();
        let wanted = match meeting.transport {
            Transport::Tcp => crate::TCP.to_owned(),
            Transport::Ipc => format!("ipc://{}/socket", folder.path().display()),
            Transport::Inproc => panic!("libzmq cannot reach our inproc endpoints"),
        };
        match meeting.binder {
            Side::Ours => theirs.socket.connect(&ours.socket.bind(&wanted)),
            Side::Theirs => ours.socket.connect(&theirs.socket.bind(&wanted)),
        }
        Couple { meeting, theirs, ours, events, _folder: folder }
    }
}
