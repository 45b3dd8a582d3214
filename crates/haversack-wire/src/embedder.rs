use crate::error::Result;
use crate::future::BoxFuture;
use crate::money::{Metered, Price};

/// Turns texts into vectors that lie close together when the texts mean the same.
///
/// ```
/// # use haversack_wire::{BoxFuture, Embedder, Result};
/// struct ByLength;
///
/// impl Embedder for ByLength {
///     fn id(&self) -> &str {
///         "by-length"
///     }
///
///     fn embed<'a>(&'a self, texts: &'a [&'a str]) -> BoxFuture<'a, Result<Vec<Vec<f32>>>> {
///         Box::pin(async move { Ok(texts.iter().map(|text| vec![text.len() as f32, 1.0]).collect()) })
///     }
/// }
///
/// # #[tokio::main] async fn main() -> Result<()> {
/// assert_eq!(ByLength.embed_query("tea").await?, [3.0, 1.0]);
/// # Ok(()) }
/// ```
pub trait Embedder: Send + Sync + 'static {
    /// Names the vector space: the model, and any setting that changes its vectors. It is stored
    /// with each vector, and vectors under different ids are never compared.
    fn id(&self) -> &str;

    /// One vector for each text, in order. Any number of texts may be given.
    fn embed<'a>(&'a self, texts: &'a [&'a str]) -> BoxFuture<'a, Result<Vec<Vec<f32>>>>;

    /// The vector to search by. Some models treat a query differently from a document.
    fn embed_query<'a>(&'a self, query: &'a str) -> BoxFuture<'a, Result<Vec<f32>>> {
        Box::pin(async move { Ok(self.embed(&[query]).await?.pop().unwrap_or_default()) })
    }

    /// This embedder of your own, with its calls traced, told to `on_charge` and drawn from budgets,
    /// as those of the built-in ones are already. It reports no tokens, so unless it is free its cost is
    /// unknown, and budgets count a token for each byte at `price`.
    fn metered(self, price: Price) -> impl Embedder
    where
        Self: Sized,
    {
        Metered { embedder: self, price }
    }
}

impl<E: Embedder + ?Sized> Embedder for std::sync::Arc<E> {
    fn id(&self) -> &str {
        (**self).id()
    }

    fn embed<'a>(&'a self, texts: &'a [&'a str]) -> BoxFuture<'a, Result<Vec<Vec<f32>>>> {
        (**self).embed(texts)
    }

    fn embed_query<'a>(&'a self, query: &'a str) -> BoxFuture<'a, Result<Vec<f32>>> {
        (**self).embed_query(query)
    }
}
