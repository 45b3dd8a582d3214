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
        ("", (5, 4)..=(5, 5), Family { needs_responses: true, ..GPT_5_2 }),
        ("", (5, 2)..=(5, 3), GPT_5_2),
        ("", (5, 1)..=(5, 1), GPT_5_1),
        ("", (5, 0)..=(5, 0), GPT_5),
    ],
};

pub(super) const O_SERIES: Table =
    Table { stems: &["o1", "o3", "o4"], rows: &[("", ANY, Family { off: None, ..GPT_5_1 })] };

const GPT_4O: Family = Family { maker: Maker::OpenAi, levels: None, ..UNKNOWN };

const GPT_4: Family = Family { json_schema: false, ..GPT_4O };

const GPT_5: Family =
    Family { off: None, levels: efforts(["minimal", "low", "medium", "high", "high"]), ..GPT_5_1 };

const GPT_5_1: Family = Family {
    levels: efforts(["low", "low", "medium", "high", "high"]),
    encrypts_reasoning: true,
    ..GPT_4O
};

const GPT_5_2: Family =
    Family { levels: efforts(["low", "low", "medium", "high", "xhigh"]), ..GPT_5_1 };

const GPT_5_6: Family = Family {
    levels: efforts(["low", "low", "medium", "high", "max"]),
    needs_responses: true,
    cache_breakpoints: true,
    ..GPT_5_1
};

const OSS: Family = Family { off: None, images: None, encrypts_reasoning: false, ..GPT_5_1 };
