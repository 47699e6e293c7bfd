//! The command line. Each flag maps to one option of the library, which checks how they combine.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{ArgAction, Args, Parser, Subcommand, ValueHint};
use zmq_ops::zmtp_mio::{Heartbeat, Options};
use zmq_ops::{
    Encoding, Format, OnError, SinkBuilder, SinkMode, SourceBuilder, SourceMode, Template, WhenFull,
};

use crate::failure::Failure;
use crate::security::SecurityArgs;

const EXAMPLES: &str = "\
Examples:
  zmq-ops serve tcp://127.0.0.1:5555 --prefix alerts/ < events.ndjson
  zmq-ops from  tcp://127.0.0.1:5555 --prefix alerts/ --read json

Endpoints are tcp://HOST:PORT, HOST:PORT or ipc://PATH. To bind, the host `*` means every address
and the port `*` means any free one.

Exit status: 0 done; 1 failed; 2 wrong usage; 3 finished, but records were rejected, did not parse,
were dropped or may not have arrived.";

const RECEIVE_EXAMPLES: &str = "\
Examples:
  Tail a feed:             zmq-ops from feed:5555 --prefix alerts/ --read json
  Collect syslog:          zmq-ops accept '*:5514' --mode pull --read syslog
  Read as nsyslog does:    zmq-ops from feed:5555 --channel 'logs_*' --envelope
  Record, byte for byte:   zmq-ops from feed:5555 --keep-prefix > recording.ndjson";

const SEND_EXAMPLES: &str = "\
Templates: text with `{{` is a Go template; otherwise {kind} and {a.b} stand for fields.

Examples:
  Publish as Tenzir does:     zmq-ops serve '*:5555' --prefix '{kind}/' < events.ndjson
  Publish as rekuiper does:   zmq-ops to hub:5563 --topic 'telemetry/{{.deviceId}}'
  Share out a log's lines:    tail -F app.log | zmq-ops serve '*:5555' --mode push --encoding raw
  Replay a recording:         zmq-ops serve '*:5555' --encoding blob --input recording.ndjson";

/// Move events over ZeroMQ: messages to JSON lines, and JSON to messages.
#[derive(Debug, Parser)]
#[command(name = "zmq-ops", version, after_help = EXAMPLES, max_term_width = 100)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
    /// Say only what went wrong
    #[arg(short, long, global = true, conflicts_with = "verbose", help_heading = "Reporting")]
    pub(crate) quiet: bool,
    /// Also show each retry and each wait for a full peer
    #[arg(short, long, global = true, help_heading = "Reporting")]
    pub(crate) verbose: bool,
}

#[derive(Debug, Subcommand)]
pub(crate) enum Command {
    /// Connect, and print the events that arrive
    #[command(after_help = RECEIVE_EXAMPLES)]
    From(Receive),
    /// Bind, and print the events that arrive
    #[command(after_help = RECEIVE_EXAMPLES)]
    Accept(Receive),
    /// Connect, and send the events of the input
    #[command(after_help = SEND_EXAMPLES)]
    To(Send),
    /// Bind, and send the events of the input
    #[command(after_help = SEND_EXAMPLES)]
    Serve(Send),
    /// Run the ZeroMQ inputs of an nsyslog configuration, or the actions of a rekuiper rule
    #[command(
        after_help = "Examples:\n  zmq-ops run nsyslog.json --count 100\n  zmq-ops run rule.json < events.ndjson"
    )]
    Run(Run),
    /// Forward from many publishers to many subscribers
    #[command(
        after_help = "Example:\n  zmq-ops proxy '*:5556' '*:5557'\n  zmq-ops to hub:5556 < events.ndjson\n  zmq-ops from hub:5557 --read json"
    )]
    Proxy(Proxy),
    /// Write a new CURVE key pair, as NAME.key and NAME.key_secret
    #[command(
        after_help = "Example:\n  zmq-ops keygen server && zmq-ops keygen client\n  zmq-ops serve '*:5555' --curve-key server.key_secret --curve-allow client.key\n  zmq-ops from host:5555 --curve-key client.key_secret --curve-server server.key"
    )]
    Keygen {
        /// The files' path, without the ending. Neither may exist
        name: PathBuf,
    },
    /// Print a shell's completions
    #[command(
        after_help = "Example:\n  zmq-ops completions bash > ~/.local/share/bash-completion/completions/zmq-ops"
    )]
    Completions {
        /// The shell to write them for
        shell: clap_complete::Shell,
    },
}

