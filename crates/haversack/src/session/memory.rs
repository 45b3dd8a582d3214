//! `ctx.memory()`: what is remembered about the user, across sessions.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use haversack_wire::runtime::paid_by;
use haversack_wire::{Error, ErrorKind, History, Result, Role};

use super::recall::{Recalled, embed, embed_query};
use super::{fenced_store, writing_store};
use crate::context::{Context, Env, Scope};
use crate::money::Till;
use crate::store::{Memory, MemoryQuery, Sessions, Store};

/// How many texts are embedded and stored together, and so the most work that a failure loses.
const BATCH: usize = 128;

impl<D: ?Sized> Context<D> {
    /// The user's long-term memory.
    pub fn memory(&self) -> Memories<'_> {
        let (sessions, id) = self.env.session();
        let scope = self.scope.as_ref();
        Memories { env: &self.env, scope, sessions, app: id.app(), user: id.user() }
    }
}

/// The texts that are remembered about one user of one app. One text is remembered once.
///
/// They are searched by keyword, and with [`Sessions::with_embedder`] by meaning too. Writes are
/// stored at once, and every method fails if the store or the embedder does.
///
/// ```
/// use haversack::{Context, Sessions};
///
/// # #[tokio::main] async fn main() -> haversack::Result<()> {
/// let ctx = Context::new(()).with_session(&Sessions::in_memory(), "shop", "u1", "chat-1");
/// ctx.memory().add("Drinks green tea, never coffee.").await?;
/// let found = ctx.memory().search("what do they drink?", 5).await?;
/// assert_eq!(found[0].text, "Drinks green tea, never coffee.");
/// # Ok(()) }
/// ```
#[derive(Clone, Copy)]
pub struct Memories<'a> {
    env: &'a Arc<Env>,
    scope: Option<&'a Arc<Scope>>,
    sessions: &'a Sessions,
    app: &'a str,
    user: &'a str,
}

