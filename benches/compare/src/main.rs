//! Runs zmtp-mio side by side with other ZeroMQ implementations, and prints the table.

mod chart;
mod contenders;
mod figures;
mod placement;
mod rows;
mod schedule;
mod table;
mod trial;

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Parser;

use contenders::OURS;
use figures::{Cell, Results};

/// Runs zmtp-mio side by side with other ZeroMQ implementations.
///
/// The table goes to standard output, and each run to standard error.
#[derive(Parser)]
struct Arguments {
    /// The rows to run, such as `push-64`, or `pub-*` for all that start so [default: all]
    rows: Vec<String>,
    /// The implementations to run, such as `zmtp-mio,omq`, or `omq/blocking` for one setting
    #[arg(long, value_delimiter = ',', value_name = "NAMES")]
    only: Vec<String>,
    /// Runs of each cell; the table shows their median
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
    runs: u8,
    /// The timed window of a run
    #[arg(long, default_value_t = 200, value_name = "MILLISECONDS")]
    window: u32,
    /// One run of each cell
    #[arg(long, conflicts_with = "runs")]
    quick: bool,
    /// Rewrite the table in docs/performance.md, and its chart
    #[arg(long, conflicts_with_all = ["rows", "only", "quick"])]
    write_docs: bool,
    /// Build the contenders and stop
    #[arg(long)]
    build_only: bool,
    /// Use the contenders as last built
    #[arg(long, conflicts_with = "build_only")]
    no_build: bool,
    /// List the rows and stop
    #[arg(long)]
    list: bool,
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let rows = rows::select(&arguments.rows)?;
    if arguments.list {
        rows.iter().for_each(|row| println!("{:20}{}", row.name, row.label));
        return Ok(());
    }
    if !arguments.no_build {
        contenders::build(&arguments.only)?;
    }
    if arguments.build_only {
        return Ok(());
    }
    let contenders = contenders::select(&arguments.only)?;
    let runs = if arguments.quick { 1 } else { arguments.runs };
    let window = Duration::from_millis(arguments.window.into());
    let measure = |row| schedule::measure(row, &contenders, runs.into(), window);
    let results = rows.into_iter().map(measure).collect::<Result<Vec<_>>>()?;

    let table = table::render(&results, runs, window)?;
    println!("{table}");
    let chart = chart::render(&results);
    if arguments.write_docs {
        write_docs(&table, &chart)?;
    } else {
        let path = contenders::binaries()?.join("performance.svg");
        fs::write(&path, chart)?;
        eprintln!("The chart is in {}", path.display());
    }
    let failed = |results: &Results| results.cell(OURS).is_some_and(Cell::has_failed);
    ensure!(!results.iter().any(failed), "{OURS} failed in some row");
    Ok(())
}

fn write_docs(table: &str, chart: &str) -> Result<()> {
    const START: &str = "<!-- results: start -->";
    const END: &str = "<!-- results: end -->";
    let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs");
    let path = docs.join("performance.md");
    let page = fs::read_to_string(&path).with_context(|| path.display().to_string())?;
    let (before, rest) = page.split_once(START).context("no start marker")?;
    let (_, after) = rest.split_once(END).context("no end marker")?;
    let image = "![How many times better than the best peer, row by row](performance.svg)";
    fs::write(path, format!("{before}{START}\n{image}\n\n{table}{END}{after}"))?;
    Ok(fs::write(docs.join("performance.svg"), chart)?)
}
