//! Tells the user what the wait before a model's first reply is for.

use std::fmt;
use std::io::{IsTerminal, Write, stderr};
use std::sync::{Mutex, PoisonError};

/// A kind of work that makes a model ready.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub enum Stage {
    /// Another process is doing the same work; this one will use its result.
    Waiting,
    /// A file is arriving. The counts are bytes.
    Downloading,
    /// The weights are being quantised, or put into one file. The counts are tensors.
    Quantizing,
}

/// How far the work on one file or model has come. It displays as one line.
#[derive(Clone, Copy, Debug)]
pub struct Progress<'a> {
    pub(super) stage: Stage,
    pub(super) subject: &'a str,
    pub(super) done: u64,
    pub(super) total: Option<u64>,
}

impl Progress<'_> {
    /// What is being done.
    pub fn stage(&self) -> Stage {
        self.stage
    }

    /// The file or model that it is being done to.
    pub fn subject(&self) -> &str {
        self.subject
    }

    /// How much is done. A resumed download starts from what it already has.
    pub fn done(&self) -> u64 {
        self.done
    }

    /// How much there is in all, where that is known.
    pub fn total(&self) -> Option<u64> {
        self.total
    }

    fn percent(&self) -> Option<u64> {
        self.done.saturating_mul(100).checked_div(self.total?)
    }
}

impl fmt::Display for Progress<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let subject = self.subject;
        match self.stage {
            Stage::Waiting => write!(f, "waiting for another process to prepare {subject}")?,
            Stage::Downloading => write!(f, "downloading {subject}: {} MB", self.done / MEGABYTE)?,
            Stage::Quantizing => write!(f, "converting {subject}, once")?,
        }
        self.percent().map_or(Ok(()), |percent| write!(f, " ({percent}%)"))
    }
}

const MEGABYTE: u64 = 1_000_000;

/// Redraws one line on a terminal, and writes a line for every tenth of the work to a log.
pub(super) fn to_stderr() -> impl Fn(&Progress<'_>) + Send + Sync {
    let shown = Mutex::new(None);
    let terminal = stderr().is_terminal();
    move |progress| {
        if progress.stage == Stage::Downloading && progress.total.is_some_and(|n| n < 10 * MEGABYTE)
        {
            return;
        }
        let percent = progress.percent().unwrap_or(progress.done / (10 * MEGABYTE));
        let step = Some((progress.stage, if terminal { percent } else { percent / 10 }));
        let mut shown = shown.lock().unwrap_or_else(PoisonError::into_inner);
        let before = std::mem::replace(&mut *shown, step);
        if before != step {
            if cfg!(debug_assertions) && before.is_none() {
                let _ = writeln!(stderr(), "unoptimised, a model is very slow: use `--release`");
            }
            let redraw = terminal && progress.percent().is_some_and(|percent| percent < 100);
            // A closed standard error is no reason to fail a download.
            let _ = write!(stderr(), "{progress}{}", if redraw { '\r' } else { '\n' });
        }
    }
}
