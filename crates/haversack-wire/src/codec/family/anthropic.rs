//! Anthropic's models.

use super::{
    Family, Images, MIB, Maker, MaxTokens, Table, Think, UNKNOWN, USUAL_IMAGES, budgets, efforts,
};

pub(super) const CLAUDE: Table = Table {
    stems: &["claude"],
    rows: &[
        ("haiku", (5, 5)..=(5, 5), CLAUDE_5_1),
        ("sonnet", (5, 6)..=(5, 6), ALWAYS_THINKING),
        ("sonnet", (5, 5)..=(5, 5), Family { off: Some(Think::BetweenTools), ..ALWAYS_THINKING }),
        ("fable", (5, 1)..=(5, 2), ALWAYS_THINKING),
        ("fable", (5, 0)..=(5, 0), Family { off: None, ..CLAUDE_5 }),
        ("mythos", (5, 1)..=(5, 2), ALWAYS_THINKING),
        ("mythos", (5, 0)..=(5, 0), Family { off: None, ..CLAUDE_5 }),
        ("", (5, 5)..=(5, 6), ALWAYS_THINKING),
        ("", (5, 1)..=(5, 2), CLAUDE_5_1),
        ("", (5, 0)..=(5, 0), CLAUDE_5),
        ("", (4, 7)..=(4, 8), CLAUDE_4_7),
        ("", (4, 6)..=(4, 6), CLAUDE_4_6),
        ("", (4, 5)..=(4, 5), CLAUDE_4_5),
        ("opus", (4, 1)..=(4, 1), Family { json_schema: true, ..CLAUDE_3_7 }),
        ("", (3, 7)..=(4, 1), CLAUDE_3_7),
        ("", (3, 5)..=(3, 5), Family { levels: None, ..STRANGER }),
        ("", (0, 0)..=(3, 0), CLAUDE_3),
    ],
};

/// Another maker's model behind Anthropic's protocol, which is taken to be like an early Claude.
pub(super) const STRANGER: Family = Family {
    maker: Maker::Anthropic,
    levels: budgets([1_024, 2_048, 8_192, 16_384, 48_000]),
    penalties: false,
    json_schema: false,
    images: Some(Images { base64_bytes: 5 * MIB, side: 8_000, ..USUAL_IMAGES }),
    ..UNKNOWN
};

const CLAUDE_3: Family = Family {
    levels: None,
    max_tokens: MaxTokens { unset: 4_096, off: 4_096, thinking: 4_096, max: 4_096 },
    ..STRANGER
};

const CLAUDE_3_7: Family = Family {
    max_tokens: MaxTokens { unset: 16_000, off: 16_000, ..STRANGER.max_tokens },
    ..STRANGER
};

const CLAUDE_4_5: Family = Family {
    tool_search: true,
    json_schema: true,
    max_tokens: MaxTokens { max: 64_000, ..CLAUDE_3_7.max_tokens },
    ..CLAUDE_3_7
};

const CLAUDE_4_6: Family = Family {
    levels: efforts(["low", "low", "medium", "high", "max"]),
    prefill: false,
    ..CLAUDE_4_5
};

const CLAUDE_4_7: Family = Family { sampling: false, ..CLAUDE_4_6 };

/// It thinks unless told not to.
const CLAUDE_5: Family =
    Family { max_tokens: MaxTokens { unset: 32_000, ..CLAUDE_4_7.max_tokens }, ..CLAUDE_4_7 };

const CLAUDE_5_1: Family = Family { binds_thinking: true, ..CLAUDE_5 };

const ALWAYS_THINKING: Family = Family { off: None, forced_tool: false, ..CLAUDE_5_1 };
