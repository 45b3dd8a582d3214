//! Requests for embeddings on Bedrock and Vertex, where each maker has a form of its own.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::embeddings::{Batch, takes_task_in_text};
use crate::codec::{
    Cloud, Count, JsonWriter, List, Protocol, Route, Vendor, detail, parse, path_segment,
};
use crate::error::{Error, ErrorKind, Result};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Form {
    Titan,
    Cohere,
    Nova,
    VertexGemini,
    VertexText,
}

impl Form {
    /// `None` off these two clouds.
    pub(crate) fn of(vendor: &Vendor, protocol: Protocol, model: &str) -> Result<Option<Self>> {
        Ok(Some(match protocol {
            Protocol::Bedrock if model.contains("titan-embed") => Self::Titan,
            Protocol::Bedrock if model.contains("cohere.embed") => Self::Cohere,
            Protocol::Bedrock if model.contains("amazon.nova") => Self::Nova,
            Protocol::Bedrock => {
                let message = format!(
                    "`{model}` is no embedding model of Titan, Nova or Cohere; name the model before \
                     an ARN, as in `amazon.titan-embed-text-v2:0@arn:…`"
                );
                return Err(Error::new(ErrorKind::Unsupported, message));
            }
            _ if vendor.cloud != Some(Cloud::Google) => return Ok(None),
            _ if model.contains("gemini") => Self::VertexGemini,
            _ => Self::VertexText,
        }))
    }

    /// The most texts in one request.
    pub(crate) fn batch(self) -> usize {
        match self {
            Self::Titan | Self::Nova | Self::VertexGemini => 1,
            Self::Cohere => 96,
            Self::VertexText => 250,
        }
    }

    /// Each is told to refuse a text that is too long, which it would otherwise cut.
    pub(super) fn encode(self, batch: &Batch<'_>, body: &mut JsonWriter<'_>) -> Route {
        let first = batch.texts.first().copied().unwrap_or_default();
        let pick = |query, document| if batch.is_query { query } else { document };
        let task = Some(pick("RETRIEVAL_QUERY", "RETRIEVAL_DOCUMENT"));
        let task = task.filter(|_| !takes_task_in_text(batch.model));
        let on_vertex = |verb| Route::new(format!("models/{}:{verb}", path_segment(batch.model)));
        match self {
            Self::Titan => {
                body.key("inputText").string(first).optional("dimensions", &batch.dimensions);
            }
            Self::Cohere => {
                body.key("texts").value(batch.texts).raw(r#""truncate":"NONE""#);
                body.key("input_type").string(pick("search_query", "search_document"));
                body.optional("output_dimension", &batch.dimensions);
            }
            Self::Nova => {
                body.raw(r#""taskType":"SINGLE_EMBEDDING""#);
                body.key("singleEmbeddingParams").begin_object();
                body.key("embeddingPurpose").string(pick("GENERIC_RETRIEVAL", "GENERIC_INDEX"));
                body.optional("embeddingDimension", &batch.dimensions);
                body.key("text").begin_object().raw(r#""truncationMode":"NONE""#);
                body.key("value").string(first).end_object().end_object();
            }
            Self::VertexGemini => {
                body.key("content").begin_object().key("parts").begin_array();
                batch.write_text(first, body.begin_object().key("text"));
                body.end_object().end_array().end_object();
                body.key("embedContentConfig").begin_object().optional("taskType", &task);
                google_options(batch, body);
                return on_vertex("embedContent");
            }
            Self::VertexText => {
                body.key("instances").begin_array();
                for text in batch.texts {
                    body.begin_object().key("content").string(text);
                    body.optional("task_type", &task).end_object();
                }
                google_options(batch, body.end_array().key("parameters").begin_object());
                return on_vertex("predict");
            }
        }
        Route::on_bedrock(batch.model, "invoke")
    }

    /// The JSON of each vector, and the tokens that were read.
    pub(super) fn decode(self, body: &str) -> Result<(Vec<&RawValue>, u64)> {
        let answer: Node<'_> = parse(body)?;
        let mut tokens = answer.tokens();
        let vectors = match self {
            Self::Titan => Vec::from_iter(answer.embedding),
            Self::Cohere => {
                let is_by_type = answer.embeddings.is_some_and(|json| json.get().starts_with('{'));
                let by_type = || detail::<Node<'_>>(answer.embeddings).float;
                detail(if is_by_type { by_type() } else { answer.embeddings })
            }
            Self::Nova => {
                let items: Vec<Node<'_>> = detail(answer.embeddings);
                items.iter().filter_map(|item| item.embedding).collect()
            }
            Self::VertexGemini => Vec::from_iter(detail::<Node<'_>>(answer.embedding).values),
            Self::VertexText => {
                let items = answer.predictions.iter().map(|it| detail::<Node<'_>>(it.embeddings));
                let items = items.inspect(|item| tokens = tokens.saturating_add(item.tokens()));
                items.filter_map(|item| item.values).collect()
            }
        };
        Ok((vectors, tokens))
    }
}

/// Ends the open object.
fn google_options(batch: &Batch<'_>, body: &mut JsonWriter<'_>) {
    body.optional("outputDimensionality", &batch.dimensions);
    body.raw(r#""autoTruncate":false"#).end_object();
}

/// Any object of an answer, in any of the forms.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Node<'a> {
    embedding: Option<&'a RawValue>,
    embeddings: Option<&'a RawValue>,
    float: Option<&'a RawValue>,
    values: Option<&'a RawValue>,
    predictions: List<Node<'a>>,
    #[serde(alias = "inputTextTokenCount", alias = "promptTokenCount")]
    token_count: Count,
    #[serde(alias = "usageMetadata")]
    statistics: Option<Box<Node<'a>>>,
}

impl Node<'_> {
    fn tokens(&self) -> u64 {
        self.statistics.as_deref().unwrap_or(self).token_count.or_zero()
    }
}
