//! OpenAI's models.

use super::{ANY, Family, LAST, Maker, Table, UNKNOWN, efforts};

pub(super) const GPT: Table = Table {
    stems: &["gpt-"],
    rows: &[
        ("gpt-oss", ANY, OSS),
        ("gpt-3", ANY, GPT_4),
        ("gpt-4o-2024-05-13", ANY, GPT_4),
        ("gpt-4o", ANY, GPT_4O),
        ("gpt-4", (4, 1)..=LAST, GPT_4O),
        ("gpt-4", ANY, GPT_4),
        ("gpt-5-chat", ANY, GPT_4O),
        // No version, as in `gpt-audio` or a deployment called `gpt-prod`, which may be any model.
        ("", (10, 0)..=LAST, Family { maker: Maker::OpenAi, ..UNKNOWN }),
        ("astra", (6, 0)..=(6, 3), Family { off: None, ..GPT_5_6 }),
        ("sol", (6, 1)..=(6, 1), Family { off: None, ..GPT_5_6 }),
        ("", (5, 6)..=(6, 3), GPT_5_6),
        ("gpt-5.4-nano", (5, 4)..=(5, 4), Family { tool_search: false, ..GPT_5_4 }),
        ("", (5, 4)..=(5, 5), GPT_5_4),
        ("", (5, 2)..=(5, 3), GPT_5_2),
        ("", (5, 1)..=(5, 1), GPT_5_1),
        ("", (5, 0)..=(5, 0), GPT_5),
    ],
};

pub(super) const O_SERIES: Table = Table {
    stems: &["o1", "o3", "o4"],
    rows: &[("", ANY, Family { off: None, cache_retention: false, ..GPT_5_1 })],
};

const GPT_4O: Family = Family { maker: Maker::OpenAi, levels: None, ..UNKNOWN };

const GPT_4: Family = Family { json_schema: false, ..GPT_4O };

const GPT_5: Family =
    Family { off: None, levels: efforts(["minimal", "low", "medium", "high", "high"]), ..GPT_5_1 };

const GPT_5_1: Family = Family {
    levels: efforts(["low", "low", "medium", "high", "high"]),
    encrypts_reasoning: true,
    cache_retention: true,
    ..GPT_4O
};

const GPT_5_2: Family =
    Family { levels: efforts(["low", "low", "medium", "high", "xhigh"]), ..GPT_5_1 };

const GPT_5_4: Family = Family { needs_responses: true, tool_search: true, ..GPT_5_2 };

const GPT_5_6: Family = Family {
    levels: efforts(["low", "low", "medium", "high", "max"]),
    cache_breakpoints: true,
    cache_retention: false,
    ..GPT_5_4
};

const OSS: Family = Family {
    off: None,
    images: None,
    encrypts_reasoning: false,
    cache_retention: false,
    ..GPT_5_1
};
