//! The order of the runs of one row.

use std::time::Duration;

use anyhow::Result;

use crate::contenders::Contender;
use crate::figures::{Cell, Results};
use crate::placement::Placement;
use crate::rows::{Metric, Row};
use crate::trial::{self, Outcome};

/// Tries every setting of every implementation, then repeats the best setting of each in turn. The
/// row is done once that is complete under one placement of the cores.
pub fn measure(
    row: Row,
    contenders: &[Contender],
    runs: usize,
    window: Duration,
) -> Result<Results> {
    let mut cells: Vec<_> = contenders.iter().cloned().map(Cell::new).collect();
    let mut placement = Placement::now()?;
    let mut is_retry = false;
    loop {
        let comparable: Vec<_> = cells.iter().map(|cell| cell.under(placement)).collect();
        let best = best_settings(&comparable, row.metric());
        let due = |&n: &usize| {
            let wanted = if best.contains(&n) { runs } else { 1 };
            comparable[n].is_measurable() && comparable[n].runs() < wanted
        };
        let Some(next) = (0..cells.len()).filter(due).min_by_key(|&n| comparable[n].runs()) else {
            let cells = best.into_iter().map(|n| comparable[n].clone()).collect();
            return Ok(Results { row, placement, cells });
        };
        let outcome = trial::run(&row, &contenders[next], window)?;
        let before = std::mem::replace(&mut placement, Placement::now()?);
        // A run during which the cores moved is repeated, but only once, so that this ends.
        is_retry =
            !is_retry && !placement.is_like(before) && matches!(outcome, Outcome::Measured(_));
        if !is_retry {
            cells[next].add(outcome, placement, &row);
        }
    }
}

/// The index of the best cell of each implementation.
fn best_settings(cells: &[Cell], metric: Metric) -> Vec<usize> {
    let mut best: Vec<usize> = Vec::new();
    for (n, cell) in cells.iter().enumerate() {
        match best.iter_mut().find(|other| cells[**other].implementation() == cell.implementation())
        {
            Some(other) if cell.beats(&cells[*other], metric) => *other = n,
            Some(_) => {}
            None => best.push(n),
        }
    }
    best
}