impl Memories<'_> {
    /// Remembers `text`, and gives its id.
    ///
    /// # Errors
    /// If the text is blank.
    pub async fn add(self, text: impl Into<String>) -> Result<String> {
        let memory = Memory::new(text);
        if memory.text.trim().is_empty() {
            return Err(Error::new(ErrorKind::InvalidInput, "a memory needs some text"));
        }
        let id = memory.id.clone();
        let store = fenced_store(self.env, self.scope.map(Arc::as_ref)).await?;
        self.store(&*store, vec![memory]).await.map(|_| id)
    }

    /// Remembers each text that is not blank, and gives how many were new. Only those are embedded.
    pub async fn add_all(self, texts: impl IntoIterator<Item = impl Into<String>>) -> Result<u64> {
        let memories = texts.into_iter().map(Memory::new).collect();
        self.store_new(&*fenced_store(self.env, self.scope.map(Arc::as_ref)).await?, memories).await
    }

    /// Remembers what the user and the model said in `history`, a message each, as `user: …` and
    /// `assistant: …`. Gives how many were new.
    ///
    /// Tool calls and results are left out, and so are the library's own prompts after a handoff or an
    /// invalid answer.
    pub async fn add_history(self, history: &History) -> Result<u64> {
        self.store_new(
            &*fenced_store(self.env, self.scope.map(Arc::as_ref)).await?,
            said_in(history),
        )
        .await
    }

    /// [`add_history`](Self::add_history) with the conversation that this context is in, or else with
    /// its stored session. Doing it again adds what has been said since, and also what was forgotten.
    ///
    /// # Errors
    /// If the context is in no conversation and has no stored session.
    pub async fn add_session(self) -> Result<u64> {
        // Before the history is read, or an erasure in between would bring it back.
        let store = fenced_store(self.env, self.scope.map(Arc::as_ref)).await?;
        let history = match (self.scope, self.env.stored_session()) {
            (Some(scope), session) => {
                let (state, is_stored) =
                    scope.view(|run| (run.state.clone(), run.pending_state.is_some()));
                let mut history = match session.filter(|_| is_stored && state.is_compacted()) {
                    Some((sessions, id)) => sessions.history(id).await?,
                    None => History::new(),
                };
                history.extend(state.whole(state.history()).iter().cloned());
                history
            }
            (None, Some((sessions, id))) => sessions.history(id).await?,
            (None, None) => {
                let message = "this context keeps no history; pass `response.messages()` to \
                               `add_history`, or use `Context::with_session`";
                return Err(Error::new(ErrorKind::InvalidInput, message));
            }
        };
        self.store_new(&*store, said_in(&history)).await
    }

    /// The memories that best match `query`, at most `limit`. No word in it is an operator.
    ///
    /// The keyword ranking is BM25. It ignores case and common accents, strips English endings, and
    /// matches Chinese, Japanese, Korean and Thai by characters and pairs of them.
    ///
    /// With an embedder, it is merged with an exact ranking of the user's vectors by cosine similarity,
    /// in which anything above zero counts. Memories that hold every word of the query, apart from words
    /// such as "the", come first, so an order number finds its own order and not a similar one.
    /// The vector of a memory over 1,000 bytes is the mean over its pieces.
    pub async fn search(self, query: &str, limit: usize) -> Result<Recalled> {
        if query.trim().is_empty() || limit == 0 {
            return Ok(Recalled::default());
        }
        let mut query = MemoryQuery::new(query, limit);
        if let Some(embedder) = self.sessions.embedder() {
            query.embedding = Some(self.paying_for(embed_query(embedder, &query.text)).await?);
            // One that is fairly high in both rankings may beat one that leads a single ranking.
            query.limit = limit.saturating_mul(4);
        }
        let matches = self.sessions.store().search_memories(self.app, self.user, &query).await?;
        if matches.not_compared > 0 {
            tracing::warn!(
                memories = matches.not_compared,
                "memories without a vector of this embedder were searched by keyword only; \
                 `Memories::reembed` gives them one"
            );
        }
        Ok(Recalled::fused(matches, &query.text, limit))
    }

    /// Every memory, oldest first.
    pub async fn list(self) -> Result<Vec<Memory>> {
        self.sessions.store().list_memories(self.app, self.user).await
    }

    /// Removes the memory with this id, and says if there was one.
    pub async fn forget(self, id: &str) -> Result<bool> {
        writing_store(self.env, self.scope.map(Arc::as_ref))
            .delete_memory(self.app, self.user, id)
            .await
    }

    /// Removes every memory, and gives how many there were.
    pub async fn forget_all(self) -> Result<u64> {
        writing_store(self.env, self.scope.map(Arc::as_ref))
            .delete_memories(self.app, self.user)
            .await
    }

    /// Embeds the memories that have no vector, or one of another embedder, and gives how many.
    ///
    /// # Errors
    /// If there is no embedder.
    pub async fn reembed(self) -> Result<u64> {
        let embedder = self.sessions.embedder().ok_or_else(|| {
            let message = "there is no embedder; set one with `Sessions::with_embedder`";
            Error::new(ErrorKind::Config, message)
        })?;
        // An embedder that has kept its id may still have changed its dimensions.
        let sample = self.paying_for(embed_query(embedder, "sample")).await?;
        let mut stale = self.list().await?;
        stale.retain(|memory| {
            memory.embedding.as_ref().and_then(|own| own.similarity(&sample)).is_none()
        });
        for batch in stale.chunks_mut(BATCH) {
            self.paying_for(embed(embedder, batch)).await?;
            writing_store(self.env, self.scope.map(Arc::as_ref))
                .set_embeddings(self.app, self.user, batch.to_vec())
                .await?;
        }
        Ok(stale.len() as u64)
    }

    fn paying_for<W: Future>(self, work: W) -> impl Future<Output = W::Output> + use<W> {
        paid_by(Arc::new(Till::of_context(self.env, self.scope)), work)
    }

    async fn store_new(self, store: &dyn Store, mut memories: Vec<Memory>) -> Result<u64> {
        let known = match self.sessions.embedder() {
            Some(_) => self.list().await?,
            None => Vec::new(),
        };
        let mut seen: HashSet<_> = known.into_iter().map(|memory| memory.id).collect();
        memories.retain(|memory| !memory.text.trim().is_empty() && seen.insert(memory.id.clone()));
        let mut added = 0;
        for batch in memories.chunks(BATCH) {
            added += self.store(store, batch.to_vec()).await?;
        }
        Ok(added)
    }

    async fn store(self, store: &dyn Store, mut memories: Vec<Memory>) -> Result<u64> {
        if let Some(embedder) = self.sessions.embedder() {
            self.paying_for(embed(embedder, &mut memories)).await?;
        }
        store.add_memories(self.app, self.user, memories).await
    }
}

fn said_in(history: &History) -> Vec<Memory> {
    let mut memories = Vec::new();
    for message in history.iter().filter(|message| !message.is_nudge() && !message.is_summary()) {
        let speaker = match message.role() {
            Role::User => "user",
            Role::Assistant => "assistant",
            _ => continue,
        };
        let text = message.text();
        if !text.trim().is_empty() {
            memories.push(Memory::new(format!("{speaker}: {text}")));
        }
    }
    memories
}

impl fmt::Debug for Memories<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Memories").finish_non_exhaustive()
    }
}
