//! Running a part of a test in a process of its own, which can have other variables and limits.

use std::process::Command;
use std::time::Duration;

const INPUT: &str = "HAVERSACK_TEST_CHILD_INPUT";
const MARK: &str = "<output of the child>";
/// What a process needs in order to start at all.
const INHERITED: [&str; 4] =
    ["PATH", "SYSTEMROOT", "LD_LIBRARY_PATH", "DYLD_FALLBACK_LIBRARY_PATH"];
/// Far more than any capped child takes, by the clock or of the processor.
const PATIENCE: Duration = Duration::from_secs(300);

/// A function that runs in a new copy of the test binary.
#[derive(Debug)]
pub struct Child {
    test: String,
    memory_mib: Option<usize>,
}

impl Child {
    /// Must be the first thing that a test does: the copy runs the same test, and ends here.
    pub fn of(function: impl FnOnce(&str) -> String) -> Self {
        if let Ok(input) = std::env::var(INPUT) {
            print!("{MARK}");
            println!("{}{MARK}", function(&input));
            std::process::exit(0);
        }
        let test = std::thread::current().name().expect("a test's thread has its name").to_owned();
        Self { test, memory_mib: None }
    }

    /// As [`Child::of`], for a function that fails if it hangs. On Linux it also fails if it takes
    /// more than `mib` of heap and stack, and so does any process that it starts.
    pub fn capped(mib: usize, function: impl AsyncFnOnce(&str) -> String) -> Self {
        let child = Self::of(|input| {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            let work = async { tokio::time::timeout(PATIENCE, function(input)).await };
            runtime.expect("a runtime").block_on(work).expect("it ends")
        });
        Self { memory_mib: cfg!(target_os = "linux").then_some(mib), ..child }
    }

    /// What the function prints and then returns for `input`, with `variables` for its whole environment.
    pub fn run(&self, input: &str, variables: &[(&str, &str)]) -> String {
        let binary = std::env::current_exe().expect("the test binary");
        let mut command = Command::new(&binary);
        if let Some(mib) = self.memory_mib {
            // No timer interrupts a loop that never yields.
            let kib = mib * 1024;
            let seconds = PATIENCE.as_secs();
            let script = format!(r#"ulimit -d {kib} && ulimit -t {seconds} && exec "$0" "$@""#);
            command = Command::new("sh");
            command.args(["-c", &script]).arg(binary);
        }
        let output = command
            .args([&self.test, "--exact", "--include-ignored", "--nocapture"])
            .env_clear()
            .envs(INHERITED.iter().filter_map(|name| Some((name, std::env::var_os(name)?))))
            .envs(variables.iter().copied())
            .env(INPUT, input)
            .output()
            .expect("the child starts");
        let printed = String::from_utf8_lossy(&output.stdout);
        let errors = String::from_utf8_lossy(&output.stderr);
        match printed.split(MARK).collect::<Vec<_>>()[..] {
            [_, result, _] if output.status.success() => result.to_owned(),
            _ => panic!("the child failed on `{input}` ({}):\n{printed}{errors}", output.status),
        }
    }
}
