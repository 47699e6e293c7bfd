//! Which sockets each role opens, and what it does with them.

mod latency;
mod meter;
mod stream;

use anyhow::Result;

use crate::payload::subscriptions;
use crate::{Job, Library, Pattern, Side};

pub(crate) async fn source(library: &impl Library, job: &Job) -> Result<()> {
    let pattern = job.work.pattern;
    let link = |side| job.link(library, side, &job.source_endpoint);
    match pattern {
        Pattern::Pipeline => {
            stream::send(library, job, library.push(link(Side::Connect).await).await?).await
        }
        Pattern::Proxied => {
            stream::send(library, job, library.push(link(Side::Bind).await).await?).await
        }
        Pattern::FanIn(senders) => {
            let mut pushes = Vec::new();
            for _ in 0..senders {
                pushes.push(library.push(link(Side::Connect).await).await?);
            }
            stream::send_from_many(library, job, pushes).await
        }
        Pattern::FanOut(_) | Pattern::Topic | Pattern::Prefixes(_) => {
            let expected = subscribers(pattern) * subscriptions(pattern).len();
            let publisher = library.publisher(link(Side::Bind).await, expected).await?;
            stream::send(library, job, publisher).await
        }
        Pattern::Pipelined => {
            stream::pipeline(job, library.dealer(link(Side::Connect).await).await?).await
        }
        Pattern::RoundTrip { period } => {
            let req = library.req(link(Side::Connect).await).await?;
            latency::round_trips(job, req, period).await
        }
        Pattern::Delay { burst, period } => {
            let push = library.push(link(Side::Connect).await).await?;
            latency::send_stamped(library, job, push, burst, period).await
        }
    }
}

pub(crate) async fn sink(library: &impl Library, job: &Job) -> Result<()> {
    let pattern = job.work.pattern;
    let link = |side| job.link(library, side, &job.sink_endpoint);
    match pattern {
        Pattern::Pipeline | Pattern::Proxied => {
            stream::receive(job, vec![library.pull(link(Side::Bind).await).await?]).await
        }
        Pattern::FanIn(senders) => {
            let pull = library.pull(link(Side::Bind).await).await?;
            stream::receive_from_many(job, pull, senders).await
        }
        Pattern::FanOut(_) | Pattern::Topic | Pattern::Prefixes(_) => {
            let prefixes = subscriptions(pattern);
            let mut subs = Vec::new();
            for _ in 0..subscribers(pattern) {
                let link = link(Side::Connect).await;
                subs.push(library.subscriber(link, &prefixes).await?);
            }
            stream::receive(job, subs).await
        }
        Pattern::Pipelined => library.router(link(Side::Bind).await).await,
        Pattern::RoundTrip { .. } => library.rep(link(Side::Bind).await).await,
        Pattern::Delay { burst, .. } => {
            let pull = library.pull(link(Side::Bind).await).await?;
            latency::receive_stamped(job, pull, burst).await
        }
    }
}

pub(crate) async fn proxy(library: &impl Library, job: &Job) -> Result<()> {
    let front = job.link(library, Side::Connect, &job.source_endpoint).await;
    let back = job.link(library, Side::Connect, &job.sink_endpoint).await;
    library.proxy(front, back).await
}

fn subscribers(pattern: Pattern) -> usize {
    match pattern {
        Pattern::FanOut(subscribers) => subscribers,
        _ => 1,
    }
}
