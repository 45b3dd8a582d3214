//! Running clients in turn, and taking medians.

use std::path::Path;
use std::process::Command;

use anyhow::Result;
use workload::{Job, Sample, Workload};

use crate::cargo::output;
use crate::server::{Protocol, Server};

/// One client on one job.
pub struct Entrant<'a> {
    pub program: &'a Path,
    pub variant: Option<&'a str>,
    pub protocol: Protocol,
    pub job: Job,
}

impl<'a> Entrant<'a> {
    pub fn new(program: &'a Path, job: Job) -> Self {
        Self { program, variant: None, protocol: Protocol::CHAT, job }
    }
}

pub struct Score {
    /// The median, in the workload's [`unit`].
    pub figure: f64,
    /// Sent and received in one round.
    pub bytes: f64,
}

pub fn unit(workload: Workload) -> &'static str {
    match workload {
        Workload::ShortLoop | Workload::Stream => "us",
        Workload::LongLoop | Workload::Typed => "ms",
        Workload::InFlight => "MiB",
    }
}

/// The entrants take turns, so that a change in the machine's load meets them all.
pub fn race(entrants: &[Entrant<'_>], runs: usize) -> Result<Vec<Score>> {
    let start = |entrant: &Entrant<'_>| Server::start(entrant.job, entrant.protocol);
    let servers = entrants.iter().map(start).collect::<Result<Vec<_>>>()?;
    let mut figures = vec![Vec::new(); entrants.len()];
    for _ in 0..runs {
        for ((entrant, server), figures) in entrants.iter().zip(&servers).zip(&mut figures) {
            let mut command = Command::new(entrant.program);
            server.direct(command.args(entrant.job.to_arguments()).args(entrant.variant));
            figures.push(figure(entrant.job, output(&mut command)?.parse()?));
        }
    }
    let score = |((entrant, server), figures): ((&Entrant<'_>, &Server), Vec<f64>)| {
        let Job { workload, size, .. } = entrant.job;
        let conversations = if workload == Workload::InFlight { size as f64 } else { 1.0 };
        Score { figure: median(figures), bytes: server.bytes_per_conversation() * conversations }
    };
    Ok(entrants.iter().zip(&servers).zip(figures).map(score).collect())
}

fn figure(job: Job, sample: Sample) -> f64 {
    let seconds = sample.cpu.as_secs_f64();
    match job.workload {
        Workload::ShortLoop => seconds * 1e6,
        Workload::Stream => seconds * 1e6 / job.size as f64,
        Workload::LongLoop | Workload::Typed => seconds * 1e3,
        Workload::InFlight => sample.peak_rss_kib as f64 / 1024.0,
    }
}

pub fn median(mut figures: Vec<f64>) -> f64 {
    figures.sort_by(f64::total_cmp);
    f64::midpoint(figures[(figures.len() - 1) / 2], figures[figures.len() / 2])
}
