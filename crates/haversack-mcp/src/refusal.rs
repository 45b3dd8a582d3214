//! Messages that are not parsed, and how to tell whom they concern.

use haversack::Limits;
use rmcp::model::{ErrorCode, ErrorData, RequestId};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::value::RawValue;

/// The codes of the errors that stand in for a refused answer. They never leave the process.
pub(crate) const OVER_LIMIT: ErrorCode = ErrorCode(-31_001);
pub(crate) const MALFORMED: ErrorCode = ErrorCode(-31_002);

/// An id and a method come within this many bytes, if they come first.
const HEAD_BYTES: usize = 512;

#[derive(Clone, Copy)]
pub(crate) enum Refusal {
    Bytes(usize),
    Values,
    Malformed,
}

impl Refusal {
    /// What our own request fails with, whose answer this was.
    pub(crate) fn of_answer(self) -> ErrorData {
        let over = |what: &str, field: &str| {
            let message = format!("its answer {what}; raise `Limits::{field}` to allow it");
            ErrorData::new(OVER_LIMIT, message, None)
        };
        match self {
            Self::Bytes(limit) => over(&format!("is over {limit} bytes"), "event_bytes"),
            Self::Values => over("has too many values", "reply_bytes"),
            Self::Malformed => ErrorData::new(MALFORMED, "its answer is not one of MCP", None),
        }
    }

    /// What the other side is told, whose request this was.
    pub(crate) fn of_request(self) -> ErrorData {
        let message = match self {
            Self::Bytes(limit) => format!("The request is over {limit} bytes."),
            Self::Values => "The request has too many values for `Limits::reply_bytes`.".into(),
            Self::Malformed => "Invalid request".into(),
        };
        ErrorData::invalid_request(message, None)
    }
}

/// rmcp holds each value several times over while it tries one kind of message after another.
pub(crate) fn parse<T: DeserializeOwned>(json: &str, limits: &Limits) -> Result<T, Refusal> {
    if !limits.has_room_for(json) {
        return Err(Refusal::Values);
    }
    serde_json::from_str(json).map_err(|_| Refusal::Malformed)
}

/// What a message is, read without holding any of its values.
#[derive(Default)]
pub(crate) struct Envelope {
    pub(crate) id: Option<RequestId>,
    /// It is a request or a notification, and no answer.
    pub(crate) has_method: bool,
    #[cfg_attr(not(feature = "http-client"), allow(dead_code))]
    pub(crate) is_error: bool,
}

impl Envelope {
    /// `None` unless `json` is an object.
    pub(crate) fn of(json: &str) -> Option<Self> {
        #[derive(Deserialize)]
        struct Fields<'a> {
            #[serde(borrow)]
            id: Option<&'a RawValue>,
            method: Option<IgnoredAny>,
            params: Option<IgnoredAny>,
            error: Option<IgnoredAny>,
        }
        let object = Some(json).filter(|json| json.trim_start().starts_with('{'))?;
        let fields: Fields<'_> = serde_json::from_str(object).ok()?;
        let id = fields.id.map(RawValue::get).filter(|id| id.len() < HEAD_BYTES);
        Some(Self {
            id: id.and_then(|id| serde_json::from_str(id).ok()),
            has_method: fields.method.is_some() || fields.params.is_some(),
            is_error: fields.error.is_some(),
        })
    }

    /// From the fields before the long one, for a message that is not read to its end.
    pub(crate) fn of_start(start: &[u8]) -> Self {
        let head = String::from_utf8_lossy(&start[..start.len().min(HEAD_BYTES)]);
        let keys = ["\"result\"", "\"error\"", "\"params\""];
        let end = keys.iter().filter_map(|key| Some(head.find(key)? + key.len())).min();
        end.and_then(|end| Self::of(&format!("{}:0}}", &head[..end]))).unwrap_or_default()
    }
}
