//! From samples to medians, ratios and verdicts.

use harness::Sizes;

use crate::contenders::{BARE, Contender, OURS};
use crate::placement::Placement;
use crate::rows::{Goal, Metric, Rival, Row};
use crate::trial::{Outcome, Sample};

/// The cells of one row, one for each implementation.
pub struct Results {
    pub row: Row,
    pub placement: Placement,
    pub cells: Vec<Cell>,
}

#[derive(Clone)]
pub struct Cell {
    contender: Contender,
    samples: Vec<(Placement, Sample)>,
    /// Why there is no figure. One bad run is enough.
    fault: Option<Outcome>,
}

impl Metric {
    fn of(self, Sample { measurement, cores }: &Sample) -> f64 {
        match self {
            Self::Rate => measurement.rate,
            Self::Median => measurement.median.as_secs_f64(),
            Self::P99 => measurement.p99.as_secs_f64(),
            Self::Cpu => cores / measurement.rate,
        }
    }

    /// How many times better `ours` is than `theirs`.
    fn advantage(self, ours: f64, theirs: f64) -> f64 {
        match self {
            Self::Rate => ours / theirs,
            _ => theirs / ours,
        }
    }
}

impl Cell {
    pub fn new(contender: Contender) -> Self {
        Self { contender, samples: Vec::new(), fault: None }
    }

    pub fn implementation(&self) -> &str {
        self.contender.implementation()
    }

    /// With only the runs whose placement is like this one.
    pub fn under(&self, placement: Placement) -> Self {
        let mut cell = self.clone();
        cell.samples.retain(|(other, _)| other.is_like(placement));
        cell
    }

    pub fn runs(&self) -> usize {
        self.samples.len()
    }

    /// Records a run, and logs it.
    pub fn add(&mut self, outcome: Outcome, placement: Placement, row: &Row) {
        let (entry, distance) = (&self.contender.entry, placement.0);
        let log = |text: &str| eprintln!("{:20}{entry:19}[{distance:5?}] {text}", row.name);
        match &outcome {
            Outcome::Measured(sample) => {
                log(&describe(row, |metric| metric.of(sample)));
                return self.samples.push((placement, *sample));
            }
            Outcome::Unsupported => {}
            Outcome::TimedOut => log("timed out"),
            Outcome::Failed(reason) => log(&format!("failed: {reason}")),
        }
        self.fault = Some(outcome);
    }

    pub fn is_measurable(&self) -> bool {
        self.fault.is_none()
    }

    pub fn has_failed(&self) -> bool {
        matches!(self.fault, Some(Outcome::TimedOut | Outcome::Failed(_)))
    }

    /// A figure beats a failure, which says more than a setting that does not apply.
    pub fn beats(&self, other: &Self, metric: Metric) -> bool {
        match (self.median(metric), other.median(metric)) {
            (Some(ours), Some(theirs)) => metric.advantage(ours, theirs) > 1.0,
            (ours, theirs) => ours.is_some() || (theirs.is_none() && self.has_failed()),
        }
    }

    fn median(&self, metric: Metric) -> Option<f64> {
        let mut values: Vec<_> = self.samples.iter().map(|(_, sample)| metric.of(sample)).collect();
        values.sort_by(f64::total_cmp);
        let len = values.len();
        (self.is_measurable() && len > 0).then(|| values[(len - 1) / 2].midpoint(values[len / 2]))
    }

    pub fn text(&self, row: &Row) -> String {
        match &self.fault {
            None => describe(row, |metric| self.median(metric).unwrap_or_default()),
            Some(Outcome::TimedOut) => "timed out".into(),
            Some(Outcome::Failed(_)) => "failed".into(),
            Some(_) => "–".into(),
        }
    }
}

impl Results {
    pub fn cell(&self, implementation: &str) -> Option<&Cell> {
        self.cells.iter().find(|cell| cell.implementation() == implementation)
    }

    /// How many times better we are than `rival`, and who that is.
    pub fn ratio(&self, metric: Metric, rival: Rival) -> Option<(f64, &str)> {
        let ours = self.cell(OURS)?.median(metric)?;
        let rivals = self.cells.iter().filter(|cell| match rival {
            Rival::BestPeer => ![OURS, BARE].contains(&cell.implementation()),
            Rival::Named(name) => cell.implementation() == name,
        });
        rivals
            .filter_map(|cell| {
                Some((metric.advantage(ours, cell.median(metric)?), cell.implementation()))
            })
            .min_by(|a, b| a.0.total_cmp(&b.0))
    }

    /// The ratio that `goal` is about, if both sides have a figure.
    pub fn reached(&self, goal: &Goal) -> Option<f64> {
        self.ratio(goal.metric, goal.rival).map(|(ratio, _)| ratio)
    }
}

fn describe(row: &Row, value: impl Fn(Metric) -> f64) -> String {
    let cpu = time(value(Metric::Cpu));
    if row.work.pattern.is_timed() {
        let (median, p99) = (value(Metric::Median), value(Metric::P99));
        return format!("{} / {} ({cpu})", time(median), time(p99));
    }
    let rate = value(Metric::Rate);
    match row.work.sizes {
        Sizes::Fixed(size @ 1024..) => {
            format!("{} GB/s ({cpu})", digits(rate * size as f64 / 1e9))
        }
        _ if rate < 1e6 => format!("{} k/s ({cpu})", digits(rate / 1e3)),
        _ => format!("{} M/s ({cpu})", digits(rate / 1e6)),
    }
}

fn time(seconds: f64) -> String {
    match seconds {
        ..1e-6 => format!("{} ns", digits(seconds * 1e9)),
        ..1e-3 => format!("{} µs", digits(seconds * 1e6)),
        _ => format!("{} ms", digits(seconds * 1e3)),
    }
}

/// Three significant digits, for values from 1 to 999.
pub fn digits(value: f64) -> String {
    let decimals = usize::from(value < 100.0) + usize::from(value < 10.0);
    format!("{value:.decimals$}")
}
