//! The providers' subsets of JSON Schema.

use serde_json::Value;

/// Whose schemas a codec sends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Dialect {
    /// OpenAI and Azure: strict wherever the type allows.
    OpenAi,
    /// Tools are strict only on demand; an output schema always is.
    Anthropic,
    /// For `parametersJsonSchema` and `responseJsonSchema`. Never marked strict.
    Gemini,
    /// llama.cpp, Ollama and the like: plain, or OpenAI's strict form on demand.
    Compatible,
    /// Claude, Gemini or GPT behind a compatible gateway, which passes their refusals on.
    Routed,
}

impl Dialect {
    pub(super) fn plain(self) -> Form {
        match self {
            Self::OpenAi | Self::Anthropic => Form::Plain,
            Self::Gemini => Form::Gemini,
            Self::Compatible => Form::Grammar,
            Self::Routed => Form::Routed,
        }
    }

    /// Whether the names of a tool's fields must fit `[a-zA-Z0-9_.-]{1,64}`.
    pub(super) fn restricts_names(self) -> bool {
        matches!(self, Self::Anthropic | Self::Routed)
    }

    pub(super) fn strict(self) -> Form {
        match self {
            Self::OpenAi | Self::Compatible | Self::Routed => Form::OpenAiStrict,
            Self::Anthropic => Form::AnthropicStrict,
            Self::Gemini => Form::Gemini,
        }
    }
}

/// One way to write a schema.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Form {
    OpenAiStrict,
    AnthropicStrict,
    /// For a model that only reads it.
    Plain,
    Gemini,
    /// Plain, without what one of the makers refuses.
    Routed,
    /// For a server that may compile it to a grammar.
    Grammar,
}

/// A grammar spells out every repetition, and llama.cpp refuses long ones.
const MAX_REPETITIONS: f64 = 1_000.0;
const STRICT_FORMATS: [&str; 9] =
    ["date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"];

impl Form {
    pub(super) const COUNT: usize = Self::Grammar as usize + 1;

    pub(super) fn is_strict(self) -> bool {
        matches!(self, Self::OpenAiStrict | Self::AnthropicStrict)
    }

    /// Whether the form takes a keyword that holds no schema. The rest go into the description.
    pub(super) fn takes(self, keyword: &str, value: &Value) -> bool {
        use Form::{AnthropicStrict, Gemini, Grammar, OpenAiStrict, Plain, Routed};
        let text = value.as_str().unwrap_or_default();
        let at_most = |most: f64| value.as_f64().is_some_and(|count| count <= most);
        let all = |test: fn(&Value) -> bool| value.as_array().is_some_and(|v| v.iter().all(test));
        match (keyword, self) {
            ("type" | "description" | "required", _) => true,
            ("enum", Gemini) => all(|v| is_scalar(v) && !v.is_boolean() && v != ""),
            ("enum", Routed) => all(|v| v.is_null() || v.is_string() && v != ""),
            (_, Routed) => Plain.takes(keyword, value),
            ("enum", AnthropicStrict) => all(is_scalar),
            ("enum", _) => true,
            ("minimum" | "maximum", form) => form != AnthropicStrict,
            (
                "exclusiveMinimum" | "exclusiveMaximum" | "multipleOf",
                OpenAiStrict | Plain | Grammar,
            ) => true,
            ("minItems", AnthropicStrict) => at_most(1.0),
            ("minItems" | "maxItems" | "minLength" | "maxLength", Grammar) => {
                at_most(MAX_REPETITIONS)
            }
            ("minItems" | "maxItems", OpenAiStrict | Gemini | Plain) => true,
            ("minLength" | "maxLength" | "minProperties" | "maxProperties", Plain) => true,
            ("uniqueItems" | "format", Plain | Grammar) | ("pattern", Plain) => true,
            ("format", OpenAiStrict) => STRICT_FORMATS.contains(&text),
            ("format", AnthropicStrict) => STRICT_FORMATS.contains(&text) || text == "uri",
            ("pattern", OpenAiStrict | AnthropicStrict) => is_regular(text),
            // llama.cpp fails on a pattern that is not anchored, and on classes such as `\d`.
            ("pattern", Grammar) => {
                text.starts_with('^')
                    && text.ends_with('$')
                    && !text.contains('\\')
                    && !text.contains("(?")
            }
            ("default", AnthropicStrict | Plain | Grammar) => true,
            _ => false,
        }
    }
}

fn is_scalar(value: &Value) -> bool {
    !value.is_array() && !value.is_object()
}

/// Whether a pattern has no lookaround, backreference, word boundary or Unicode class.
fn is_regular(pattern: &str) -> bool {
    let mut escapes = pattern.split('\\').skip(1);
    !["(?=", "(?!", "(?<"].iter().any(|group| pattern.contains(group))
        && !escapes
            .any(|rest| rest.starts_with(|c| matches!(c, 'b' | 'B' | 'k' | 'p' | 'P' | '1'..='9')))
}
