//! Embeddings from a vendor's API.

use std::fmt;

use futures_util::future::join_all;

use crate::codec::{JsonWriter, Protocol};
use crate::connection::Connection;
use crate::embedder::Embedder;
use crate::error::{Error, ErrorKind, Result};
use crate::future::BoxFuture;
use crate::http::{Endpoint, Exchange, HttpProvider, Pace, whole_body};
use crate::limits::Limits;
use crate::money::{Bill, Cost, Price, Tariff};
use crate::providers::cloud_embeddings::Form;
use crate::providers::embeddings::{self, Batch};
use crate::providers::vendors::VENDORS;
use crate::reply::Usage;
use crate::retry::Retry;
use crate::telemetry::traced_embedding;

/// The requests under way for a model that takes one text in each.
const SIDE_BY_SIDE: usize = 8;

/// An [`Embedder`] on an OpenAI-compatible server, Gemini, Vertex, Bedrock or Ollama.
///
/// It takes any number of texts, and sends them in batches that the vendor accepts. A batch that is
/// refused as too long is halved; a single text that is, gives [`ErrorKind::ContextLength`].
///
/// A batch has at most 300 KB of text; on Mistral 32 KiB, and on Vertex 40 KB.
///
/// | texts in a batch | on |
/// |---|---|
/// | 2,048 | OpenAI, Azure |
/// | 256 | Mistral, vLLM |
/// | 128 | Together, Fireworks |
/// | 100 | Google |
/// | 96 | OpenRouter |
/// | 64 | Ollama, llama.cpp, a server of your own |
/// | as the model allows | Bedrock, Vertex |
///
/// ```no_run
/// # use haversack_wire::{Embedder, EmbeddingModel};
/// # async fn example() -> haversack_wire::Result<()> {
/// let model = EmbeddingModel::new("openai/text-embedding-3-small").dimensions(256);
/// let vectors = model.embed(&["tea", "jam"]).await?;
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct EmbeddingModel {
    provider: Result<HttpProvider>,
    connection: Connection,
    name: String,
    /// The model's id, a mark if texts carry their task, and then any dimensions.
    id: String,
    dimensions: Option<u32>,
    retry: Retry,
    limits: Limits,
    price: Option<Price>,
}

/// Vectors, and what they cost.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Embeddings {
    /// One for each text, in order.
    pub vectors: Vec<Vec<f32>>,
    /// The tokens read, where the vendor reports them.
    pub usage: Usage,
    /// What they cost.
    pub cost: Cost,
}

impl EmbeddingModel {
    /// A built-in vendor's model, such as `google/gemini-embedding-001`. A wrong id is reported
    /// when the model is used.
    pub fn new(id: impl Into<String>) -> Self {
        let id = id.into();
        let (prefix, name) = id.split_once('/').unwrap_or_default();
        let vendors = || VENDORS.iter().filter(|vendor| vendor.embedding_batch > 0);
        let vendor = vendors().find(|vendor| vendor.name == prefix && !name.is_empty());
        let provider = vendor.map(HttpProvider::of).ok_or_else(|| {
            let known = vendors().map(|vendor| vendor.name).collect::<Vec<_>>().join(", ");
            let message = format!(
                "`{id}` names no embedding model: write `vendor/model`, with one of {known}, or \
                 use `EmbeddingModel::from_provider`"
            );
            Error::new(ErrorKind::Config, message)
        });
        Self::of(provider, name.to_owned(), id)
    }

    /// The model `name` on a server of your own.
    pub fn from_provider(provider: HttpProvider, name: impl Into<String>) -> Self {
        let name = name.into();
        let id = format!("{}/{name}", provider.endpoint().provider);
        Self::of(Ok(provider), name, id)
    }

    fn of(provider: Result<HttpProvider>, name: String, id: String) -> Self {
        let id = if embeddings::takes_task_in_text(&name) { id + "+task" } else { id };
        Self {
            provider,
            connection: Connection::new(),
            name,
            id,
            dimensions: None,
            retry: Retry::new(),
            limits: Limits::default(),
            price: None,
        }
    }

    /// Asks for shorter vectors, of a model that can make them.
    #[must_use]
    pub fn dimensions(mut self, dimensions: u32) -> Self {
        if let Some(old) = self.dimensions.replace(dimensions) {
            self.id.truncate(self.id.len() - format!("@{old}").len());
        }
        self.id = format!("{}@{dimensions}", self.id);
        self
    }

    /// Sets the key, the address, or the timeouts.
    #[must_use]
    pub fn connection(self, connection: Connection) -> Self {
        Self { connection: self.connection.overruled_by(&connection), ..self }
    }

    /// Sets when a failed batch is tried again.
    #[must_use]
    pub fn retry(self, retry: Retry) -> Self {
        Self { retry, ..self }
    }

    /// Sets the bound on the reply to one batch.
    #[must_use]
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// Sets what the model charges, in place of the listed price.
    #[must_use]
    pub fn price(self, price: Price) -> Self {
        Self { price: Some(price), ..self }
    }

    /// As [`Embedder::embed`], with the usage and the cost.
    ///
    /// # Errors
    /// If a text is empty, or a batch fails after its retries.
    pub async fn embed_with_usage(&self, texts: &[&str]) -> Result<Embeddings> {
        self.run(texts, false).await
    }

