//! The `zmq-ops` command: it parses arguments, and leaves the work to the library.

#![forbid(unsafe_code)]

mod args;
mod console;
mod failure;
mod proxy;
mod security;

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::{CommandFactory, Parser};
use tracing::Level;
use zmq_ops::config::{Config, ConfigError};
use zmq_ops::zmtp_mio::Options;
use zmq_ops::{Builder, Context, Error, Sink, SinkSettings, Source, SourceSettings, Stop, Totals};

use args::{Cli, Command, Given};
use failure::{Failure, Status};
use security::SecurityArgs;

fn main() -> ExitCode {
    let cli = Cli::parse();
    console::open(match (cli.quiet, cli.verbose) {
        (true, _) => Level::WARN,
        (_, true) => Level::DEBUG,
        _ => Level::INFO,
    });
    let mut summary = None;
    let failure = dispatch(cli.command, &mut summary).err();
    let status = match (&failure, &summary) {
        (Some(failure), _) => failure.status,
        (None, Some(Summary { totals, .. })) if !totals.is_clean() => Status::Incomplete,
        (None, _) => Status::Done,
    };
    let summary =
        summary.filter(|summary| !cli.quiet || !summary.totals.is_clean()).map(Summary::line);
    console::close(
        summary.into_iter().chain(failure.map(|failure| format!("error: {}", failure.message))),
    );
    ExitCode::from(status as u8)
}

/// What was moved, which is worth saying even after a failure.
struct Summary {
    /// Such as "event(s) sent".
    moved: &'static str,
    totals: Totals,
}

impl Summary {
    fn line(self) -> String {
        let Totals { events, rejected, dropped, unconfirmed_bytes, unmatched, unread, .. } =
            self.totals;
        let mut line = format!("{events} {}", self.moved);
        for (count, what) in [
            (rejected, "rejected"),
            (dropped, "message(s) dropped"),
            (unconfirmed_bytes, "byte(s) possibly lost"),
            (unmatched, "message(s) matched no subscription"),
            (unread, "message(s) left unread"),
        ] {
            line.extend((count > 0).then(|| format!(", {count} {what}")));
        }
        line
    }
}

fn dispatch(command: Command, summary: &mut Option<Summary>) -> Result<(), Failure> {
    let receive = |args: args::Receive, start: fn(zmq_ops::Endpoint) -> _, summary| {
        let (job, source) = (Job::new(&args.security)?, start(args.endpoints[0].clone()));
        job.receive(vec![args.apply(source)], summary)
    };
    let send = |args: args::Send, start: fn(zmq_ops::Endpoint) -> _, summary| {
        let (job, sink) = (Job::new(&args.security)?, start(args.endpoints[0].clone()));
        let input: Box<dyn Read + Send> =
            match args.input.as_deref().filter(|path| *path != Path::new("-")) {
                Some(path) => Box::new(open(path)?),
                None => Box::new(io::stdin()),
            };
        job.send(vec![args.apply(sink)], input, summary)
    };
    match command {
        Command::From(args) => receive(args, Source::connect, summary),
        Command::Accept(args) => receive(args, Source::bind, summary),
        Command::To(args) => send(args, Sink::connect, summary),
        Command::Serve(args) => send(args, Sink::bind, summary),
        Command::Run(args) => run(args, summary),
        Command::Proxy(args) => proxy::run(&args, summary),
        Command::Keygen { name } => security::keygen(&name),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "zmq-ops", &mut script);
            unless_pipe_closed(io::stdout().write_all(&script).map_err(Error::Write))
        }
    }
}

