//! A workload at one size, as the runner tells it to a client.

use crate::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Workload {
    /// One call with a short result, then the answer.
    ShortLoop,
    /// `size` calls with 2 KB a result, then the answer.
    LongLoop,
    /// An answer in `size` deltas.
    Stream,
    /// `size` short loops at once, each after 50 KB of history.
    InFlight,
    /// A typed answer of `size` bytes, read as partial values.
    Typed,
}

impl Workload {
    const ALL: [Self; 5] =
        [Self::ShortLoop, Self::LongLoop, Self::Stream, Self::InFlight, Self::Typed];

    pub fn name(self) -> &'static str {
        match self {
            Self::ShortLoop => "short_loop",
            Self::LongLoop => "long_loop",
            Self::Stream => "stream",
            Self::InFlight => "in_flight",
            Self::Typed => "typed",
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Job {
    pub workload: Workload,
    pub size: usize,
    /// How often it is repeated under the clock.
    pub rounds: usize,
}

impl Job {
    /// The job at its usual size.
    pub fn of(workload: Workload) -> Self {
        let (size, rounds) = match workload {
            Workload::ShortLoop => (1, 2000),
            Workload::LongLoop => (100, 15),
            Workload::Stream => (10_000, 15),
            Workload::InFlight => (1000, 1),
            Workload::Typed => (100_000, 15),
        };
        Self { workload, size, rounds }
    }

    /// The calls that the model makes before it answers.
    pub fn calls(&self) -> usize {
        match self.workload {
            Workload::ShortLoop | Workload::InFlight => 1,
            Workload::LongLoop => self.size,
            Workload::Stream | Workload::Typed => 0,
        }
    }

    pub fn result_bytes(&self) -> usize {
        if self.workload == Workload::LongLoop { 2048 } else { 64 }
    }

    pub fn to_arguments(self) -> [String; 3] {
        [self.workload.name().to_owned(), self.size.to_string(), self.rounds.to_string()]
    }

    /// Reads what [`Job::to_arguments`] gave, from the command line.
    pub fn from_arguments() -> Result<Self> {
        let mut arguments = std::env::args().skip(1);
        let mut next = || arguments.next().ok_or("expected a workload, a size and the rounds");
        let name = next()?;
        let workload = Workload::ALL.into_iter().find(|workload| workload.name() == name);
        let workload = workload.ok_or_else(|| format!("no workload is called `{name}`"))?;
        Ok(Self { workload, size: next()?.parse()?, rounds: next()?.parse()? })
    }
}