    async fn run(&self, texts: &[&str], is_query: bool) -> Result<Embeddings> {
        let provider = self.provider.as_ref().map_err(Error::clone)?;
        let connection = provider.connection_of(&self.name, &self.connection);
        let endpoint = provider.endpoint_for(provider.endpoint().protocol, connection.settings());
        if endpoint.protocol == Protocol::Anthropic || endpoint.vendor.embedding_batch == 0 {
            let message =
                format!("`{}` makes no embeddings; use another vendor", endpoint.provider);
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        if let Some(index) = texts.iter().position(|text| text.is_empty()) {
            let message = format!("text {index} is empty, and so has no embedding; leave it out");
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        let server = || provider.server_for(&connection);
        let batches = self.in_batches(endpoint, texts, is_query);
        traced_embedding(endpoint.provider, &self.name, server, batches).await
    }

    async fn in_batches(
        &self,
        endpoint: Endpoint<'_>,
        mut texts: &[&str],
        is_query: bool,
    ) -> Result<Embeddings> {
        let cloud = Form::of(endpoint.vendor, endpoint.protocol, &self.name)?;
        let most = cloud.map_or(endpoint.vendor.embedding_batch, Form::batch);
        let deployment = endpoint.vendor.model_and_deployment(&self.name).1;
        let form = Batch {
            vendor: endpoint.vendor,
            protocol: endpoint.protocol,
            cloud,
            model: deployment.filter(|_| endpoint.vendor.has_deployments()).unwrap_or(&self.name),
            texts,
            dimensions: self.dimensions,
            is_query,
        };
        if most == 1 {
            return self.one_by_one(endpoint, form).await;
        }
        let mut all = Embeddings::default();
        let mut most_bytes = endpoint.vendor.embedding_bytes;
        while !texts.is_empty() {
            let len = batch_len(texts, most, most_bytes);
            let (now, later) = texts.split_at(len);
            let (vectors, usage) =
                match self.send(endpoint, Batch { texts: now, ..form }, &mut all.cost).await {
                    Err(error) if error.kind() == ErrorKind::ContextLength && len > 1 => {
                        most_bytes = now.iter().map(|text| text.len()).sum::<usize>() / 2;
                        continue;
                    }
                    answer => answer?,
                };
            all.vectors.extend(vectors);
            all.usage += usage;
            texts = later;
        }
        Ok(all)
    }

    async fn one_by_one(&self, endpoint: Endpoint<'_>, whole: Batch<'_>) -> Result<Embeddings> {
        let mut all = Embeddings::default();
        for group in whole.texts.chunks(SIDE_BY_SIDE) {
            let mut costs = vec![Cost::default(); group.len()];
            let mut requests = Vec::new();
            for (texts, cost) in group.chunks(1).zip(&mut costs) {
                requests.push(self.send(endpoint, Batch { texts, ..whole }, cost));
            }
            // None is dropped when another fails, so that all are booked.
            for (answer, cost) in join_all(requests).await.into_iter().zip(&costs) {
                let (vectors, usage) = answer?;
                all.cost += cost;
                all.vectors.extend(vectors);
                all.usage += usage;
            }
        }
        Ok(all)
    }

    async fn send(
        &self,
        endpoint: Endpoint<'_>,
        batch: Batch<'_>,
        cost: &mut Cost,
    ) -> Result<(Vec<Vec<f32>>, Usage)> {
        let mut retries = 0;
        loop {
            let tariff = Tariff::new(endpoint.provider, &self.name, None, self.price.as_ref());
            let bill = Bill::open(tariff, batch.texts).await?;
            let outcome = self.attempt(endpoint, &batch).await;
            *cost += &bill.close(outcome.as_ref().map(|(_, usage)| *usage)).await;
            match outcome {
                Err(error) => self.retry.pause(retries, error).await?,
                answer => return answer,
            }
            retries += 1;
        }
    }

    async fn attempt(
        &self,
        endpoint: Endpoint<'_>,
        batch: &Batch<'_>,
    ) -> Result<(Vec<Vec<f32>>, Usage)> {
        let encode = || {
            let size = batch.texts.iter().map(|text| text.len() + 8).sum();
            let mut body = JsonWriter::new(size, Some(&endpoint.settings.extra_body));
            let route = embeddings::encode(batch, &mut body);
            Ok((route, body.finish()?))
        };
        let mut exchange = Exchange::open(endpoint, Pace::Plain, encode).await?;
        let outcome =
            whole_body(&mut exchange, &self.limits, |body| embeddings::decode(batch, body)).await;
        let (vectors, mut usage) = outcome.map_err(|error| exchange.blame(error))?;
        if let Some(Ok(tokens)) =
            exchange.header("x-amzn-bedrock-input-token-count").map(str::parse)
        {
            usage.input_tokens = tokens;
        }
        Ok((vectors, usage))
    }
}

fn batch_len(texts: &[&str], most: usize, most_bytes: usize) -> usize {
    let mut bytes = 0;
    let fitting = texts.iter().take(most).take_while(|text| {
        bytes += text.len();
        bytes <= most_bytes
    });
    fitting.count().max(1)
}

impl Embedder for EmbeddingModel {
    fn id(&self) -> &str {
        &self.id
    }

    fn embed<'a>(&'a self, texts: &'a [&'a str]) -> BoxFuture<'a, Result<Vec<Vec<f32>>>> {
        Box::pin(async move { Ok(self.run(texts, false).await?.vectors) })
    }

    fn embed_query<'a>(&'a self, query: &'a str) -> BoxFuture<'a, Result<Vec<f32>>> {
        Box::pin(
            async move { Ok(self.run(&[query], true).await?.vectors.pop().unwrap_or_default()) },
        )
    }
}

impl fmt::Debug for EmbeddingModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EmbeddingModel").field("id", &self.id).finish_non_exhaustive()
    }
}
