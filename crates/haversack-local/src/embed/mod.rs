//! Sentence embeddings, computed in process.

mod bert;
mod encoder;

use self::encoder::Encoder;
use crate::hub::Hub;
use crate::hub::pins::pinned_commit;
use crate::worker::{Workers, loaded};
use haversack_wire::{BoxFuture, Embedder, Error, ErrorKind, Price, Result};
use std::fmt;
use std::sync::Arc;

/// A text holds up the model's other callers, for some seconds at this length.
const MAX_TEXT_KIB: usize = 64;

/// An [`Embedder`] that runs a BERT model in the sentence-transformers layout in this process.
///
/// Vectors have length 1. A text longer than the model reads at once, which is 256 tokens for the
/// default one, gets the mean over its parts. One over 64 KiB is a `ContextLength` error. The model is
/// downloaded and loaded on first use, and clones share it.
///
/// ```no_run
/// use haversack_local::LocalEmbedder;
/// use haversack_wire::Embedder;
///
/// # async fn example() -> haversack_wire::Result<()> {
/// let vectors = LocalEmbedder::default().embed(&["A cat sleeps.", "Rates rose."]).await?;
/// assert_eq!(vectors[0].len(), 384);
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct LocalEmbedder {
    model: String,
    metered: Arc<dyn Embedder>,
}

struct Unmetered {
    id: String,
    model: String,
    hub: Hub,
    workers: Arc<Workers<Encoder>>,
}

impl LocalEmbedder {
    /// The model `OWNER/REPO` or `OWNER/REPO@REVISION` of the hub, or the one in a folder.
    ///
    /// The name is the [`id`](Embedder::id) that is stored with each vector, and the default model's
    /// gets its pinned commit. Name a commit too: if a branch or a folder comes to hold other weights,
    /// old vectors would be compared with new ones.
    pub fn new(model: impl Into<String>) -> Self {
        Self::from_hub(model, Hub::from_env())
    }

    /// As [`LocalEmbedder::new`], with the model coming from `hub`.
    pub fn from_hub(model: impl Into<String>, hub: Hub) -> Self {
        let model = model.into();
        let id = match pinned_commit(&model) {
            Some(commit) => format!("local/{model}@{commit}"),
            None => format!("local/{model}"),
        };
        let workers = Arc::new(Workers::new());
        let embedder = Unmetered { id, model: model.clone(), hub, workers };
        Self { model, metered: Arc::new(embedder.metered(Price::free())) }
    }
}

impl Default for LocalEmbedder {
    /// Embeds with [`DEFAULT_EMBEDDER`](crate::DEFAULT_EMBEDDER).
    fn default() -> Self {
        Self::new(crate::DEFAULT_EMBEDDER)
    }
}

impl Embedder for LocalEmbedder {
    fn id(&self) -> &str {
        self.metered.id()
    }

    fn embed<'a>(&'a self, texts: &'a [&'a str]) -> BoxFuture<'a, Result<Vec<Vec<f32>>>> {
        self.metered.embed(texts)
    }
}

impl Embedder for Unmetered {
    fn id(&self) -> &str {
        &self.id
    }

    fn embed<'a>(&'a self, texts: &'a [&'a str]) -> BoxFuture<'a, Result<Vec<Vec<f32>>>> {
        Box::pin(async move {
            if texts.iter().any(|text| text.len() > MAX_TEXT_KIB * 1024) {
                let message = format!("a text to embed is over {MAX_TEXT_KIB} KiB; split it");
                return Err(Error::new(ErrorKind::ContextLength, message).with_provider("local"));
            }
            let mut vectors = Vec::new();
            // A job for each text, so a dropped call stops, and a long one lets queries in between.
            for text in texts {
                let model = self.model.clone();
                let hub = self.hub.clone();
                let text = (*text).to_owned();
                let vector = self.workers.run(&self.model, move |slot, wanted| {
                    loaded(slot, || Encoder::load(&model, &hub, wanted))?.embed(&text)
                });
                vectors.push(vector.await.map_err(|error| error.with_provider("local"))?);
            }
            Ok(vectors)
        })
    }
}

impl fmt::Debug for LocalEmbedder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LocalEmbedder").field("model", &self.model).finish_non_exhaustive()
    }
}
