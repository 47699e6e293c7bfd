//! Standard output, and the wait for whoever writes to it.

use std::io::{self, IsTerminal, Write};
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use zmq_ops::Stop;

use crate::console;

/// How long, after a stop, one write to the output may take.
pub(crate) const PATIENCE: Duration = Duration::from_secs(3);

/// A longer write is made in pieces, so that its progress shows.
const PIECE: usize = 256 << 10;

static WRITES: AtomicU64 = AtomicU64::new(0);

pub(crate) struct Output {
    on_terminal: bool,
}

impl Write for Output {
    fn write(&mut self, lines: &[u8]) -> io::Result<usize> {
        let _way = self.on_terminal.then(console::make_way);
        for piece in lines.chunks(PIECE) {
            io::stdout().write_all(piece)?;
            WRITES.fetch_add(1, Relaxed);
        }
        Ok(lines.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stdout().flush()
    }
}

/// Runs `work`, or returns `None` if its output is still blocked [`PATIENCE`] after `stop`. A write
/// cannot be interrupted, so `work` gets a thread that can be left behind.
pub(crate) fn unless_blocked<T: Send + 'static>(
    stop: &Stop,
    work: impl FnOnce(Output) -> T + Send + 'static,
) -> Option<T> {
    let (done, outcome) = mpsc::channel();
    let (stop, stopped) = (stop.clone(), done.clone());
    thread::spawn(move || {
        let output = Output { on_terminal: io::stdout().is_terminal() };
        done.send(Some(panic::catch_unwind(AssertUnwindSafe(|| work(output)))))
    });
    thread::spawn(move || {
        stop.wait();
        await_blockage();
        stopped.send(None)
    });
    outcome.recv().ok()?.map(|ended| ended.unwrap_or_else(|panic| panic::resume_unwind(panic)))
}

fn await_blockage() {
    let (mut writes, mut since) = (WRITES.load(Relaxed), Instant::now());
    while since.elapsed() < PATIENCE {
        thread::sleep(PATIENCE / 10);
        if writes != WRITES.load(Relaxed) {
            (writes, since) = (WRITES.load(Relaxed), Instant::now());
        }
    }
}
