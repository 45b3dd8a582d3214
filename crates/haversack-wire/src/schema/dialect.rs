//! What the codecs ask of a schema.

/// A provider's subset of JSON Schema.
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
}

/// A schema as one provider takes it. Its root is an object.
#[derive(Clone, Debug)]
pub(crate) struct Rendered {
    json: String,
    strict: bool,
}

impl Rendered {
    pub(super) fn new(json: String, strict: bool) -> Self {
        Self { json, strict }
    }

    /// JSON text, ready to be put in a request.
    pub(crate) fn json(&self) -> &str {
        &self.json
    }

    /// Whether to send it with `strict: true`.
    pub(crate) fn is_strict(&self) -> bool {
        self.strict
    }
}
