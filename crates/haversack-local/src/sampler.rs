//! Picks the next token.

use haversack_wire::Params;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use std::collections::HashMap;

pub(crate) struct Sampler<'a> {
    params: &'a Params,
    random: StdRng,
    times_picked: HashMap<u32, u32>,
}

impl<'a> Sampler<'a> {
    pub(crate) fn new(params: &'a Params) -> Self {
        let seed = params.seed.map_or_else(rand::random, i64::cast_unsigned);
        Self { params, random: StdRng::seed_from_u64(seed), times_picked: HashMap::new() }
    }

    /// One of the `allowed` tokens, unless none has a finite score.
    pub(crate) fn pick(
        &mut self,
        logits: &[f32],
        allowed: impl Iterator<Item = u32>,
    ) -> Option<u32> {
        let scored = allowed.filter_map(|token| {
            let logit = logits.get(token as usize).filter(|logit| logit.is_finite())?;
            Some((token, f64::from(*logit) - self.penalty(token)))
        });
        // With nothing set the likeliest token wins: a small model calls tools best that way.
        let narrowed = self.params.top_p.is_some() || self.params.top_k.is_some();
        let token = match self.params.temperature.unwrap_or(if narrowed { 1.0 } else { 0.0 }) {
            0.0 => scored.max_by(|a, b| a.1.total_cmp(&b.1))?.0,
            temperature => self.draw(scored.collect(), temperature)?,
        };
        *self.times_picked.entry(token).or_default() += 1;
        Some(token)
    }

    fn penalty(&self, token: u32) -> f64 {
        let Params { frequency_penalty, presence_penalty, .. } = self.params;
        if frequency_penalty.is_none() && presence_penalty.is_none() {
            return 0.0;
        }
        self.times_picked.get(&token).map_or(0.0, |&times| {
            presence_penalty.unwrap_or(0.0) + frequency_penalty.unwrap_or(0.0) * f64::from(times)
        })
    }

    fn draw(&mut self, mut scored: Vec<(u32, f64)>, temperature: f64) -> Option<u32> {
        scored.sort_by(|a, b| b.1.total_cmp(&a.1));
        scored.truncate(self.params.top_k.map_or(usize::MAX, |k| k as usize));
        let best = scored.first()?.1;
        let running_totals = scored.iter().scan(0.0, |total, (_, score)| {
            *total += ((score - best) / temperature).exp();
            Some(*total)
        });
        let totals: Vec<f64> = running_totals.collect();
        let reaching = |mass: f64| totals.partition_point(|total| *total < mass);
        let nucleus = totals.get(reaching(totals.last()? * self.params.top_p.unwrap_or(1.0)))?;
        Some(scored.get(reaching(nucleus * self.random.random::<f64>()))?.0)
    }
}
