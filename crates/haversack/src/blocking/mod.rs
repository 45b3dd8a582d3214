//! The same calls, for code that is not async.
//!
//! ```
//! # fn main() -> haversack::Result<()> {
//! let model = haversack::testing::ScriptedModel::new().text("Hi!").model();
//! let response = model.call("Hello").blocking().call()?;
//! assert_eq!(response.text(), "Hi!");
//! # Ok(()) }
//! ```
//!
//! The work is done by a runtime of the library's own, so these also work inside a tokio runtime,
//! where they hold up the calling thread like any blocking code.

mod runtime;

use std::ops::Deref;

use haversack_wire::{Result, ToolCall};
pub use runtime::block_on;

use crate::context::Context;
use crate::event::Event;
use crate::format::Text;
use crate::input::Input;
use crate::outcome::ToolStatus;
use crate::response::Partial;
use crate::tool::{ToolOutput, ToolOutputs};

/// The blocking [`Response`] of a call that was made with a `Context<D>`.
pub type ContextResponse<D, F = Text> = Response<F, Context<D>>;

/// The blocking [`StreamResponse`] of a call that was made with a `Context<D>`.
pub type ContextStreamResponse<D, F = Text> = StreamResponse<F, Context<D>>;

impl<'a, F, C> crate::Call<'a, F, C> {
    /// This call, to be made from code that is not async.
    pub fn blocking(self) -> Call<'a, F, C> {
        Call(self)
    }
}

/// A blocking [`Call`](crate::Call).
#[derive(Debug)]
#[must_use = "a call does nothing until `call` or `stream` is called"]
pub struct Call<'a, F = Text, C = ()>(crate::Call<'a, F, C>);

impl<'a, F: 'a, C: 'a> Call<'a, F, C> {
    /// Sends the request and waits for the response.
    ///
    /// # Errors
    /// As for awaiting a [`Call`](crate::Call).
    pub fn call(self) -> Result<Response<F, C>> {
        block_on(self.0).map(Response)
    }

    /// Sends the request, and gives the reply as it is written.
    ///
    /// # Errors
    /// If the request fails before the first event.
    pub fn stream(self) -> Result<StreamResponse<F, C>> {
        block_on(self.0.stream()).map(StreamResponse)
    }

    /// Changes the call's settings, as in `.with(|call| call.model(other))`.
    pub fn with<G>(
        self,
        edit: impl FnOnce(crate::Call<'a, F, C>) -> crate::Call<'a, G, C>,
    ) -> Call<'a, G, C> {
        Call(edit(self.0))
    }
}

/// A blocking [`Response`](crate::Response), which it derefs to for everything that only reads.
#[derive(Debug)]
pub struct Response<F = Text, C = ()>(crate::Response<F, C>);

impl<F, D: ?Sized + Send + Sync + 'static> Response<F, Context<D>> {
    /// Runs the calls that have no result yet, and gives every call's output.
    pub fn execute_tools(&self, ctx: &Context<D>) -> ToolOutputs {
        self.outputs(self.0.execute_tools(ctx))
    }

    /// Runs one call.
    ///
    /// # Errors
    /// If `call` is not one of this response's.
    pub fn execute_tool(&self, ctx: &Context<D>, call: &ToolCall) -> Result<ToolOutput> {
        block_on(self.0.execute_tool(ctx, call))
    }

    /// Goes on with tool outputs, a new user message or decisions.
    pub fn resume<'a>(&self, ctx: &Context<D>, input: impl Into<Input>) -> Call<'a, F, Context<D>> {
        Call(self.0.resume(ctx, input))
    }

    /// Runs the whole loop.
    pub fn run_tools<'a>(&self, ctx: &Context<D>) -> Call<'a, F, Context<D>> {
        Call(self.0.run_tools(ctx))
    }
}

impl<F> Response<F> {
    /// Runs the calls that have no result yet, and gives every call's output.
    pub fn execute_tools(&self) -> ToolOutputs {
        self.outputs(self.0.execute_tools())
    }

    /// Runs one call.
    ///
    /// # Errors
    /// If `call` is not one of this response's.
    pub fn execute_tool(&self, call: &ToolCall) -> Result<ToolOutput> {
        block_on(self.0.execute_tool(call))
    }

    /// Goes on with tool outputs, a new user message or decisions.
    pub fn resume<'a>(&self, input: impl Into<Input>) -> Call<'a, F> {
        Call(self.0.resume(input))
    }

    /// Runs the whole loop.
    pub fn run_tools<'a>(&self) -> Call<'a, F> {
        Call(self.0.run_tools())
    }
}

impl<F, C> Response<F, C> {
    /// The same response, for async code.
    pub fn into_async(self) -> crate::Response<F, C> {
        self.0
    }

    fn outputs(&self, running: impl Future<Output = ToolOutputs> + Send) -> ToolOutputs {
        runtime::wait(running).unwrap_or_else(|error| {
            let not_run =
                |call| ToolOutput::unsuccessful(call, ToolStatus::NotRun, error.clone().into());
            self.tool_calls().iter().map(not_run).collect()
        })
    }
}

impl<F, C> Clone for Response<F, C> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<F, C> Deref for Response<F, C> {
    type Target = crate::Response<F, C>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

/// A blocking [`StreamResponse`](crate::StreamResponse): an iterator of events.
#[derive(Debug)]
pub struct StreamResponse<F = Text, C = ()>(crate::StreamResponse<F, C>);

impl<F, C> StreamResponse<F, C> {
    /// The text alone, piece by piece.
    pub fn text_stream(&mut self) -> impl Iterator<Item = Result<String>> {
        runtime::iterate(self.0.text_stream())
    }

    /// Text to print as it comes: thoughts, text, tool calls, results and handoffs.
    pub fn pretty_stream(&mut self) -> impl Iterator<Item = Result<String>> {
        runtime::iterate(self.0.pretty_stream())
    }

    /// Reads on until the typed answer has grown, and lends it. `None` at the end of the stream.
    pub fn next_partial(&mut self) -> Option<Result<Partial<'_>>> {
        runtime::wait(self.0.next_partial()).unwrap_or_else(|error| Some(Err(error)))
    }

    /// The typed answer as far as the events that have been read tell it.
    pub fn partial(&self) -> Option<Partial<'_>> {
        self.0.partial()
    }

    /// Reads whatever is left, and gives the ordinary response.
    ///
    /// # Errors
    /// The stream's error, also if it has been read already.
    pub fn finish(self) -> Result<Response<F, C>> {
        block_on(self.0.finish()).map(Response)
    }
}

impl<F, C> Iterator for StreamResponse<F, C> {
    type Item = Result<Event>;

    fn next(&mut self) -> Option<Self::Item> {
        runtime::iterate(&mut self.0).next()
    }
}
