//! What the compiler costs: a cold build, and a check after an edit. Both use the dev profile.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result};

use crate::Options;
use crate::cargo::{CLIENTS, ROOT, build_command, cargo, output, target_directory};
use crate::report::Row;
use crate::sampling::median;

const TOOLS: usize = 200;

struct Seconds {
    cpu: f64,
    wall: f64,
}

pub fn rows(options: &Options, report: &mut dyn FnMut(Row)) -> Result<()> {
    let scratch = target_directory()?.join("builds");
    output(&mut cargo("fetch"))?;
    if options.wants("cold_build") {
        let build = |client: &&str| {
            empty(&scratch)?;
            // As Cargo builds any crate from a registry. Only haversack is taken from a path here.
            timed(build_command(client, &scratch).env("CARGO_INCREMENTAL", "0"))
        };
        let times = CLIENTS.iter().map(build).collect::<Result<Vec<_>>>()?;
        report(Row::new("cold_build_cpu", "s", CLIENTS, times.iter().map(|time| time.cpu)));
        report(Row::new("cold_build_wall", "s", CLIENTS, times.iter().map(|time| time.wall)));
    }
    if options.wants("check") {
        empty(&scratch)?;
        let times = checks(&scratch, options.runs)?;
        let (cpu, wall) = times.iter().map(|time| (time.cpu, time.wall)).unzip();
        report(Row::new("check_cpu", "s", ["haversack"], [median(cpu)]));
        report(Row::new("check_wall", "s", ["haversack"], [median(wall)]));
    }
    empty(&scratch)
}

/// Checks a program of [`TOOLS`] tools, each time with another body in the first.
fn checks(directory: &Path, runs: usize) -> Result<Vec<Seconds>> {
    let library = Path::new(ROOT).join("../haversack");
    let manifest = format!(
        "[workspace]\n[package]\nname = \"tools\"\nedition = \"2024\"\n\
         [dependencies]\nhaversack.path = {library:?}\n"
    );
    fs::create_dir(directory.join("src"))?;
    fs::write(directory.join("Cargo.toml"), manifest)?;
    fs::copy(Path::new(ROOT).join("Cargo.lock"), directory.join("Cargo.lock"))?;
    let check = |edit| {
        fs::write(directory.join("src/lib.rs"), program(edit))?;
        let mut command = cargo("check");
        command.args(["--offline", "--target-dir", "target"]).env("CARGO_INCREMENTAL", "1");
        timed(command.current_dir(directory))
    };
    check(0)?;
    (1..=runs).map(check).collect()
}

fn program(edit: usize) -> String {
    let tool = |index| {
        let offset = if index == 0 { edit } else { index };
        format!(
            "/// Read volume {index} of the tide tables.\n#[tool]\n\
             async fn read_{index}(ctx: Context<String>, query: &str, page: usize) -> String {{\n\
             format!(\"{{}} {{query}} {{}}\", ctx.deps.len(), page + {offset})\n}}\n"
        )
    };
    let tools: String = (0..TOOLS).map(tool).collect();
    let names = Vec::from_iter((0..TOOLS).map(|index| format!("read_{index}"))).join(", ");
    format!(
        "use haversack::{{Context, call, tool}};\n{tools}\
         #[call(\"openai/gpt-4o-mini\", tools = [{names}])]\n\
         pub fn ask(_ctx: Context<String>, query: String) -> String {{ query }}\n"
    )
}

fn empty(directory: &Path) -> Result<()> {
    if directory.exists() {
        fs::remove_dir_all(directory)?;
    }
    Ok(fs::create_dir_all(directory)?)
}

fn timed(command: &mut Command) -> Result<Seconds> {
    let cpu = children_cpu()?;
    let start = Instant::now();
    output(command.arg("--quiet"))?;
    Ok(Seconds { cpu: children_cpu()? - cpu, wall: start.elapsed().as_secs_f64() })
}

/// The user and system time of all the processes that this one has waited for.
fn children_cpu() -> Result<f64> {
    let stat = fs::read_to_string("/proc/self/stat")?;
    let fields = stat.rsplit_once(") ").context("cannot read the process's times")?.1.split(' ');
    // `cutime` and `cstime`, in proc_pid_stat(5).
    let ticks: u64 = fields.skip(13).take(2).map(str::parse::<u64>).sum::<Result<_, _>>()?;
    Ok(ticks as f64 / rustix::param::clock_ticks_per_second() as f64)
}
