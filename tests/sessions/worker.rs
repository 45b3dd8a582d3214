//! Worker processes. Each is this test binary, running one test with a job in its environment.

use std::io::{BufRead as _, BufReader, Lines, Write as _};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde::de::DeserializeOwned;
use serde_json::Value;

const JOB: &str = "HAVERSACK_TEST_JOB";
/// Sets a worker's words apart from those of the test harness.
const MARK: &str = "worker says ";

/// The job, if this process is a worker.
pub(crate) fn job<T: DeserializeOwned>() -> Option<T> {
    std::env::var(JOB).ok().map(|json| serde_json::from_str(&json).unwrap())
}

pub(crate) fn say(words: &str) {
    println!("{MARK}{words}");
}

/// Tells the parent that this worker is ready, and waits for [`release`].
pub(crate) fn wait_for_the_others() {
    say("ready");
    assert!(std::io::stdin().lines().next().is_some(), "the parent is gone");
}

/// Lets all go on at the same moment.
pub(crate) fn release(workers: &mut [Worker]) {
    workers.iter_mut().for_each(|worker| assert_eq!(worker.listen(), "ready"));
    for worker in workers {
        worker.child.stdin.as_mut().unwrap().write_all(b"\n").unwrap();
    }
}

/// Dropping it kills the process with SIGKILL.
pub(crate) struct Worker {
    child: Child,
    output: Lines<BufReader<ChildStdout>>,
}

impl Worker {
    pub(crate) fn start(test: &str, job: &Value) -> Self {
        let mut child = Command::new(std::env::current_exe().unwrap())
            .args([test, "--exact", "--nocapture"])
            .env(JOB, job.to_string())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        Self { output: BufReader::new(child.stdout.take().unwrap()).lines(), child }
    }

    pub(crate) fn listen(&mut self) -> String {
        let said = |line: String| line.split_once(MARK).map(|(_, words)| words.to_owned());
        self.output.by_ref().map_while(Result::ok).find_map(said).expect("the worker ended early")
    }

    pub(crate) fn kill(mut self) {
        assert!(self.child.try_wait().unwrap().is_none(), "the worker ended before it was killed");
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