#[derive(Debug, Args)]
pub(crate) struct Receive {
    /// tcp://HOST:PORT, HOST:PORT or ipc://PATH
    #[arg(required = true, value_name = "ENDPOINT")]
    pub(crate) endpoints: Vec<String>,
    /// The socket type
    #[arg(long, value_enum, default_value = "sub")]
    mode: SourceMode,
    /// Subscribe to messages that start with TEXT, and strip it; repeatable [default: everything]
    #[arg(long, value_name = "TEXT")]
    prefix: Vec<std::ffi::OsString>,
    /// Do not strip the prefix or channel
    #[arg(long)]
    keep_prefix: bool,
    /// Subscribe to whole topics, exactly or with * and ?; repeatable
    #[arg(long, value_name = "PATTERN")]
    channel: Vec<String>,
    /// How to read each payload [default: blob, or text in an envelope]
    #[arg(long, value_enum, value_name = "FORMAT")]
    read: Option<Format>,
    /// Wrap each event as nsyslog does
    #[arg(long)]
    envelope: bool,
    /// The id in the envelope
    #[arg(long, value_name = "NAME", default_value = "zmq", requires = "envelope")]
    id: String,
    /// What to do with a payload that does not parse
    #[arg(long, value_enum, value_name = "ACTION", default_value = "keep")]
    on_error: OnError,
    #[command(flatten)]
    limits: Limits,
    #[command(flatten)]
    pub(crate) socket: SocketArgs,
}

#[derive(Debug, Args)]
pub(crate) struct Limits {
    /// End after N events have arrived
    #[arg(long, value_name = "N")]
    pub(crate) count: Option<u64>,
    /// End after this long with no message, such as 500ms or 2m; fail if it could never connect
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    pub(crate) timeout: Option<Duration>,
}

#[derive(Debug, Args)]
pub(crate) struct Send {
    /// tcp://HOST:PORT, HOST:PORT or ipc://PATH
    #[arg(required = true, value_name = "ENDPOINT", value_parser = not_a_file)]
    pub(crate) endpoints: Vec<String>,
    /// Read this file: JSON values one a line, indented, or in an array [default: standard input]
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub(crate) input: Option<PathBuf>,
    /// The socket type
    #[arg(long, value_enum, default_value = "pub")]
    mode: SinkMode,
    /// How an event becomes a payload
    #[arg(long, value_enum, default_value = "ndjson")]
    encoding: Encoding,
    /// Send one frame: this, then the payload
    #[arg(long, value_name = "TEMPLATE")]
    prefix: Option<Template>,
    /// Send two frames: this, and the payload
    #[arg(long, value_name = "TEMPLATE")]
    topic: Option<Template>,
    /// Send this in place of the event. If it is JSON, no event can break out of it
    #[arg(long, value_name = "TEMPLATE")]
    data_template: Option<Template>,
    /// Send arrays of up to N events of one topic
    #[arg(long, value_name = "N")]
    batch: Option<usize>,
    /// The longest that an event waits in a batch [default: 100ms]
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    batch_linger: Option<Duration>,
    /// Send only while someone is subscribed
    #[arg(long, value_name = "BOOL", action = ArgAction::Set, num_args = 0..=1, require_equals = true)]
    #[arg(default_value_t = true, default_missing_value = "true")]
    monitor: bool,
    /// How many subscribers to wait for at the start [default: 1]
    #[arg(long, value_name = "N")]
    subscribers: Option<usize>,
    /// Fail if they have not come by then, such as 500ms or 2m [default: no limit]
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    timeout: Option<Duration>,
    /// What to do when a peer has fallen behind. Drops are counted, and give status 3
    #[arg(long, value_name = "ACTION", default_value = "block", value_parser = when_full())]
    when_full: WhenFull,
    /// While the subscribers are gone, keep up to 8 MiB of events and then send them under this topic
    #[arg(long, value_name = "TEMPLATE")]
    resend_topic: Option<Template>,
    #[command(flatten)]
    pub(crate) socket: SocketArgs,
}

