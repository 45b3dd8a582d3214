//! Property tests that try the same cases in every run, and write no files.

use proptest::strategy::{Strategy, ValueTree as _};
use proptest::test_runner::{Config, RngAlgorithm, RngSeed, TestRunner};
use rand::SeedableRng as _;
pub use rand::rngs::Xoshiro256PlusPlus as Seeded;
use rand::seq::IndexedRandom as _;

fn runner(cases: u32) -> TestRunner {
    TestRunner::new(Config {
        cases,
        failure_persistence: None,
        // The default is slow without optimisation.
        rng_algorithm: RngAlgorithm::XorShift,
        rng_seed: RngSeed::Fixed(1),
        ..Config::default()
    })
}

/// Runs `test` on so many values, and panics with the simplest that makes it panic.
#[track_caller]
pub fn check<S: Strategy>(cases: u32, strategy: S, test: impl Fn(S::Value)) {
    let outcome = runner(cases).run(&strategy, |value| {
        test(value);
        Ok(())
    });
    if let Err(failure) = outcome {
        panic!("{failure}");
    }
}

/// So many values, for a test that is async or needs them all at once.
pub fn samples<S: Strategy>(cases: u32, strategy: S) -> Vec<S::Value> {
    let mut runner = runner(cases);
    let sample = |_| strategy.new_tree(&mut runner).expect("the strategy has a value").current();
    (0..cases).map(sample).collect()
}

/// For choices that depend on what has happened so far, such as when to kill a worker.
pub fn seeded(seed: u64) -> Seeded {
    Seeded::seed_from_u64(seed)
}

/// Choosing from a list.
pub trait Pick {
    /// One of `choices`, which must not be empty.
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T;
}

impl Pick for Seeded {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        *choices.choose(self).expect("there is a choice")
    }
}
