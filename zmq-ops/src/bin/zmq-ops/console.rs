//! Standard error: the libraries' `tracing` events, repeats summed up, and a live line of counts.

use std::collections::HashMap;
use std::fmt::{self, Write as _};
use std::io::{self, IsTerminal, Write};
use std::sync::LazyLock;
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tracing::callsite::Identifier;
use tracing::field::Field;
use tracing::{Event, Level, Metadata, Subscriber, span};
use zmq_ops::{Progress, Totals};

/// In each period, one kind of event may show this many different lines.
const LINES_PER_KIND: usize = 20;
const PERIOD: Duration = Duration::from_secs(10);
const REDRAW: Duration = Duration::from_millis(500);

static CONSOLE: LazyLock<Mutex<Console>> = LazyLock::new(Mutex::default);

#[derive(Default)]
struct Console {
    kinds: HashMap<Identifier, Kind>,
    /// The live line is on the screen.
    live: bool,
    closed: bool,
}

#[derive(Default)]
struct Kind {
    shown: Vec<String>,
    hidden: u64,
}

impl Console {
    fn print(&mut self, text: &str) {
        self.erase();
        let mut line = String::from("zmq-ops: ");
        for c in text.chars() {
            match c.is_control() {
                true => line.extend(c.escape_default()),
                false => line.push(c),
            }
        }
        line.push('\n');
        // There is nowhere to report that standard error is gone.
        _ = io::stderr().write_all(line.as_bytes());
    }

    fn erase(&mut self) {
        if std::mem::take(&mut self.live) {
            _ = io::stderr().write_all(b"\r\x1b[K");
        }
    }

    fn sum_up(&mut self) {
        for Kind { shown, hidden } in std::mem::take(&mut self.kinds).into_values() {
            if let (Some(example), 1..) = (shown.last(), hidden) {
                self.print(&format!("{hidden} more like this: {example}"));
            }
        }
    }
}

/// Shows the events of `level` and above from now on.
pub(crate) fn open(level: Level) {
    _ = tracing::subscriber::set_global_default(Log(level));
    thread::spawn(|| {
        loop {
            thread::sleep(PERIOD);
            CONSOLE.lock().sum_up();
        }
    });
}

/// Sums up what was held back and shows the last lines. Nothing is shown after them.
pub(crate) fn close(last_lines: impl IntoIterator<Item = String>) {
    let mut console = CONSOLE.lock();
    console.sum_up();
    last_lines.into_iter().for_each(|line| console.print(&line));
    console.erase();
    console.closed = true;
}

/// On a terminal, keeps a line of counts up to date.
pub(crate) fn show_progress(counters: Vec<Progress>) {
    if !io::stderr().is_terminal() || !tracing::enabled!(Level::INFO) {
        return;
    }
    thread::spawn(move || {
        let (mut before, mut then) = (0_u64, Instant::now());
        loop {
            thread::sleep(REDRAW);
            let Totals { events, rejected, .. } = counters.iter().map(Progress::totals).sum();
            let rate = events.saturating_sub(before) as f64 / then.elapsed().as_secs_f64();
            (before, then) = (events, Instant::now());
            let mut console = CONSOLE.lock();
            if !console.closed {
                _ = write!(
                    io::stderr(),
                    "\r\x1b[K{events} events, {rate:.0}/s, {rejected} rejected"
                );
                console.live = true;
            }
        }
    });
}

/// Takes the live line away, and keeps the terminal to the caller until the result is dropped.
pub(crate) fn make_way() -> impl Sized {
    let mut console = CONSOLE.lock();
    console.erase();
    console
}

struct Log(Level);

impl Subscriber for Log {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        *metadata.level() <= self.0
    }

    fn event(&self, event: &Event<'_>) {
        let is_warning = *event.metadata().level() <= Level::WARN;
        let mut console = CONSOLE.lock();
        if console.closed {
            return;
        }
        let kind = console.kinds.entry(event.metadata().callsite()).or_default();
        // A flood is counted without being formatted.
        if kind.shown.len() < LINES_PER_KIND {
            let mut line = String::from(if is_warning { "warning: " } else { "" });
            event.record(&mut |field: &Field, value: &dyn fmt::Debug| {
                _ = match field.name() {
                    "message" => write!(line, "{value:?}"),
                    name => write!(line, ", {name}: {value:?}"),
                }
            });
            if !is_warning || !kind.shown.contains(&line) {
                kind.shown.push(line.clone());
                return console.print(&line);
            }
        }
        kind.hidden += 1;
    }

    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        span::Id::from_u64(1)
    }
    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}
    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
    fn enter(&self, _: &span::Id) {}
    fn exit(&self, _: &span::Id) {}
}
