use std::sync::Arc;

use crate::sync::{Condvar, Mutex, lock, wait};

/// Counts the jobs of one kind that are under way.
#[derive(Default)]
pub(crate) struct Tally {
    count: Mutex<usize>,
    finished: Condvar,
}

/// One job in a [`Tally`], until it is dropped.
pub(crate) struct Job(Arc<Tally>);

impl Tally {
    pub(crate) fn start(self: &Arc<Self>) -> Job {
        *lock(&self.count) += 1;
        Job(self.clone())
    }

    pub(crate) fn count(&self) -> usize {
        *lock(&self.count)
    }

    pub(crate) fn wait_for_all(&self) {
        let mut count = lock(&self.count);
        while *count > 0 {
            count = wait(&self.finished, count, None);
        }
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        let mut count = lock(&self.0.count);
        *count -= 1;
        if *count == 0 {
            self.0.finished.notify_all();
        }
    }
}