fn run(args: args::Run, summary: &mut Option<Summary>) -> Result<(), Failure> {
    let config = Config::read(open(&args.file)?).map_err(|error| match error {
        ConfigError::Read(error) => Failure::unreadable(&args.file, error),
        _ => Failure::usage(format!("{}: {error}", args.file.display())),
    })?;
    let (job, limits) = (Job::new(&args.security)?, args.limits);
    match config {
        Config::Nsyslog(sources) => {
            job.receive(sources.into_iter().map(|source| limits.apply(source)).collect(), summary)
        }
        Config::Rekuiper(_) if limits.count.is_some() => {
            Err(Failure::usage("--count is for receiving, and a rekuiper rule sends"))
        }
        Config::Rekuiper(sinks) => {
            let sinks = sinks
                .into_iter()
                .map(|sink| sink.given(limits.timeout, |sink, time| sink.timeout(time)));
            job.send(sinks.collect(), io::stdin(), summary)
        }
    }
}

fn open(path: &Path) -> Result<File, Failure> {
    // A folder opens, and would fail only at the first read, after the wait for a subscriber.
    if path.is_dir() {
        return Err(Failure::unreadable(path, "it is a folder"));
    }
    File::open(path).map_err(|error| Failure::unreadable(path, error))
}

fn unless_pipe_closed(result: Result<(), Error>) -> Result<(), Failure> {
    match result {
        Err(Error::Write(error)) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => Ok(result?),
    }
}

/// Calls `stop` at the first SIGINT or SIGTERM. A later one ends the process at once.
fn on_signal(stop: impl Fn() + Send + 'static) -> Result<(), Failure> {
    // One request can come as two signals: `timeout` sends to its child and then to its group.
    const SAME_REQUEST: Duration = Duration::from_secs(1);
    let mut first: Option<Instant> = None;
    let handler = move || match first {
        None => {
            stop();
            first = Some(Instant::now());
        }
        Some(first) if first.elapsed() < SAME_REQUEST => {}
        Some(_) => std::process::exit(Status::Failed as i32),
    };
    ctrlc::set_handler(handler).map_err(Failure::failed)
}

/// What the sources or sinks of one command share.
struct Job {
    context: Context,
    options: Options,
    stop: Stop,
}

impl Job {
    fn new(security: &SecurityArgs) -> Result<Self, Failure> {
        Ok(Self { options: security.options()?, context: Context::new()?, stop: Stop::new() })
    }

    fn open_all<S, T>(
        &self,
        builders: Vec<Builder<S>>,
        open: fn(Builder<S>) -> Result<T, Error>,
    ) -> Result<Vec<T>, Failure> {
        let stop = self.stop.clone();
        on_signal(move || stop.stop())?;
        let share = |builder: Builder<S>| {
            builder.context(&self.context).socket_options(self.options.clone()).stop_on(&self.stop)
        };
        Ok(builders.into_iter().map(share).map(open).collect::<Result<_, _>>()?)
    }

    fn receive(
        self,
        sources: Vec<Builder<SourceSettings>>,
        summary: &mut Option<Summary>,
    ) -> Result<(), Failure> {
        let mut sources = self.open_all(sources, |source| source.open())?;
        console::show_progress(sources.iter().map(Source::progress).collect());
        let result = zmq_ops::write_from_all(&mut sources, console::Output::new());
        let totals = sum(sources.into_iter().map(Source::close))?;
        if !matches!(result, Err(Error::Write(_))) {
            *summary = Some(Summary { moved: "event(s) received", totals });
        }
        unless_pipe_closed(result)
    }

    fn send(
        self,
        sinks: Vec<Builder<SinkSettings>>,
        input: impl Read + Send + 'static,
        summary: &mut Option<Summary>,
    ) -> Result<(), Failure> {
        let mut sinks = self.open_all(sinks, |sink| sink.open())?;
        console::show_progress(sinks.iter().map(Sink::progress).collect());
        let result = zmq_ops::send_to_all(&mut sinks, input);
        *summary = Some(Summary {
            moved: "event(s) sent",
            totals: sum(sinks.into_iter().map(Sink::close))?,
        });
        Ok(result?)
    }
}

fn sum(closed: impl Iterator<Item = Result<Totals, Error>>) -> Result<Totals, Error> {
    let mut totals = Totals::default();
    for each in closed {
        totals += each?;
    }
    Ok(totals)
}