#[derive(Debug, Args)]
pub(crate) struct Run {
    /// The JSON configuration. A rule's events come from standard input
    #[arg(value_hint = ValueHint::FilePath)]
    pub(crate) file: PathBuf,
    #[command(flatten)]
    pub(crate) limits: Limits,
    #[command(flatten)]
    pub(crate) socket: SocketArgs,
}

#[derive(Debug, Args)]
pub(crate) struct Proxy {
    /// Where publishers connect
    pub(crate) front: String,
    /// Where subscribers connect
    pub(crate) back: String,
    #[command(flatten)]
    pub(crate) socket: SocketArgs,
}

#[derive(Debug, Args)]
pub(crate) struct SocketArgs {
    /// Ping this often, and drop a peer that is silent for three pings; use the same at both ends
    #[arg(long, value_name = "DURATION", value_parser = heartbeat)]
    heartbeat: Option<Heartbeat>,
    #[command(flatten)]
    security: SecurityArgs,
}

fn heartbeat(text: &str) -> Result<Heartbeat, String> {
    match humantime::parse_duration(text).map_err(|error| error.to_string())? {
        period if period < Duration::from_millis(10) => Err("the shortest period is 10ms".into()),
        // A peer that has stopped reading is heard only by its own pings, a whole period apart.
        period => Ok(Heartbeat::new(period, period.saturating_mul(3))),
    }
}

/// Other commands take their input as a last argument, so people try that.
fn not_a_file(text: &str) -> Result<String, &'static str> {
    match text.contains(':') && !Path::new(text).is_file() {
        true => Ok(text.into()),
        false => Err("an endpoint is HOST:PORT or ipc://PATH; a file to read goes after --input"),
    }
}

fn when_full() -> impl TypedValueParser<Value = WhenFull> {
    let choice = |name: String| if name == "drop" { WhenFull::Drop } else { WhenFull::Wait };
    PossibleValuesParser::new(["block", "drop"]).map(choice)
}

/// Calls an option of a builder for each value that was given.
pub(crate) trait Given: Sized {
    fn given<T>(self, values: impl IntoIterator<Item = T>, option: fn(Self, T) -> Self) -> Self {
        values.into_iter().fold(self, option)
    }
}

impl Given for Options {}
impl Given for SourceBuilder {}
impl Given for SinkBuilder {}

impl SocketArgs {
    pub(crate) fn options(&self) -> Result<Options, Failure> {
        let options = Options::new().security(self.security.load()?);
        Ok(options.given(self.heartbeat, Options::heartbeat))
    }
}

impl Receive {
    pub(crate) fn apply(self, source: SourceBuilder) -> SourceBuilder {
        self.limits
            .apply(source)
            .given(&self.endpoints[1..], SourceBuilder::endpoint)
            .mode(self.mode)
            .given(self.prefix, |source, prefix| source.prefix(prefix.as_encoded_bytes()))
            .keep_prefix(self.keep_prefix)
            .given(self.channel, SourceBuilder::channel)
            .given(self.read, SourceBuilder::read)
            .given(self.envelope.then_some(self.id), SourceBuilder::envelope)
            .on_error(self.on_error)
    }
}

impl Limits {
    pub(crate) fn apply(&self, source: SourceBuilder) -> SourceBuilder {
        source.given(self.count, SourceBuilder::count).given(self.timeout, SourceBuilder::timeout)
    }
}

impl Send {
    pub(crate) fn apply(self, sink: SinkBuilder) -> SinkBuilder {
        sink.given(&self.endpoints[1..], SinkBuilder::endpoint)
            .mode(self.mode)
            .encoding(self.encoding)
            .given(self.prefix, SinkBuilder::prefix)
            .given(self.topic, SinkBuilder::topic)
            .given(self.data_template, SinkBuilder::data_template)
            .given(self.batch, SinkBuilder::batch)
            .given(self.batch_linger, SinkBuilder::batch_linger)
            .monitor(self.monitor)
            .given(self.subscribers, SinkBuilder::subscribers)
            .given(self.timeout, SinkBuilder::timeout)
            .when_full(self.when_full)
            .given(self.resend_topic, SinkBuilder::resend_topic)
    }
}
