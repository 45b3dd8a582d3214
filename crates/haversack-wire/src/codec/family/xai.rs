//! xAI's models.

use super::{Family, Images, Maker, Table, UNKNOWN, USUAL_IMAGES};

pub(super) const GROK: Table = Table {
    stems: &["grok-"],
    rows: &[("", (4, 5)..=(4, 5), Family { off: None, ..GROK_4 }), ("", (4, 0)..=(4, 3), GROK_4)],
};

const GROK_4: Family = Family {
    maker: Maker::Xai,
    images: Some(Images { types: &["image/png", "image/jpeg"], ..USUAL_IMAGES }),
    encrypts_reasoning: true,
    ..UNKNOWN
};
