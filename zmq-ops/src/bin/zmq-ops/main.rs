//! The `zmq-ops` command: it parses arguments, and leaves the work to the library.

#![forbid(unsafe_code)]

mod args;
mod console;
mod failure;
mod job;
mod output;
mod security;
mod summary;

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use tracing::Level;
use zmq_ops::config::{Config, ConfigError};
use zmq_ops::{Error, Sink, SinkBuilder, Source};

use args::{Cli, Command, Given};
use failure::{Failure, Status};
use job::Job;
use summary::Summary;

fn main() -> ExitCode {
    let cli = Cli::parse();
    console::open(match (cli.quiet, cli.verbose) {
        (true, _) => Level::WARN,
        (_, true) => Level::DEBUG,
        _ => Level::INFO,
    });
    let mut summary = None;
    let failure = dispatch(cli.command, &mut summary).err();
    let is_clean = summary.as_ref().is_none_or(|summary| summary.totals.is_clean());
    let status = match &failure {
        Some(failure) => failure.status,
        None if is_clean => Status::Done,
        None => Status::Incomplete,
    };
    let counts = summary.filter(|_| !cli.quiet || !is_clean).map(Summary::line);
    let error = failure.map(|failure| format!("error: {}", failure.message));
    console::close(counts.into_iter().chain(error));
    ExitCode::from(status as u8)
}

fn dispatch(command: Command, summary: &mut Option<Summary>) -> Result<(), Failure> {
    let receive = |args: args::Receive, start: fn(String) -> _, summary| {
        let (job, source) = (Job::new(&args.socket, summary)?, start(args.endpoints[0].clone()));
        job.receive(vec![args.apply(source)])
    };
    let send = |args: args::Send, start: fn(String) -> _, summary| {
        // Opening a named pipe can block, so it comes before the job takes over the signals.
        let input: Box<dyn Read + Send> = match &args.input {
            Some(path) if path != Path::new("-") => Box::new(open(path)?),
            _ => Box::new(io::stdin()),
        };
        let (job, sink) = (Job::new(&args.socket, summary)?, start(args.endpoints[0].clone()));
        job.send(vec![args.apply(sink)], input)
    };
    match command {
        Command::From(args) => receive(args, Source::connect, summary),
        Command::Accept(args) => receive(args, Source::bind, summary),
        Command::To(args) => send(args, Sink::connect, summary),
        Command::Serve(args) => send(args, Sink::bind, summary),
        Command::Run(args) => run(args, summary),
        Command::Proxy(args) => Job::new(&args.socket, summary)?.proxy(&args.front, &args.back),
        Command::Keygen { name } => security::keygen(&name),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "zmq-ops", &mut script);
            match io::stdout().write_all(&script).map_err(Error::Write) {
                Err(error) if !failure::is_closed_pipe(&error) => Err(error.into()),
                _ => Ok(()),
            }
        }
    }
}

fn run(args: args::Run, summary: &mut Option<Summary>) -> Result<(), Failure> {
    let config = Config::read(open(&args.file)?).map_err(|error| match error {
        ConfigError::Read(error) => Failure::unreadable(&args.file, error),
        _ => Failure::usage(format!("{}: {error}", args.file.display())),
    })?;
    let (job, limits) = (Job::new(&args.socket, summary)?, args.limits);
    let with_timeout = |sink: SinkBuilder| sink.given(limits.timeout, SinkBuilder::timeout);
    match config {
        Config::Nsyslog(sources) => {
            job.receive(sources.into_iter().map(|each| limits.apply(each)).collect())
        }
        Config::Rekuiper(_) if limits.count.is_some() => {
            Err(Failure::usage("--count is for receiving, and a rekuiper rule sends"))
        }
        Config::Rekuiper(sinks) => {
            job.send(sinks.into_iter().map(with_timeout).collect(), io::stdin())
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
