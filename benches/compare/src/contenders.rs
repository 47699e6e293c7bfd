//! Builds the programs that hold the implementations, and asks them what they hold.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};

pub const OURS: &str = "zmtp-mio";
pub const BARE: &str = "bare";

/// An implementation with one choice of settings.
#[derive(Clone)]
pub struct Contender {
    pub program: PathBuf,
    /// `implementation/settings`
    pub entry: String,
}

impl Contender {
    pub fn implementation(&self) -> &str {
        implementation(&self.entry)
    }
}

fn implementation(entry: &str) -> &str {
    entry.split_once('/').map_or(entry, |(name, _)| name)
}

struct Program {
    binary: &'static str,
    cargo_arguments: &'static str,
    implementations: &'static [&'static str],
}

/// Separate programs, so that a change to our crates rebuilds only the first.
const PROGRAMS: [Program; 4] = [
    Program { binary: "ours", cargo_arguments: "-p ours", implementations: &[OURS] },
    Program {
        binary: "monocoque-compio",
        cargo_arguments: "-p monocoque-peer",
        implementations: &["monocoque"],
    },
    Program {
        binary: "monocoque-tokio",
        cargo_arguments: "-p monocoque-peer --no-default-features --features tokio",
        implementations: &["monocoque"],
    },
    Program {
        binary: "peers",
        cargo_arguments: "-p peers",
        implementations: &["libzmq", "omq", "zeromq", "rzmq", BARE],
    },
];

fn programs(only: &[String]) -> impl Iterator<Item = &'static Program> {
    PROGRAMS.iter().filter(move |program| {
        let holds = |name: &String| program.implementations.contains(&implementation(name));
        only.is_empty() || only.iter().any(holds)
    })
}

/// The directory of the release builds.
pub fn binaries() -> Result<PathBuf> {
    Ok(target_directory()?.join("release"))
}

fn target_directory() -> Result<PathBuf> {
    let runner = env::current_exe()?;
    Ok(runner.ancestors().nth(2).context("the runner is outside its target directory")?.into())
}

pub fn build(only: &[String]) -> Result<()> {
    for program in programs(only) {
        let status = Command::new(env!("CARGO"))
            .current_dir(env!("CARGO_MANIFEST_DIR"))
            .args(["build", "--release", "--target-dir"])
            .arg(target_directory()?)
            .args(program.cargo_arguments.split(' '))
            .status()?;
        ensure!(status.success(), "could not build {}", program.binary);
    }
    Ok(())
}

pub fn select(only: &[String]) -> Result<Vec<Contender>> {
    let mut contenders = Vec::new();
    for Program { binary, .. } in programs(only) {
        let program = binaries()?.join(binary);
        let listing = Command::new(&program).output();
        let listing = listing.with_context(|| format!("could not run {}", program.display()))?;
        contenders.extend(
            str::from_utf8(&listing.stdout)?
                .lines()
                .map(|entry| Contender { program: program.clone(), entry: entry.into() }),
        );
    }
    let is = |name: &String, contender: &Contender| {
        *name == contender.entry || name == contender.implementation()
    };
    for name in only {
        ensure!(contenders.iter().any(|c| is(name, c)), "no implementation is called {name}");
    }
    contenders.retain(|c| only.is_empty() || only.iter().any(|name| is(name, c)));
    Ok(contenders)
}
