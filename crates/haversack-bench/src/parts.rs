//! The comparisons that run the clients.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use workload::Workload::{InFlight, LongLoop, ShortLoop, Stream, Typed};
use workload::{Job, Workload, text};

use crate::Options;
use crate::cargo::{self, CLIENTS, output};
use crate::report::{Goal, Row};
use crate::sampling::{Entrant, Score, race, unit};
use crate::server::{Protocol, Server};

/// Each workload, with the most that haversack may take of what the best peer takes.
const GOALS: [(Workload, f64); 4] =
    [(ShortLoop, 0.45), (LongLoop, 0.25), (Stream, 0.25), (InFlight, 0.55)];

/// The variants that must stay within [`VARIANT_GOAL`] of Chat Completions.
const VARIANTS: [(&str, Protocol); 4] = [
    ("responses", Protocol::RESPONSES),
    ("anthropic", Protocol::ANTHROPIC),
    ("gemini", Protocol::GEMINI),
    ("agent", Protocol::CHAT),
];
const VARIANT_GOAL: f64 = 1.25;

pub fn peers(options: &Options, report: &mut dyn FnMut(Row)) -> Result<()> {
    let build = |program| -> Result<Vec<_>> {
        CLIENTS.iter().map(|client| cargo::release(client, program)).collect()
    };
    let programs = build("workloads")?;
    for (workload, share) in GOALS.into_iter().filter(|(w, _)| options.wants(w.name())) {
        let entrants = Vec::from_iter(programs.iter().map(|p| Entrant::new(p, Job::of(workload))));
        let scores = race(&entrants, options.runs)?;
        let bytes = CLIENTS.iter().zip(&scores).map(|(c, s)| format!("{c} {:.0}", s.bytes));
        eprintln!("{}, bytes in a round: {}", workload.name(), Vec::from_iter(bytes).join(", "));
        let floor = scores[CLIENTS.iter().take_while(|client| **client != "floor").count()].bytes;
        ensure!(
            are_alike(&scores, floor),
            "a client did other work than the floor: its bytes differ too much"
        );
        let figures = scores.iter().map(|score| score.figure);
        report(against_peers(Row::new(workload.name(), unit(workload), CLIENTS, figures), share));
    }
    if options.wants("crates") {
        let counts = CLIENTS.iter().map(|client| Ok(cargo::crates(client)? as f64));
        let row = Row::new("crates", "crates", CLIENTS, counts.collect::<Result<Vec<_>>>()?);
        report(against_peers(row, 1.0));
    }
    if options.wants("binary") {
        let sizes: Result<Vec<_>> = build("one-tool")?.iter().map(|p| stripped_size(p)).collect();
        report(against_peers(Row::new("binary", "MB", CLIENTS, sizes?), 1.0));
    }
    Ok(())
}

fn are_alike(scores: &[Score], bytes: f64) -> bool {
    scores.iter().all(|score| (0.8..1.25).contains(&(score.bytes / bytes)))
}

fn against_peers(row: Row, most: f64) -> Row {
    let value = row.figure("haversack") / row.figure("rig").min(row.figure("genai"));
    row.with_goal(Goal { what: "of the best peer", value, most })
}

/// The megabytes of a one-tool program without its symbols, if it then still works.
fn stripped_size(program: &Path) -> Result<f64> {
    let stripped = program.with_extension("stripped");
    output(Command::new("strip").arg(program).arg("-o").arg(&stripped))?;
    let server = Server::start(Job::of(ShortLoop), Protocol::CHAT)?;
    let mut command = Command::new(&stripped);
    server.direct(&mut command);
    let printed = output(&mut command)?;
    ensure!(printed.contains(&text::answer(1)), "{} printed `{printed}`", program.display());
    Ok(stripped.metadata()?.len() as f64 / 1e6)
}

pub fn variants(options: &Options, report: &mut dyn FnMut(Row)) -> Result<()> {
    let program = cargo::release("haversack", "workloads")?;
    let variants = Vec::from_iter(VARIANTS.into_iter().chain([("sync_tools", Protocol::CHAT)]));
    for (workload, _) in GOALS.into_iter().filter(|(w, _)| options.wants(w.name())) {
        let usual = || Entrant::new(&program, Job::of(workload));
        let others = variants.iter().map(|&(name, protocol)| Entrant {
            variant: Some(name),
            protocol,
            ..usual()
        });
        let scores = race(&Vec::from_iter([usual()].into_iter().chain(others)), options.runs)?;
        // The protocols pad their replies differently, but in these the history is most of the bytes.
        if matches!(workload, LongLoop | InFlight) {
            ensure!(
                are_alike(&scores, scores[0].bytes),
                "a variant's bytes differ too much from Chat's"
            );
        }
        let names = ["chat"].into_iter().chain(variants.iter().map(|(name, _)| *name));
        let name = format!("{}_variants", workload.name());
        let row = Row::new(&name, unit(workload), names, scores.iter().map(|score| score.figure));
        let worst = VARIANTS.iter().map(|(name, _)| row.figure(name)).fold(0.0, f64::max);
        let value = worst / row.figure("chat");
        report(row.with_goal(Goal { what: "of chat", value, most: VARIANT_GOAL }));
    }
    Ok(())
}

pub fn growth(options: &Options, report: &mut dyn FnMut(Row)) -> Result<()> {
    let program = cargo::release("haversack", "workloads")?;
    let workloads = [LongLoop, Stream, InFlight, Typed];
    for workload in workloads.into_iter().filter(|workload| options.wants(workload.name())) {
        let usual = Job::of(workload);
        let tenfold = Job { size: usual.size * 10, rounds: usual.rounds.div_ceil(10), workload };
        let scores = race(&[usual, tenfold].map(|job| Entrant::new(&program, job)), options.runs)?;
        // Growth is that of the whole stream, and not of a delta.
        let (unit, scales) = match workload {
            Stream => ("ms", [usual, tenfold].map(|job| job.size as f64 / 1e3)),
            _ => (unit(workload), [1.0; 2]),
        };
        let figures = [0, 1].map(|index| scores[index].figure * scales[index]);
        let value = figures[1] / figures[0];
        let most = scores[1].bytes / scores[0].bytes;
        let name = format!("{}_growth", workload.name());
        let row = Row::new(&name, unit, ["usual", "tenfold"], figures);
        report(row.with_goal(Goal { what: "times as much", value, most }));
    }
    Ok(())
}
