//! A tool that counts its runs, to show that none is repeated.

use std::sync::atomic::{AtomicUsize, Ordering};

use haversack::{Call, Context, Model, Text, tool, tools};

use crate::replies;

/// A model's call of the tool.
pub const COUNT: replies::Call<'_> = ("call_1", "count", "{}");

/// How often the tool has run.
#[derive(Debug, Default)]
pub struct Counter(AtomicUsize);

impl Counter {
    /// A context with a counter at zero.
    pub fn context() -> Context<Self> {
        Context::default()
    }

    /// The runs so far.
    pub fn runs(&self) -> usize {
        self.0.load(Ordering::SeqCst)
    }
}

/// Count one more.
#[tool]
async fn count(ctx: Context<Counter>) -> String {
    format!("run {}", ctx.deps.0.fetch_add(1, Ordering::SeqCst) + 1)
}

/// A call that offers the tool, whose first result is `run 1`.
pub fn counting(model: &Model, ctx: &Context<Counter>) -> Call<'static, Text, Context<Counter>> {
    model.context_call(ctx, "Count.").tools(tools![count])
}
