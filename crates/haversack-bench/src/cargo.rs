//! Building the clients. Each is built alone, so that none turns on a feature of another's crates.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");
pub const CLIENTS: [&str; 4] = ["haversack", "floor", "rig", "genai"];

/// The directory that this program was built into.
pub fn target_directory() -> Result<PathBuf> {
    let program = std::env::current_exe()?;
    Ok(program.ancestors().nth(2).context("run this with `cargo run`")?.to_owned())
}

pub fn cargo(subcommand: &str) -> Command {
    let mut command = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    command.current_dir(ROOT).arg(subcommand);
    // `cargo run` describes this package in variables that some build scripts watch.
    for (name, _) in std::env::vars_os() {
        let prefixes = ["CARGO_PKG_", "CARGO_MANIFEST_"];
        if prefixes.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            command.env_remove(name);
        }
    }
    command
}

/// `cargo build` for one client, into `target`.
pub fn build_command(client: &str, target: &Path) -> Command {
    let mut command = cargo("build");
    // rig asks for a newer compiler than it needs.
    command.args(["--ignore-rust-version", "--package", &format!("{client}-client")]);
    command.arg("--target-dir").arg(target);
    command
}

/// Builds a client's `workloads` or `one-tool` program, and gives its path.
pub fn release(client: &str, program: &str) -> Result<PathBuf> {
    let target = target_directory()?;
    let name = format!("{client}-{program}");
    // With the feature for both programs, so that no client is built twice. The linker drops the rest.
    let options = ["--release", "--features", "workloads", "--bin", &name];
    output(build_command(client, &target).args(options))?;
    Ok(target.join("release").join(name))
}

/// The crates that a client's one-tool program is built from, macros and build scripts included.
pub fn crates(client: &str) -> Result<usize> {
    let options = ["--edges", "normal,build", "--prefix", "none", "--package"];
    let tree = output(cargo("tree").args(options).arg(format!("{client}-client")))?;
    let crates = tree.lines().skip(1).map(|line| line.split(' ').take(2).collect::<Vec<_>>());
    Ok(crates.collect::<HashSet<_>>().len())
}

/// What `command` prints, if it succeeds.
pub fn output(command: &mut Command) -> Result<String> {
    let name = command.get_program().to_string_lossy().into_owned();
    let output = command.stderr(Stdio::inherit()).output();
    let output = output.with_context(|| format!("cannot start {name}"))?;
    ensure!(output.status.success(), "{name} failed: {}", output.status);
    Ok(String::from_utf8(output.stdout)?)
}
