//! Bounds on what a model, a server or a tool can make the program hold.

use crate::error::{Error, ErrorKind};
use crate::punctuation::outgrows;

const MIB: usize = 1024 * 1024;

/// Size limits, set well above real use. Change a field of the default to adjust one.
///
/// A limit is checked as the data arrives, once it is decompressed. Passing one is an error of kind
/// `LimitExceeded`, except that a large tool result or error for the model is a failed result, and too
/// deep a nesting is a failed result or `InvalidOutput`.
///
/// `reply_bytes` covers a reply's sources and signatures, and a stream may take eight times as much with
/// its framing. It also bounds JSON once parsed, reckoned at 1 KiB for an object or array and 128 bytes
/// for a value; lowering it does not tighten these:
///
/// | once parsed | may take | past that |
/// |---|---|---|
/// | one body or event | `reply_bytes` | `LimitExceeded` |
/// | one call's arguments, or a typed answer | four times that | a failed result, or `InvalidOutput` |
/// | the arguments of all of a reply's calls | four times that | `LimitExceeded` |
///
/// What a provider wants sent back may nest 120 deep, and past that is a `Protocol` error.
///
/// The tests exceed each limit at its default in a process that may take 256 MiB (on Linux) and five
/// minutes. That is no ceiling: a reply just within the limits is held several times over while it is read.
///
/// ```
/// # use haversack_wire::Limits;
/// let mut limits = Limits::default();
/// limits.tool_calls *= 4; // Give them to `Model::limits`.
/// assert_eq!(limits.tool_calls, 2_048);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// Bytes in one reply. Default: 64 MiB.
    pub reply_bytes: usize,
    /// Bytes in one event of a stream. Default: 32 MiB.
    pub event_bytes: usize,
    /// Bytes in the arguments of one tool call. Default: 8 MiB.
    pub argument_bytes: usize,
    /// Bytes in one tool result. Default: 16 MiB.
    pub tool_result_bytes: usize,
    /// Bytes in one version of an artifact. Default: 64 MiB.
    pub artifact_bytes: usize,
    /// Levels of nesting in arguments and typed output. Default: 64; the JSON parser stops at 127.
    pub depth: usize,
    /// Tool calls in one reply. Default: 512.
    pub tool_calls: usize,
}

impl Limits {
    /// The room for one piece of JSON once it is parsed. The estimate of that is far too high for
    /// real replies, so a lowered limit does not tighten it.
    pub(crate) fn parsed_bytes(&self) -> usize {
        self.reply_bytes.max(Self::default().reply_bytes)
    }

    /// The same for arguments and typed output, which may rightly be all small values.
    pub(crate) fn parsed_answer_bytes(&self) -> usize {
        self.parsed_bytes().saturating_mul(4)
    }

    /// Whether a server's `json` has few enough values to be parsed: they are estimated to take no
    /// more than [`reply_bytes`](Self::reply_bytes), or than its default if that is more.
    pub fn has_room_for(&self, json: &str) -> bool {
        !outgrows(json, self.parsed_bytes())
    }

    /// Whether `json`, which holds arguments or typed output, has too many values to be parsed.
    pub fn has_too_many_values(&self, json: &str) -> bool {
        outgrows(json, self.parsed_answer_bytes())
    }

    /// The error for `what` having passed the limit in the field `field`, whose value is `limit`.
    #[cold]
    pub fn exceeded(what: &str, field: &str, limit: usize) -> Error {
        let message =
            format!("{what} is over the limit of {limit}; raise `Limits::{field}` to allow it");
        Error::new(ErrorKind::LimitExceeded, message)
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            reply_bytes: 64 * MIB,
            event_bytes: 32 * MIB,
            argument_bytes: 8 * MIB,
            tool_result_bytes: 16 * MIB,
            artifact_bytes: 64 * MIB,
            depth: 64,
            tool_calls: 512,
        }
    }
}
