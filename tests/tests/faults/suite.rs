//! Runs each case in a process of its own.

use std::{
    env, panic,
    process::{self, Command, ExitCode},
    thread,
    time::Duration,
};

use libtest_mimic::{Arguments, Failed, Trial};
use rustix::process::{Resource, Signal, getrlimit, set_parent_process_death_signal, setrlimit};
use zmtp_tests::MIB;

use crate::gauges;

const CASE: &str = "ZMTP_FAULTS_CASE";
const TIME_LIMIT: Duration = Duration::from_secs(180);
const MEMORY_LIMIT: usize = 512 * MIB;

/// Many cases do little but wait for some seconds. The rest must fit in beside them.
const AT_ONCE: usize = 28;

/// Adds a function as a case, once for each combination of its arguments.
macro_rules! case {
    ($suite:ident, $case:ident $(, $name:ident in $values:expr)*) => {
        case!(@loops [$($name in $values,)*] {
            let module = module_path!().trim_start_matches("faults::");
            let name = [module.into(), stringify!($case).to_owned(), $(format!("{:?}", $name)),*];
            $suite.add(name.join("::"), move || $case($($name),*))
        })
    };
    (@loops [] $add:block) => { $add };
    (@loops [$name:ident in $values:expr, $($rest:tt)*] $add:block) => {
        for $name in $values {
            case!(@loops [$($rest)*] $add)
        }
    };
}

#[derive(Default)]
pub(crate) struct Suite(Vec<(String, Box<dyn FnOnce()>)>);

impl Suite {
    pub(crate) fn add(&mut self, name: String, case: impl FnOnce() + 'static) {
        self.0.push((name, Box::new(case)));
    }

    pub(crate) fn main(self) -> ExitCode {
        let Ok(wanted) = env::var(CASE) else {
            return self.run_all();
        };
        confine();
        // A peer inherits the variable from its case, and has arguments.
        match &env::args().skip(1).collect::<Vec<_>>()[..] {
            [] => self.0.into_iter().find(|case| case.0 == wanted).unwrap().1(),
            arguments => zmtp_tests::process::play(arguments),
        }
        ExitCode::SUCCESS
    }

    fn run_all(self) -> ExitCode {
        let mut arguments = Arguments::from_args();
        arguments.test_threads.get_or_insert(AT_ONCE);
        let shows_output = arguments.nocapture;
        let trials = (self.0.into_iter())
            .map(|(name, _)| Trial::test(name.clone(), move || run(&name, shows_output)));
        libtest_mimic::run(&arguments, trials.collect()).exit_code()
    }
}

fn run(name: &str, shows_output: bool) -> Result<(), Failed> {
    let scratch = tempfile::tempdir()?;
    let output =
        Command::new(env::current_exe()?).env(CASE, name).env("TMPDIR", scratch.path()).output()?;
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    if !output.status.success() {
        return Err(format!("{text}{}", output.status).into());
    }
    if shows_output {
        text.lines().for_each(|line| println!("{name}: {line}"));
    }
    Ok(())
}

/// Ends this process with its parent, at its limits, or on a panic in any thread.
fn confine() {
    set_parent_process_death_signal(Some(Signal::KILL)).unwrap();
    gauges::cap_memory(MEMORY_LIMIT);
    let mut descriptors = getrlimit(Resource::Nofile);
    descriptors.current = descriptors.maximum;
    setrlimit(Resource::Nofile, descriptors).unwrap();

    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        report(panic);
        process::exit(1);
    }));
    thread::spawn(|| {
        thread::sleep(TIME_LIMIT);
        panic!("still running after {TIME_LIMIT:?}");
    });
}
