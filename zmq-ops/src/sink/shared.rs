//! A pipeline behind a lock, with a thread that does what comes due while the caller is elsewhere.

use std::sync::Arc;
use std::time::Instant;

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::pipeline::Pipeline;
use crate::Error;
use crate::link::spawn;

#[derive(Debug)]
pub(super) struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Debug)]
struct State {
    /// `None` once the sink is closed.
    pipeline: Option<Pipeline>,
    /// When the timer will next wake by itself.
    alarm: Option<Instant>,
    /// What the timer ran into, for the next caller.
    failure: Option<Error>,
}

/// The pipeline, locked. Giving it back wakes the timer if something is now due sooner.
pub(super) struct Locked<'a> {
    state: MutexGuard<'a, State>,
    changed: &'a Condvar,
}

impl Shared {
    pub(super) fn start(pipeline: Pipeline, needs_timer: bool) -> Result<Arc<Self>, Error> {
        let state = Mutex::new(State { pipeline: Some(pipeline), alarm: None, failure: None });
        let shared = Arc::new(Self { state, changed: Condvar::new() });
        if needs_timer {
            let shared = shared.clone();
            spawn("zmq-ops-timer", move || shared.run_timer())?;
        }
        Ok(shared)
    }

    pub(super) fn lock(&self) -> Locked<'_> {
        Locked { state: self.state.lock(), changed: &self.changed }
    }

    /// Takes the pipeline for good, which ends the timer.
    pub(super) fn take(&self) -> Option<Pipeline> {
        let pipeline = self.state.lock().pipeline.take();
        self.changed.notify_one();
        pipeline
    }

    fn run_timer(&self) {
        let mut state = self.state.lock();
        while let Some(pipeline) = &mut state.pipeline {
            let failure = pipeline.tick().err();
            state.alarm = pipeline.due();
            state.failure = state.failure.take().or(failure);
            match state.alarm {
                Some(at) => _ = self.changed.wait_until(&mut state, at),
                None => self.changed.wait(&mut state),
            }
        }
    }
}

impl Locked<'_> {
    pub(super) fn pipeline(&mut self) -> Result<&mut Pipeline, Error> {
        match self.state.failure.take() {
            Some(failure) => Err(failure),
            None => self.state.pipeline.as_mut().ok_or(Error::Stopped),
        }
    }
}

impl Drop for Locked<'_> {
    fn drop(&mut self) {
        if let Some(due) = self.state.pipeline.as_ref().and_then(Pipeline::due)
            && self.state.alarm.is_none_or(|alarm| due < alarm)
        {
            self.state.alarm = Some(due);
            self.changed.notify_one();
        }
    }
}
