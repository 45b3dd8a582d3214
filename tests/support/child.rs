//! Running a part of a test in a process of its own, which can have other variables and limits.

use std::process::Command;

const INPUT: &str = "HAVERSACK_TEST_CHILD_INPUT";
const MARK: &str = "<output of the child>";
/// What a process needs in order to start at all.
const INHERITED: [&str; 4] =
    ["PATH", "SYSTEMROOT", "LD_LIBRARY_PATH", "DYLD_FALLBACK_LIBRARY_PATH"];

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

    /// Makes the child abort if it takes more heap and stack than this.
    #[cfg(target_os = "linux")]
    pub fn with_memory_cap(self, mib: usize) -> Self {
        Self { memory_mib: Some(mib), ..self }
    }

    /// What the function prints and then returns for `input`, with `variables` for its whole environment.
    pub fn run(&self, input: &str, variables: &[(&str, &str)]) -> String {
        let binary = std::env::current_exe().expect("the test binary");
        let mut command = Command::new(&binary);
        if let Some(mib) = self.memory_mib {
            let script = format!(r#"ulimit -d {} && exec "$0" "$@""#, mib * 1024);
            command = Command::new("sh");
            command.args(["-c", &script]).arg(binary);
        }
        let output = command
            .args([&self.test, "--exact", "--nocapture"])
            .env_clear()
            .envs(INHERITED.iter().filter_map(|name| Some((name, std::env::var_os(name)?))))
            .envs(variables.iter().copied())
            .env(INPUT, input)
            .output()
            .expect("the child starts");
        let (printed, errors) =
            (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
        match printed.split(MARK).collect::<Vec<_>>()[..] {
            [_, result, _] if output.status.success() => result.to_owned(),
            _ => panic!("the child failed on `{input}` ({}):\n{printed}{errors}", output.status),
        }
    }
}
