//! Builds the clients, runs them in turn against a loopback server, and reports what they used.

mod builds;
mod cargo;
mod chart;
mod parts;
mod report;
mod sampling;
mod server;

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use lexopt::prelude::*;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use report::Row;

const USAGE: &str = "\
usage: cargo run --release -- [PART…] [--json] [--runs N] [--only NAME] [--chart FILE]

  peers      haversack beside rig, genai and the floor (the default)
  variants   the other protocols, an agent and sync tools, beside Chat Completions
  growth     each workload at ten times its size
  builds     cold builds, and `cargo check` after an edit
  all        all of these

  --json         one line of JSON for each row
  --runs N       take the median of N runs (default: 7)
  --only NAME    only the rows whose name begins with NAME
  --chart FILE   draw the rows of `peers` as SVG";

/// Measures its rows, and passes each on as soon as it has it.
type Part = fn(&Options, &mut dyn FnMut(Row)) -> Result<()>;

const PARTS: [(&str, Part); 4] = [
    ("peers", parts::peers),
    ("variants", parts::variants),
    ("growth", parts::growth),
    ("builds", builds::rows),
];

#[derive(Default)]
struct Options {
    parts: Vec<String>,
    json: bool,
    runs: usize,
    only: String,
    chart: Option<PathBuf>,
}

impl Options {
    fn read() -> Result<Self> {
        let mut options = Self { runs: 7, ..Self::default() };
        let mut parser = lexopt::Parser::from_env();
        while let Some(argument) = parser.next()? {
            match argument {
                Long("json") => options.json = true,
                Long("runs") => options.runs = parser.value()?.parse()?,
                Long("only") => options.only = parser.value()?.string()?,
                Long("chart") => options.chart = Some(parser.value()?.into()),
                Long("help") | Short('h') => {
                    println!("{USAGE}");
                    std::process::exit(0);
                }
                Value(part) if part == "all" || PARTS.iter().any(|(name, _)| part == *name) => {
                    options.parts.push(part.string()?);
                }
                _ => bail!("{}\n\n{USAGE}", argument.unexpected()),
            }
        }
        ensure!(options.runs > 0, "`--runs` must be at least 1");
        if options.parts.is_empty() {
            options.parts.push("peers".to_owned());
        }
        Ok(options)
    }

    fn wants(&self, row: &str) -> bool {
        row.starts_with(&self.only)
    }
}

fn main() -> Result<()> {
    let options = Options::read()?;
    // Each conversation in flight takes a socket. The clients inherit the limit.
    let files = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files })?;

    let mut has_rows = false;
    for (name, part) in PARTS {
        if !options.parts.iter().any(|wanted| wanted == name || wanted == "all") {
            continue;
        }
        let mut rows = Vec::new();
        part(&options, &mut |row| {
            if options.json {
                println!("{}", row.to_json());
            }
            rows.push(row);
        })?;
        has_rows |= !rows.is_empty();
        if !options.json && !rows.is_empty() {
            println!("{}", report::table(name, &rows));
        }
        if let Some(path) = options.chart.as_ref().filter(|_| name == "peers") {
            std::fs::write(path, chart::svg(&rows))?;
        }
    }
    ensure!(has_rows, "no row's name begins with `{}`", options.only);
    Ok(())
}
