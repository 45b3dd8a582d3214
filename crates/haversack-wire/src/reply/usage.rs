use std::ops::{Add, AddAssign};

use serde::{Deserialize, Serialize};

/// Tokens spent, counted the same way for every provider. A count that was not reported is 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Usage {
    /// Tokens read, cached ones included.
    pub input_tokens: u64,
    /// Tokens written, reasoning included.
    pub output_tokens: u64,
    /// The part of the input that came from the provider's cache.
    pub cache_read_tokens: u64,
    /// The part of the input that was put into the provider's cache.
    pub cache_write_tokens: u64,
    /// The part of the output that was reasoning.
    pub reasoning_tokens: u64,
    /// The part of the cache writes that is kept for an hour.
    #[serde(skip_serializing_if = "is_zero")]
    pub cache_write_1h_tokens: u64,
    /// The part of the input that was sound.
    #[serde(skip_serializing_if = "is_zero")]
    pub input_audio_tokens: u64,
    /// The part of that which came from the cache.
    #[serde(skip_serializing_if = "is_zero")]
    pub cache_read_audio_tokens: u64,
    /// The part of the output that was sound.
    #[serde(skip_serializing_if = "is_zero")]
    pub output_audio_tokens: u64,
    /// The part of the output that was images.
    #[serde(skip_serializing_if = "is_zero")]
    pub output_image_tokens: u64,
    /// The searches that the provider ran and bills.
    #[serde(skip_serializing_if = "is_zero")]
    pub web_searches: u64,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl Usage {
    /// So many tokens read and written.
    pub fn new(input_tokens: u64, output_tokens: u64) -> Self {
        Self { input_tokens, output_tokens, ..Self::default() }
    }

    /// Input and output together.
    pub fn total_tokens(&self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }

    pub(crate) fn combined(self, other: Self, with: fn(u64, u64) -> u64) -> Self {
        Self {
            input_tokens: with(self.input_tokens, other.input_tokens),
            output_tokens: with(self.output_tokens, other.output_tokens),
            cache_read_tokens: with(self.cache_read_tokens, other.cache_read_tokens),
            cache_write_tokens: with(self.cache_write_tokens, other.cache_write_tokens),
            reasoning_tokens: with(self.reasoning_tokens, other.reasoning_tokens),
            cache_write_1h_tokens: with(self.cache_write_1h_tokens, other.cache_write_1h_tokens),
            input_audio_tokens: with(self.input_audio_tokens, other.input_audio_tokens),
            cache_read_audio_tokens: with(
                self.cache_read_audio_tokens,
                other.cache_read_audio_tokens,
            ),
            output_audio_tokens: with(self.output_audio_tokens, other.output_audio_tokens),
            output_image_tokens: with(self.output_image_tokens, other.output_image_tokens),
            web_searches: with(self.web_searches, other.web_searches),
        }
    }
}

impl Add for Usage {
    type Output = Self;

    // Saturating, since a server can report any number.
    fn add(self, other: Self) -> Self {
        self.combined(other, u64::saturating_add)
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}
