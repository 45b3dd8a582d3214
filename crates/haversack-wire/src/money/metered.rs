//! A program's own embedder, charged and traced as the built-in ones are.

use super::{Bill, Price, Tariff};
use crate::embedder::Embedder;
use crate::embedding_model::Embeddings;
use crate::error::Result;
use crate::future::BoxFuture;
use crate::reply::Usage;
use crate::telemetry::traced_embedding;

pub(crate) struct Metered<E> {
    pub(crate) embedder: E,
    pub(crate) price: Price,
}

impl<E: Embedder> Metered<E> {
    async fn pay_for(
        &self,
        texts: &[&str],
        work: impl Future<Output = Result<Vec<Vec<f32>>>>,
    ) -> Result<Vec<Vec<f32>>> {
        let id = self.embedder.id();
        let (provider, name) = id.split_once('/').unwrap_or(("custom", id));
        let paid = async {
            let tariff = Tariff::new(provider, name, None, Some(&self.price));
            let bill = Bill::open(tariff, texts).await?;
            let outcome = work.await;
            let cost = bill.close(outcome.as_ref().map(|_| Usage::default())).await;
            Ok(Embeddings { vectors: outcome?, cost, ..Embeddings::default() })
        };
        Ok(traced_embedding(provider, name, || None, paid).await?.vectors)
    }
}

impl<E: Embedder> Embedder for Metered<E> {
    fn id(&self) -> &str {
        self.embedder.id()
    }

    fn embed<'a>(&'a self, texts: &'a [&'a str]) -> BoxFuture<'a, Result<Vec<Vec<f32>>>> {
        Box::pin(self.pay_for(texts, async move { self.embedder.embed(texts).await }))
    }

    fn embed_query<'a>(&'a self, query: &'a str) -> BoxFuture<'a, Result<Vec<f32>>> {
        Box::pin(async move {
            let work = async { Ok(vec![self.embedder.embed_query(query).await?]) };
            Ok(self.pay_for(&[query], work).await?.pop().unwrap_or_default())
        })
    }
}
