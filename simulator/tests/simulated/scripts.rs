//! Random scripts. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` give more of them, or others.

use std::{
    cell::Cell,
    panic::{AssertUnwindSafe, catch_unwind},
};

use proptest::{
    collection::vec,
    prelude::any,
    test_runner::{Config, RngSeed, TestError, TestRunner},
};
use zmtp_simulator::{STEP_BYTES, play};

#[test]
fn no_script_breaks_a_rule() {
    let mut config =
        Config { failure_persistence: None, max_shrink_iters: 5000, ..Config::default() };
    if std::env::var_os("PROPTEST_CASES").is_none() {
        config.cases = 4000;
    }
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(1);
    }
    let scripts = (any::<[u8; 3 * STEP_BYTES]>(), vec(any::<[u8; STEP_BYTES]>(), 0..150));
    let bytes =
        |(setup, steps): ([u8; 12], Vec<[u8; 4]>)| [&setup[..], steps.as_flattened()].concat();
    let (steps, steps_to_failure) = (Cell::new(0_u64), Cell::new(None));

    let outcome = TestRunner::new(config).run(&scripts, |script| {
        let count = |_: &dyn std::fmt::Debug| steps.set(steps.get() + 1);
        catch_unwind(AssertUnwindSafe(|| play(&bytes(script), count))).map_err(|panic| {
            steps_to_failure.set(steps_to_failure.get().or(Some(steps.get())));
            std::panic::resume_unwind(panic)
        })
    });
    match outcome {
        Ok(()) => println!("{} steps", steps.get()),
        Err(TestError::Fail(_, shortest)) => {
            println!("Found after {} steps. The shortest script:", steps_to_failure.get().unwrap());
            play(&bytes(shortest), |step| println!("{step:?}"));
            panic!("it did not fail again");
        }
        Err(error) => panic!("{error}"),
    }
}
