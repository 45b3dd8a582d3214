//! Google's models.

use super::{Family, Images, Maker, Table, Think, UNKNOWN, USUAL_IMAGES, budgets, efforts};

pub(super) const GEMINI: Table = Table {
    stems: &["gemini"],
    rows: &[
        ("hydrogen", (4, 0)..=(4, 0), GEMINI_4_XHIGH),
        ("neon", (4, 0)..=(4, 0), GEMINI_4_XHIGH),
        ("", (4, 0)..=(4, 0), GEMINI_4),
        ("", (3, 7)..=(3, 99), GEMINI_3_7),
        ("-pro", (3, 1)..=(3, 1), Family { levels: FROM_LOW, ..GEMINI_3 }),
        ("-pro", (3, 0)..=(3, 0), GEMINI_3_PRO),
        ("", (3, 6)..=(3, 6), GEMINI_3_6),
        ("-lite", (3, 5)..=(3, 5), GEMINI_3_6),
        ("", (3, 0)..=(3, 5), GEMINI_3),
        ("-pro", (2, 5)..=(2, 5), GEMINI_2_5_PRO),
        ("-lite", (2, 5)..=(2, 5), GEMINI_2_5_LITE),
        ("", (2, 5)..=(2, 5), GEMINI_2_5),
        ("", (0, 0)..=(2, 0), GEMINI_2),
    ],
};

/// Gemma, or a tuned model, behind Gemini's protocol.
pub(super) const STRANGER: Family = Family { json_schema: false, mixes_tools: false, ..GEMINI_3 };

const FROM_LOW: Option<[Think; 5]> = efforts(["low", "low", "medium", "high", "high"]);

const GEMINI_2: Family = Family {
    maker: Maker::Google,
    levels: None,
    images: Some(Images {
        types: &["image/png", "image/jpeg", "image/gif", "image/webp", "image/heic", "image/heif"],
        ..USUAL_IMAGES
    }),
    ..UNKNOWN
};

const GEMINI_2_5: Family =
    Family { levels: budgets([128, 2_048, 8_192, 16_384, 24_576]), ..GEMINI_2 };

const GEMINI_2_5_LITE: Family =
    Family { levels: budgets([512, 2_048, 8_192, 16_384, 24_576]), ..GEMINI_2 };

const GEMINI_2_5_PRO: Family =
    Family { off: None, levels: budgets([128, 2_048, 8_192, 16_384, 32_768]), ..GEMINI_2 };

const GEMINI_3: Family = Family {
    off: None,
    levels: efforts(["minimal", "low", "medium", "high", "high"]),
    mixes_tools: true,
    ..GEMINI_2
};

const GEMINI_3_PRO: Family =
    Family { levels: efforts(["low", "low", "high", "high", "high"]), ..GEMINI_3 };

const GEMINI_3_6: Family = Family { sampling: false, penalties: false, prefill: false, ..GEMINI_3 };

const GEMINI_3_7: Family = Family { levels: FROM_LOW, ..GEMINI_3_6 };

const GEMINI_4: Family = Family { writes_at_length: true, ..GEMINI_3_7 };

const GEMINI_4_XHIGH: Family =
    Family { levels: efforts(["low", "low", "medium", "high", "xhigh"]), ..GEMINI_4 };
