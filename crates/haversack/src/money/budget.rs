//! Budgets that have names, and what a context is told of money.

use std::sync::Arc;

use haversack_wire::runtime::paid_by;
use haversack_wire::{Charge, Result, Usd, unique_id};

use super::ledger::{Balance, LEDGERS, Ledger};
use super::till::Till;
use crate::context::Context;
use crate::store::Sessions;

pub(crate) type OnCharge = Arc<dyn Fn(&Charge<'_>) + Send + Sync>;

/// A sum that all runs share which name it, in every process that has the store. Cheap to clone.
///
/// ```
/// use haversack::{Budget, Call, Context, Sessions, Usd, testing::ScriptedModel};
///
/// # #[tokio::main] async fn main() -> haversack::Result<()> {
/// # let sessions = Sessions::in_memory();
/// let month = Budget::new(&sessions, "acme/2027-01", Usd::dollars(50));
/// let ctx = Context::new(()).with_model(ScriptedModel::new().text("Hello.")).with_budget(&month);
/// Call::with_context(&ctx, "Hello?").await?;
/// println!("{} of {}", month.balance().await?.spent, month.limit());
/// # Ok(()) }
/// ```
///
/// Each request, and each retry of it, reserves the most that it can cost, and settles when it ends.
///
/// | when | then |
/// |---|---|
/// | it does not fit beside what others have reserved | it waits for them |
/// | it does not fit beside what is spent | `max_tokens` is lowered, to no less than 1,024, or 4,096 with `thinking` |
/// | that is not enough, or the lowered `max_tokens` cuts the reply | the run ends with [`Outcome::CostLimit`](crate::Outcome::CostLimit) |
/// | its stream is cancelled, and the provider stops with it | the input counts, and all that a model could have written by a second later, at 2,500 tokens a second |
/// | it is cancelled otherwise, or breaks off, or its server reports no usage | all that it reserved counts as spent |
/// | its worker dies | likewise, once the [lease](Sessions::with_lease) has run out |
/// | it lasts for 60 leases, as a stream may that nobody reads | likewise, until it ends |
/// | the model or a fallback has no price | an error of kind `Config`, and nothing is sent |
/// | the store fails | an error of kind `Store`, and nothing is sent |
///
/// Those taken to stop are OpenAI, Azure, Anthropic, DeepSeek, Fireworks, Together and xAI at their own
/// addresses, models on this machine, and `ScriptedModel`. Others, and any gateway, may write on and bill it.
///
/// # The worst case
///
/// Input is taken at a token for each byte, or at the provider's count for as much as the request
/// before had too, and at the rate of a cache write. Output is taken at `max_tokens`, so set
/// that, to let more requests run at once. Without it, output is taken at the most that the model can
/// write: 128,000 tokens for Gemini, Claude and most of GPT, and otherwise its window. A model of which
/// neither is known is sent a `max_tokens` of 32,000.
///
/// An image is taken at 8,000 tokens, and a PDF at four for each byte, up to the model's window. So
/// a large scan needs room for a whole window of input, however little it then costs.
///
/// These are counted when they are known, but cannot be reserved, so they can take a budget past its
/// limit: tools that the provider runs, such as web search, and what they read; a router's choice of
/// a dearer model; and fields of `extra_body` that make a reply longer.
///
/// The store holds only what is spent, under the app `haversack:budgets`, which `ctx.state()`
/// cannot reach. Deleting a user neither refills a budget nor erases its name; [`delete`](Self::delete)
/// does. To change the limit, name the budget with another; to begin anew, use another name.
#[derive(Clone, Debug)]
pub struct Budget {
    pub(super) sessions: Sessions,
    pub(super) name: Arc<str>,
    limit: Usd,
}

impl Budget {
    /// The budget `name`, of up to 512 bytes, which need not exist yet.
    pub fn new(sessions: &Sessions, name: impl AsRef<str>, limit: Usd) -> Self {
        Self { sessions: sessions.clone(), name: name.as_ref().into(), limit }
    }

    /// A budget that only its clones share and that is stored nowhere, as for one batch of calls.
    ///
    /// ```
    /// use haversack::{Budget, Context, Usd};
    ///
    /// let batch = Context::new(()).with_budget(&Budget::in_memory(Usd::dollars(5)));
    /// ```
    pub fn in_memory(limit: Usd) -> Self {
        Self::new(&Sessions::in_memory(), unique_id("budget_"), limit)
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The most that may be spent.
    pub fn limit(&self) -> Usd {
        self.limit
    }

    /// What is spent and reserved now.
    pub async fn balance(&self) -> Result<Balance> {
        Ledger::update(self.sessions.store(), &self.name, |ledger| ledger.balance()).await
    }

    /// Forgets what was spent, and the requests that are under way.
    pub async fn delete(&self) -> Result<()> {
        self.sessions.store().set_state(LEDGERS, &self.name, None).await
    }

    pub(super) fn store_address(&self) -> usize {
        std::ptr::from_ref(self.sessions.store()).addr()
    }
}

impl<D: ?Sized + Send + Sync + 'static> Context<D> {
    /// This context, with all its requests drawn from `budget` too: those of handoffs, nested calls,
    /// summaries and embeddings. Of two with one name and store, the lower limit holds.
    #[must_use]
    pub fn with_budget(&self, budget: &Budget) -> Self {
        let is_it = |known: &&mut Budget| {
            known.name == budget.name && known.store_address() == budget.store_address()
        };
        self.with_env(|env| {
            match env.budgets.iter_mut().find(is_it) {
                Some(known) => known.limit = known.limit.min(budget.limit),
                None => env.budgets.push(budget.clone()),
            }
            // The order in which requests reserve. One that waits for a user's holds none of the firm's.
            env.budgets.sort_by_key(|it| (it.limit, it.name.clone()));
        })
    }

    /// This context, with `callback` told of each request that was paid for, or may have been:
    /// retried, cancelled, nested, a summary or an embedding. It is called as the request ends, after
    /// any that were added before, and must not block.
    ///
    /// ```
    /// let ctx = haversack::Context::new(()).on_charge(|charge| {
    ///     println!("{}: {}", charge.model(), charge.cost());
    /// });
    /// ```
    #[must_use]
    pub fn on_charge(&self, callback: impl Fn(&Charge<'_>) + Send + Sync + 'static) -> Self {
        self.with_env(|env| env.on_charge.push(Arc::new(callback)))
    }

    /// Does `work` with its embeddings charged to this context, for its budgets and
    /// [`on_charge`](Self::on_charge). Memories, prompts, tools and hooks are so already; this is for
    /// an indexing job, or a task that a tool spawns.
    pub fn paying_for<W: Future>(&self, work: W) -> impl Future<Output = W::Output> + use<D, W> {
        paid_by(Arc::new(Till::of_context(&self.env, self.scope.as_ref())), work)
    }
}
