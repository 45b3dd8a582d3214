//! The shapes of a reply, borrowed from its text.

use serde_json::value::RawValue;

use crate::codec::{Count, List, Text, objects};

objects! {
    pub(super) struct Message<'a> {
        pub(super) id: Text<'a>,
        pub(super) model: Text<'a>,
        pub(super) content: Option<Vec<&'a RawValue>>,
        pub(super) stop_reason: Text<'a>,
        pub(super) container: Option<&'a RawValue>,
        pub(super) usage: Option<&'a RawValue>,
        pub(super) error: Option<&'a RawValue>,
    }

    pub(super) struct StreamEvent<'a> {
        pub(super) kind as "type": Text<'a>,
        pub(super) index: Count,
        pub(super) delta: Option<Delta<'a>>,
        pub(super) message: Option<&'a RawValue>,
        pub(super) content_block: Option<&'a RawValue>,
        pub(super) usage: Option<&'a RawValue>,
        pub(super) incomplete: Option<bool>,
        pub(super) error: Option<&'a RawValue>,
    }

    /// More of a block, or of the message.
    pub(super) struct Delta<'a> {
        pub(super) kind as "type": Text<'a>,
        pub(super) text: Text<'a>,
        pub(super) thinking: Text<'a>,
        pub(super) signature: Text<'a>,
        pub(super) partial_json: Text<'a>,
        pub(super) citation: Option<&'a RawValue>,
        pub(super) content: Option<&'a RawValue>,
        pub(super) encrypted_content: Option<&'a RawValue>,
        pub(super) stop_reason: Text<'a>,
        pub(super) container: Option<&'a RawValue>,
    }

    pub(super) struct Block<'a> {
        pub(super) kind as "type": Text<'a>,
        pub(super) text: Text<'a>,
        pub(super) citations: Option<&'a RawValue>,
        pub(super) thinking: Text<'a>,
        pub(super) signature: Text<'a>,
        pub(super) data: Text<'a>,
        pub(super) id: Text<'a>,
        pub(super) name: Text<'a>,
        pub(super) input: Option<&'a RawValue>,
        pub(super) caller: Option<&'a RawValue>,
        pub(super) toolset_name: Text<'a>,
        pub(super) tool_use_id: Text<'a>,
        pub(super) content: Option<&'a RawValue>,
    }

    pub(super) struct Container<'a> {
        pub(super) id: Text<'a>,
    }

    /// A citation of a page, of a document, or of a search result that the program gave.
    pub(super) struct Cited<'a> {
        pub(super) url: Text<'a>,
        pub(super) source: Text<'a>,
        pub(super) title: Text<'a>,
        pub(super) document_title: Text<'a>,
        pub(super) document_index: Count,
        pub(super) file_id: Text<'a>,
        pub(super) cited_text: Text<'a>,
        pub(super) start_page_number: Count,
        pub(super) end_page_number: Count,
        pub(super) start_char_index: Count,
        pub(super) end_char_index: Count,
    }

    /// A result of a search.
    pub(super) struct Page<'a> {
        pub(super) url: Text<'a>,
        pub(super) title: Text<'a>,
    }
}

pub(super) type Pages<'a> = List<Page<'a>>;
