//! The shapes of a reply, borrowed from its text.

use serde_json::value::RawValue;

use crate::codec::{Count, List, Text, detail, objects};

/// The field of a search for tools that the program runs. Its call's echo ends with it.
pub(super) const BY_CLIENT: &str = r#""execution":"client""#;

objects! {
    pub(super) struct Response<'a> {
        pub(super) id: Text<'a>,
        pub(super) model: Text<'a>,
        pub(super) status: Text<'a>,
        pub(super) output: Option<Vec<Option<&'a RawValue>>>,
        pub(super) incomplete_details: Option<&'a RawValue>,
        pub(super) usage: Option<&'a RawValue>,
        pub(super) service_tier: Text<'a>,
        pub(super) error: Option<&'a RawValue>,
    }

    pub(super) struct StreamEvent<'a> {
        pub(super) kind as "type": Text<'a>,
        pub(super) output_index: Count,
        pub(super) item_id: Text<'a>,
        pub(super) summary_index: Count,
        pub(super) delta: Text<'a>,
        pub(super) arguments: Text<'a>,
        pub(super) sequence_number: Option<&'a RawValue>,
        pub(super) obfuscation: Option<&'a RawValue>,
        pub(super) item: Option<&'a RawValue>,
        pub(super) response: Option<&'a RawValue>,
        pub(super) error: Option<&'a RawValue>,
    }

    /// An output item. Kinds differ in what they put under one name, so the rest is read on demand.
    pub(super) struct Item<'a> {
        pub(super) kind as "type": Text<'a>,
        pub(super) id: Text<'a>,
        pub(super) status: Text<'a>,
        pub(super) phase: Text<'a>,
        pub(super) content: Option<&'a RawValue>,
        pub(super) summary: Option<&'a RawValue>,
        pub(super) encrypted_content: Text<'a>,
        pub(super) call_id: Text<'a>,
        pub(super) name: Text<'a>,
        pub(super) arguments: Option<&'a RawValue>,
        pub(super) namespace: Text<'a>,
        pub(super) execution: Text<'a>,
        pub(super) caller: Option<&'a RawValue>,
        pub(super) action: Option<&'a RawValue>,
    }
}

impl Item<'_> {
    /// To open a page or look through it costs only its tokens.
    pub(super) fn is_billed_search(&self) -> bool {
        *self.kind == *"web_search_call"
            && matches!(&*detail::<Item<'_>>(self.action).kind, "search" | "")
    }
}

objects! {
    /// A piece of a message, of reasoning, or of its summary.
    pub(super) struct Content<'a> {
        pub(super) kind as "type": Text<'a>,
        pub(super) text: Text<'a>,
        pub(super) refusal: Text<'a>,
        pub(super) annotations: Option<&'a RawValue>,
    }

    /// What a web search did.
    pub(super) struct Action<'a> {
        pub(super) url: Text<'a>,
        pub(super) sources: List<Page<'a>>,
    }

    pub(super) struct Page<'a> {
        pub(super) url: Text<'a>,
        pub(super) title: Text<'a>,
    }

    pub(super) struct Incomplete<'a> {
        pub(super) reason: Text<'a>,
    }

    pub(super) struct Usage<'a> {
        pub(super) input_tokens: Count,
        pub(super) output_tokens: Count,
        pub(super) input_tokens_details: Option<Details>,
        pub(super) output_tokens_details: Option<Details>,
        pub(super) cost: Option<&'a RawValue>,
        pub(super) cost_details: Option<&'a RawValue>,
        pub(super) is_byok: Option<&'a RawValue>,
        pub(super) cost_in_usd_ticks: Count,
    }

    pub(super) struct Details {
        pub(super) cached_tokens: Count,
        pub(super) cache_write_tokens: Count,
        pub(super) reasoning_tokens: Count,
    }
}

/// The echo of any item but reasoning, whose echo is simply its fields.
#[derive(Default)]
pub(super) struct ItemEcho<'a> {
    pub(super) follows_reasoning: bool,
    /// The fields by which the API knows the item again, and looks for its reasoning.
    pub(super) identity: &'a str,
    /// Fields that go back in any case.
    pub(super) rest: &'a str,
}

impl<'a> ItemEcho<'a> {
    const MARK: &'static str = "reasoned\n";

    pub(super) fn write(&self) -> String {
        [if self.follows_reasoning { Self::MARK } else { "" }, self.identity, "\n", self.rest]
            .concat()
    }

    /// The fields of reasoning are all on one line.
    pub(super) fn is_one(data: &str) -> bool {
        data.contains('\n')
    }

    pub(super) fn read(data: &'a str) -> Self {
        let unmarked = data.strip_prefix(Self::MARK);
        let (identity, rest) = unmarked.unwrap_or(data).split_once('\n').unwrap_or_default();
        Self { follows_reasoning: unmarked.is_some(), identity, rest }
    }
}
