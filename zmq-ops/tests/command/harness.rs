//! Runs the command, and plays its peers with libzmq.

use std::io::{BufRead, BufReader, Read, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

/// How long to wait for something that should happen at once.
pub(crate) const PATIENCE: Duration = Duration::from_secs(120);

pub(crate) const ANY_PORT: &str = "tcp://127.0.0.1:*";

/// A running `zmq-ops`, which is killed if the test ends first.
pub(crate) struct Ops {
    child: Child,
    stdin: Option<ChildStdin>,
    pub(crate) stdout: Option<BufReader<ChildStdout>>,
    stderr: Receiver<String>,
    log: String,
}

#[derive(Debug)]
pub(crate) struct Outcome {
    pub(crate) status: i32,
    pub(crate) stdout: Vec<u8>,
    pub(crate) log: String,
}

pub(crate) fn command(args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_zmq-ops"));
    command.args(args).env_remove("ZMQ_OPS_PASSWORD");
    command
}

pub(crate) fn ops(args: &[&str]) -> Ops {
    Ops::start(&mut command(args))
}

impl Ops {
    pub(crate) fn start(command: &mut Command) -> Self {
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let (lines, stderr) = mpsc::channel();
        let pipe = BufReader::new(child.stderr.take().unwrap());
        thread::spawn(move || pipe.lines().try_for_each(|line| lines.send(line.unwrap()).ok()));
        Self {
            stdin: child.stdin.take(),
            stdout: child.stdout.take().map(BufReader::new),
            child,
            stderr,
            log: String::new(),
        }
    }

    fn next_log_line(&mut self) -> Option<String> {
        let line = self.stderr.recv_timeout(PATIENCE);
        assert_ne!(line, Err(RecvTimeoutError::Timeout), "it hangs after:\n{}", self.log);
        self.log.extend(line.iter().flat_map(|line| [line, "\n"]));
        line.ok()
    }

    /// Waits until standard error says `text`, and returns the rest of that line.
    pub(crate) fn says(&mut self, text: &str) -> String {
        let deadline = std::time::Instant::now() + PATIENCE;
        while let Some(line) = self.next_log_line() {
            if let Some((_, rest)) = line.split_once(text) {
                return rest.to_owned();
            }
            assert!(std::time::Instant::now() < deadline, "it never says {text:?}:\n{}", self.log);
        }
        panic!("it ended without saying {text:?}:\n{}", self.log);
    }

    pub(crate) fn endpoint(&mut self) -> String {
        self.says("listening on ")
    }

    pub(crate) fn write(&mut self, input: impl AsRef<[u8]>) {
        self.stdin.as_mut().unwrap().write_all(input.as_ref()).unwrap();
    }

    /// Gives it this as the rest of its input, at the pace at which it reads.
    pub(crate) fn feed(&mut self, input: impl AsRef<[u8]>) {
        let (mut stdin, input) = (self.stdin.take().unwrap(), input.as_ref().to_vec());
        thread::spawn(move || stdin.write_all(&input));
    }

    pub(crate) fn line(&mut self) -> String {
        let mut stdout = self.stdout.take().unwrap();
        let (stdout, line) = within_patience(move || {
            let mut line = String::new();
            stdout.read_line(&mut line).unwrap();
            (stdout, line)
        });
        self.stdout = Some(stdout);
        line.trim_end().to_owned()
    }

    /// Sends each of the signals that `names` lists, with no time between them.
    #[cfg(unix)]
    pub(crate) fn signal(&self, names: &str) {
        let kill = format!("for name in {names}; do kill -s $name {}; done", self.child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    #[cfg(unix)]
    pub(crate) fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// Returns once its output has no reader. A process that another test is starting holds a copy
    /// of our end until its `exec`, so dropping that end is not enough.
    #[cfg(target_os = "linux")]
    pub(crate) fn close_stdout(&mut self) {
        let path = format!("/proc/{}/fd/1", self.child.id());
        let mut same_pipe = std::fs::File::options().write(true).open(path).unwrap();
        self.stdout = None;
        while same_pipe.write(&[0; 4096]).is_ok() {}
    }

    /// Kills it, and returns all that it said.
    pub(crate) fn kill(mut self) -> String {
        self.child.kill().unwrap();
        while self.next_log_line().is_some() {}
        std::mem::take(&mut self.log)
    }

    /// Ends its input, and waits for it to exit.
    pub(crate) fn finish(mut self) -> Outcome {
        self.stdin = None;
        self.exit()
    }

    /// Waits for it to exit, with its input still open.
    pub(crate) fn exit(mut self) -> Outcome {
        let pipe = self.stdout.take();
        let stdout = thread::spawn(move || {
            let mut stdout = Vec::new();
            pipe.map(|mut pipe| pipe.read_to_end(&mut stdout).unwrap());
            stdout
        });
        while self.next_log_line().is_some() {}
        let status = self.child.wait().unwrap().code().expect("a signal killed it");
        Outcome { status, stdout: stdout.join().unwrap(), log: std::mem::take(&mut self.log) }
    }
}

impl Drop for Ops {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

pub(crate) fn within_patience<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let (done, result) = mpsc::channel();
    thread::spawn(move || done.send(work()));
    result.recv_timeout(PATIENCE).expect("it hangs, or has panicked")
}

impl Outcome {
    #[track_caller]
    pub(crate) fn ends(self, status: i32) -> Self {
        assert_eq!(self.status, status, "{}", self.log);
        self
    }

    #[track_caller]
    pub(crate) fn said(self, text: &str) -> Self {
        assert!(self.log.contains(text), "no {text:?} in:\n{}", self.log);
        self
    }

    #[track_caller]
    pub(crate) fn printed(self, lines: &[&str]) -> Self {
        let expected: String = lines.iter().flat_map(|line| [line, "\n"]).collect();
        assert_eq!(String::from_utf8_lossy(&self.stdout), expected, "{}", self.log);
        self
    }
}

/// A libzmq socket that neither drops nor hangs.
pub(crate) struct Peer(pub(crate) zmq::Socket);

impl Peer {
    pub(crate) fn new(kind: zmq::SocketType) -> Self {
        let socket = zmq::Context::new().socket(kind).unwrap();
        socket.set_rcvtimeo(PATIENCE.as_millis() as i32).unwrap();
        socket.set_sndtimeo(PATIENCE.as_millis() as i32).unwrap();
        socket.set_linger(0).unwrap();
        socket.set_sndhwm(0).unwrap();
        if kind == zmq::SUB {
            socket.set_subscribe(b"").unwrap();
        }
        Self(socket)
    }

    pub(crate) fn bound(kind: zmq::SocketType) -> (Self, String) {
        let peer = Self::new(kind);
        peer.0.bind(ANY_PORT).unwrap();
        let endpoint = peer.0.get_last_endpoint().unwrap().unwrap();
        (peer, endpoint)
    }

    pub(crate) fn connected(kind: zmq::SocketType, endpoint: &str) -> Self {
        let peer = Self::new(kind);
        peer.0.connect(endpoint).unwrap();
        peer
    }

    /// The prefixes of the next `count` subscriptions that this XPUB gets, sorted.
    pub(crate) fn subscriptions(&self, count: usize) -> Vec<String> {
        let mut prefixes: Vec<_> = (0..count).map(|_| self.recv()[0][1..].to_owned()).collect();
        prefixes.sort();
        prefixes
    }

    pub(crate) fn send<F: AsRef<[u8]>>(&self, frames: &[F]) {
        self.0.send_multipart(frames.iter().map(AsRef::as_ref), 0).unwrap();
    }

    pub(crate) fn recv(&self) -> Vec<String> {
        let frames = self.0.recv_multipart(0).unwrap();
        frames.iter().map(|frame| String::from_utf8_lossy(frame).into_owned()).collect()
    }
}

/// Starts `from` with these flags, and returns it once its libzmq peer may send.
pub(crate) fn subscriber(flags: &[&str]) -> (Ops, Peer, String) {
    let pulls = flags.contains(&"pull");
    let (peer, endpoint) = Peer::bound(if pulls { zmq::PUSH } else { zmq::XPUB });
    let from = ops(&[&["from", &endpoint], flags].concat());
    if !pulls {
        peer.subscriptions(
            flags.iter().filter(|flag| matches!(**flag, "--prefix" | "--channel")).count().max(1),
        );
    }
    (from, peer, endpoint)
}

/// Checks what `from` prints for these messages. In `expected`, `URL` stands for the endpoint.
#[track_caller]
pub(crate) fn prints<F: AsRef<[u8]>>(
    flags: &[&str],
    messages: &[&[F]],
    expected: &[&str],
) -> Outcome {
    let (from, peer, endpoint) =
        subscriber(&[flags, &["--count", &expected.len().to_string()]].concat());
    messages.iter().for_each(|message| peer.send(message));
    let expected: Vec<_> = expected.iter().map(|line| line.replace("URL", &endpoint)).collect();
    from.finish().printed(&expected.iter().map(String::as_str).collect::<Vec<_>>())
}

/// Checks that a sender, once it has had `input`, has sent these messages and no more.
#[track_caller]
pub(crate) fn delivers(
    mut sender: Ops,
    peer: &Peer,
    input: impl AsRef<[u8]>,
    expected: &[&[&str]],
) -> Outcome {
    sender.feed(input);
    for frames in expected {
        assert_eq!(peer.recv(), *frames);
    }
    let outcome = sender.finish();
    assert_eq!(peer.0.recv_multipart(zmq::DONTWAIT), Err(zmq::Error::EAGAIN), "{}", outcome.log);
    outcome
}

/// Starts `serve` with these flags, and a libzmq peer for it.
pub(crate) fn publisher(flags: &[&str]) -> (Ops, Peer) {
    let mut serve = ops(&[&["serve", ANY_PORT], flags].concat());
    let peer = Peer::connected(
        if flags.contains(&"push") { zmq::PULL } else { zmq::SUB },
        &serve.endpoint(),
    );
    (serve, peer)
}

/// Checks what `serve` sends for this input.
#[track_caller]
pub(crate) fn sends(flags: &[&str], input: impl AsRef<[u8]>, expected: &[&[&str]]) -> Outcome {
    let (serve, peer) = publisher(flags);
    delivers(serve, &peer, input, expected)
}

/// A folder that goes with the test.
pub(crate) struct Scratch(tempfile::TempDir);

impl Scratch {
    pub(crate) fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub(crate) fn path(&self, name: &str) -> String {
        PathBuf::from_iter([self.0.path(), name.as_ref()]).to_str().unwrap().to_owned()
    }

    pub(crate) fn file(&self, name: &str, contents: impl AsRef<[u8]>) -> String {
        std::fs::write(self.path(name), contents).unwrap();
        self.path(name)
    }
}

/// A TCP endpoint that refuses connections, and whose port no other test is given while the
/// returned socket lives. The command can still bind it, as both sides set `SO_REUSEADDR`.
pub(crate) fn vacant_endpoint() -> (socket2::Socket, String) {
    let socket = socket2::Socket::new(socket2::Domain::IPV4, socket2::Type::STREAM, None).unwrap();
    socket.set_reuse_address(true).unwrap();
    socket.bind(&std::net::SocketAddr::from(([127, 0, 0, 1], 0)).into()).unwrap();
    let endpoint = format!("tcp://{}", socket.local_addr().unwrap().as_socket().unwrap());
    (socket, endpoint)
}

/// `count` events, one a line.
pub(crate) fn events(count: usize) -> String {
    (0..count).map(|n| format!("{{\"n\":{n},\"kind\":\"alert\"}}\n")).collect()
}

/// As PowerShell 5 saves text.
pub(crate) fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}
