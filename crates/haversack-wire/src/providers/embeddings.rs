//! Requests for embeddings, in the forms of OpenAI, Gemini and Ollama.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::cloud_embeddings::Form;
use crate::codec::{
    Count, JsonWriter, List, Protocol, Route, Text, Vendor, classify, parse, parse_array,
};
use crate::error::{Error, ErrorKind, Result};
use crate::reply::Usage;

/// The texts of one request.
#[derive(Clone, Copy)]
pub(crate) struct Batch<'a> {
    pub(crate) vendor: &'static Vendor,
    pub(crate) protocol: Protocol,
    pub(crate) cloud: Option<Form>,
    pub(crate) model: &'a str,
    pub(crate) texts: &'a [&'a str],
    pub(crate) dimensions: Option<u32>,
    pub(crate) is_query: bool,
}

/// Whether `model` is told in the text what that is for, on any route. Gemini's from the second are.
pub(crate) fn takes_task_in_text(model: &str) -> bool {
    let generation = model.split_once("gemini-embedding-").map(|(_, rest)| rest.as_bytes());
    matches!(generation, Some([b'2'..=b'9', ..]))
}

impl Batch<'_> {
    pub(super) fn write_text(&self, text: &str, body: &mut JsonWriter<'_>) {
        let task = match self.is_query {
            _ if !takes_task_in_text(self.model) => "",
            true => "task: search result | query: ",
            false => "title: none | text: ",
        };
        body.begin_string().push_str(task).push_str(text).end_string();
    }
}

pub(crate) fn encode(batch: &Batch<'_>, body: &mut JsonWriter<'_>) -> Route {
    if let Some(form) = batch.cloud {
        return form.encode(batch, body);
    }
    if batch.protocol != Protocol::Gemini {
        body.key("model").string(batch.model).key("input").begin_array();
        batch.texts.iter().for_each(|text| batch.write_text(text, body));
        body.end_array();
        body.optional(batch.vendor.dimensions_field, &batch.dimensions);
        if batch.protocol == Protocol::Ollama {
            // Otherwise it gives the vector of as much of a text as fits.
            body.key("truncate").raw("false");
            return Route::new("embed");
        }
        // As digits, a full batch of these vendors' would pass the limit on a reply.
        body.optional("encoding_format", &(batch.vendor.embedding_batch > 256).then_some("base64"));
        return Route::new("embeddings");
    }
    let model = format!("models/{}", batch.model.trim_start_matches("models/"));
    let task = if batch.is_query { "RETRIEVAL_QUERY" } else { "RETRIEVAL_DOCUMENT" };
    let task = Some(task).filter(|_| !takes_task_in_text(batch.model));
    body.key("requests").begin_array();
    for text in batch.texts {
        body.begin_object().key("model").string(&model).key("content").begin_object();
        batch.write_text(text, body.key("parts").begin_array().begin_object().key("text"));
        body.end_object().end_array().end_object().optional("taskType", &task);
        body.optional("outputDimensionality", &batch.dimensions).end_object();
    }
    body.end_array();
    Route::new(format!("{model}:batchEmbedContents"))
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Answer<'a> {
    #[serde(alias = "embeddings")]
    data: List<Item<'a>>,
    #[serde(alias = "usageMetadata")]
    usage: Option<Counts>,
    error: Option<&'a RawValue>,
}

/// Vectors alone and in order, as Ollama gives them.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct BareAnswer<'a> {
    embeddings: List<&'a RawValue>,
    prompt_eval_count: Count,
    error: Option<&'a RawValue>,
}

impl<'a> From<BareAnswer<'a>> for Answer<'a> {
    fn from(answer: BareAnswer<'a>) -> Self {
        let item = |&embedding| Item { index: Count(None), embedding };
        Self {
            data: List(answer.embeddings.iter().map(item).collect()),
            usage: Some(Counts { prompt_tokens: answer.prompt_eval_count, ..Counts::default() }),
            error: answer.error,
        }
    }
}

#[derive(Deserialize)]
struct Item<'a> {
    #[serde(default)]
    index: Count,
    #[serde(borrow, alias = "values")]
    embedding: &'a RawValue,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Counts {
    #[serde(alias = "promptTokenCount")]
    prompt_tokens: Count,
    total_tokens: Count,
}

pub(crate) fn decode(batch: &Batch<'_>, body: &str) -> Result<(Vec<Vec<f32>>, Usage)> {
    let Answer { data: List(mut items), usage, error } = match (batch.cloud, batch.protocol) {
        (Some(form), _) => {
            let (vectors, tokens) = form.decode(body)?;
            let prompt_eval_count = Count(Some(tokens));
            BareAnswer { embeddings: List(vectors), prompt_eval_count, error: None }.into()
        }
        (_, Protocol::Ollama) => parse::<BareAnswer<'_>>(body)?.into(),
        _ => parse(body)?,
    };
    if error.is_some() {
        return Err(classify(None, body));
    }
    if items.len() != batch.texts.len() {
        return Err(wrong(format!("{} vectors for {} texts", items.len(), batch.texts.len())));
    }
    // Servers that leave out a zero give the first vector no index.
    items.sort_by_key(|item| item.index.or_zero());
    let vectors =
        items.iter().map(|item| vector(item.embedding.get())).collect::<Result<Vec<_>>>()?;
    let expected = batch.dimensions.map_or(vectors[0].len().max(1), |asked| asked as usize);
    if let Some(odd) = vectors.iter().find(|vector| vector.len() != expected) {
        return Err(wrong(format!("a vector of {} dimensions, not {expected}", odd.len())));
    }
    let tokens = usage.and_then(|usage| usage.prompt_tokens.0.or(usage.total_tokens.0));
    Ok((vectors, Usage::new(tokens.unwrap_or(0), 0)))
}

fn vector(json: &str) -> Result<Vec<f32>> {
    let vector: Vec<f32> = if json.starts_with('"') {
        let bytes =
            STANDARD.decode(&*parse::<Text<'_>>(json)?).ok().filter(|bytes| bytes.len() % 4 == 0);
        let bytes = bytes.ok_or_else(|| wrong("a vector that is not base64 floats".to_owned()))?;
        bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect()
    } else {
        parse_array(json)?
    };
    if !vector.iter().all(|number| number.is_finite()) {
        return Err(wrong("a vector with a value that is not finite".to_owned()));
    }
    Ok(vector)
}

fn wrong(what: String) -> Error {
    Error::new(
        ErrorKind::Protocol,
        format!("the server sent {what}; check the model and its settings"),
    )
}
