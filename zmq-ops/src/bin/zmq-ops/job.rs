//! Runs sources, sinks or a proxy until they end, or a signal ends them.

use std::io::Read;
use std::time::{Duration, Instant};
use std::{process, thread};

use zmq_ops::zmtp_mio::Options;
use zmq_ops::{Progress, Sink, SinkBuilder, Source, SourceBuilder, Stop, Totals};

use crate::args::SocketArgs;
use crate::failure::{Failure, Status, is_closed_pipe};
use crate::summary::{Role, Summary};
use crate::{console, output};

/// One request can come as two signals: `timeout` sends to its child and then to its group.
const SAME_REQUEST: Duration = Duration::from_secs(1);

/// How long the last lines may take once the output is given up. They may go to the same pipe.
const LAST_WORDS: Duration = Duration::from_secs(2);

/// How long a sender's end may take before it says why.
const SLOW_END: Duration = Duration::from_secs(3);

pub(crate) struct Job<'a> {
    options: Options,
    stop: Stop,
    summary: &'a mut Option<Summary>,
}

impl<'a> Job<'a> {
    pub(crate) fn new(
        socket: &SocketArgs,
        summary: &'a mut Option<Summary>,
    ) -> Result<Self, Failure> {
        Ok(Self { options: socket.options()?, stop: stop_on_signal()?, summary })
    }

    pub(crate) fn receive(self, sources: Vec<SourceBuilder>) -> Result<(), Failure> {
        let open = |each: SourceBuilder| {
            each.socket_options(self.options.clone()).stop_on(&self.stop).open()
        };
        let mut sources = sources.into_iter().map(open).collect::<Result<Vec<_>, _>>()?;
        let counters: Vec<_> = sources.iter().map(Source::progress).collect();
        console::show_progress(counters.clone());
        let write = |out| (zmq_ops::write_from_all(&mut sources, out), sources);
        let Some((result, sources)) = output::unless_blocked(&self.stop, write) else {
            let totals = counters.iter().map(Progress::totals).sum();
            *self.summary = Some(Summary { role: Role::Receiver, totals });
            thread::spawn(|| {
                thread::sleep(LAST_WORDS);
                process::exit(Status::Failed as i32)
            });
            return Err(Failure::failed(format!(
                "a write to the output was held up for {:?} after the signal, so not all events were written",
                output::PATIENCE
            )));
        };
        let totals = sources.into_iter().map(Source::close).sum::<Result<_, _>>()?;
        if result.as_ref().is_err_and(is_closed_pipe) {
            return Ok(());
        }
        *self.summary = Some(Summary { role: Role::Receiver, totals });
        Ok(result?)
    }

    pub(crate) fn send(
        self,
        sinks: Vec<SinkBuilder>,
        input: impl Read + Send + 'static,
    ) -> Result<(), Failure> {
        let open = |each: SinkBuilder| {
            each.socket_options(self.options.clone()).stop_on(&self.stop).open()
        };
        let mut sinks = sinks.into_iter().map(open).collect::<Result<Vec<_>, _>>()?;
        console::show_progress(sinks.iter().map(Sink::progress).collect());
        let result = zmq_ops::send_to_all(&mut sinks, input);
        thread::spawn(|| {
            thread::sleep(SLOW_END);
            tracing::info!("waiting for the peers to take the rest; Ctrl-C gives up");
        });
        let totals: Totals = sinks.into_iter().map(Sink::close).sum::<Result<_, _>>()?;
        if totals.sent == 0 && totals.unmatched > 0 {
            tracing::warn!(
                "no subscriber wanted any message: compare --prefix or --topic with what they subscribe to"
            );
        }
        *self.summary = Some(Summary { role: Role::Sender, totals });
        Ok(result?)
    }

    pub(crate) fn proxy(self, front: &str, back: &str) -> Result<(), Failure> {
        let totals = zmq_ops::proxy(front, back, self.options, &self.stop)?;
        *self.summary = Some(Summary { role: Role::Proxy, totals });
        Ok(())
    }
}

/// The first SIGINT or SIGTERM stops the job. A later one ends the process at once.
fn stop_on_signal() -> Result<Stop, Failure> {
    let (stop, mut first) = (Stop::new(), None);
    let result = stop.clone();
    let handler = move || match first.get_or_insert_with(Instant::now).elapsed() {
        since if since < SAME_REQUEST => stop.stop(),
        _ => process::exit(Status::Failed as i32),
    };
    ctrlc::set_handler(handler).map(|()| result).map_err(Failure::failed)
}
