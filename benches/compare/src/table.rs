//! The results as Markdown.

use std::fmt::Write;
use std::time::Duration;
use std::{fs, thread};

use anyhow::Result;

use crate::figures::{Results, digits};
use crate::rows::{Goal, Metric, Rival};

pub fn render(results: &[Results], runs: u8, window: Duration) -> Result<String> {
    let mut text = format!("{} Runs a cell: {runs}. Window: {window:?}.\n", machine()?);
    let tables =
        [(false, "Rate (CPU time a message)"), (true, "Median / p99 (CPU time a message)")];
    for (timed, heading) in tables {
        let rows: Vec<_> =
            results.iter().filter(|r| r.row.work.pattern.is_timed() == timed).collect();
        let Some(first) = rows.first() else { continue };
        let names: Vec<_> = first.cells.iter().map(|cell| cell.implementation()).collect();
        writeln!(
            text,
            "\n| {heading} | Against the best peer | Goal | {} | Cores apart |",
            names.join(" | ")
        )?;
        writeln!(text, "|---|---|---|{}", "--:|".repeat(names.len() + 1))?;
        for results in rows {
            writeln!(text, "{}", line(results))?;
        }
    }
    Ok(text)
}

fn line(results: &Results) -> String {
    let row = &results.row;
    let ratio = match results.ratio(row.metric(), Rival::BestPeer) {
        Some((ratio, peer)) => format!("**{}x** {peer}", digits(ratio)),
        None => "–".into(),
    };
    let goals: Vec<_> = row.goals.iter().map(|goal| verdict(results, goal)).collect();
    let cells: Vec<_> = results.cells.iter().map(|cell| cell.text(row)).collect();
    format!(
        "| {} | {ratio} | {} | {} | {} ns |",
        row.label,
        goals.join("; "),
        cells.join(" | "),
        results.placement.0.as_nanos()
    )
}

/// Such as "3x: holds" or "1x libzmq at p99: **missed** (0.82x)".
fn verdict(results: &Results, goal: &Goal) -> String {
    let factor = (goal.factor * 100.0).round() / 100.0;
    let rival = match goal.rival {
        Rival::BestPeer => String::new(),
        Rival::Named(name) => format!(" {name}"),
    };
    let metric = match goal.metric {
        Metric::Rate | Metric::Median => "",
        Metric::P99 => " at p99",
        Metric::Cpu => " in CPU",
    };
    let Some(ratio) = results.reached(goal) else {
        return format!("{factor}x{rival}{metric}: not measured");
    };
    let word = if ratio >= goal.factor { "holds" } else { "**missed**" };
    if rival.is_empty() && metric.is_empty() {
        return format!("{factor}x: {word}");
    }
    format!("{factor}x{rival}{metric}: {word} ({}x)", digits(ratio))
}

fn machine() -> Result<String> {
    let processors = fs::read_to_string("/proc/cpuinfo")?;
    let model = processors.lines().find_map(|line| line.strip_prefix("model name\t: "));
    let kernel = fs::read_to_string("/proc/sys/kernel/osrelease")?;
    let congestion = fs::read_to_string("/proc/sys/net/ipv4/tcp_congestion_control")?;
    Ok(format!(
        "{}, {} cores, Linux {}, TCP congestion control `{}`.",
        model.unwrap_or("Unnamed processor"),
        thread::available_parallelism()?,
        kernel.split(['-', '\n']).next().unwrap_or_default(),
        congestion.trim(),
    ))
}
