//! The tokio runtime under the async peers.

use anyhow::Result;
use harness::{Pattern, Work, unsupported};
use tokio::runtime::{Builder, Runtime};

#[derive(Clone, Copy, PartialEq)]
pub enum Threads {
    /// The application and the connections share a thread, so no message changes threads.
    One,
    /// The connections run on a worker for each core.
    Workers,
}

impl Threads {
    pub fn runtime(self, work: Work) -> Result<Runtime> {
        let mut builder = match (self, work.pattern) {
            // The sender sleeps between messages, which would stop its connection too.
            (Self::One, Pattern::Delay { .. }) => return unsupported(),
            (Self::One, _) => Builder::new_current_thread(),
            (Self::Workers, _) => Builder::new_multi_thread(),
        };
        Ok(builder.enable_all().build()?)
    }
}

/// The two methods of `Library` that a type with a `runtime` field takes from tokio.
macro_rules! driven_by_tokio {
    () => {
        fn block_on<F: Future>(&self, role: F) -> F::Output {
            self.runtime.block_on(role)
        }

        async fn sleep(&self, time: std::time::Duration) {
            tokio::time::sleep(time).await;
        }
    };
}
pub(crate) use driven_by_tokio;
