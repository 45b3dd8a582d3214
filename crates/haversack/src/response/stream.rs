//! A response that is still being written.

use std::fmt;
use std::future::poll_fn;
use std::marker::PhantomData;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{self, Poll, ready};

use futures_util::{Stream, stream};
use haversack_wire::Result;
use tokio::sync::mpsc;

use super::Response;
use super::partial::{Growing, Partial};
use super::pretty::Printer;
use super::work::Task;
use crate::call::Plan;
use crate::context::{AnyContext, Context, Events, Item};
use crate::driver::Step;
use crate::event::Event;
use crate::format::{Format, Text};

/// The [`StreamResponse`] of a call that was made with a `Context<D>`.
pub type ContextStreamResponse<D, F = Text> = StreamResponse<F, Context<D>>;

/// A [`Stream`] of the [`Event`]s of a call or run, which [`finish`](Self::finish) turns into the
/// ordinary [`Response`].
///
/// A reply or a tool that has begun goes on whether or not the stream is read, and the next request
/// waits for the reader. Dropping the stream cancels the work.
///
/// The response and its history are the same as without streaming, except that `stream_chunk` hooks run
/// only on a stream or a spawned run. With an `after_model` hook and none of those, each reply comes whole, as the hook
/// leaves it. A view such as [`text_stream`](Self::text_stream) consumes the events that it passes
/// over, and leaves out those of nested runs.
///
/// ```
/// use haversack::{Event, testing::ScriptedModel};
///
/// # #[tokio::main] async fn main() -> haversack::Result<()> {
/// let model = ScriptedModel::new().text("The moon pulls the sea.").model();
/// let mut stream = model.call("Explain tides.").stream().await?;
/// let mut shown = String::new();
/// while let Some(event) = stream.next_event().await {
///     if let Event::Text { text, .. } = event? {
///         shown.push_str(&text);
///     }
/// }
/// assert_eq!(stream.finish().await?.text(), shown);
/// # Ok(()) }
/// ```
pub struct StreamResponse<F = Text, C = ()> {
    work: Work,
    events: mpsc::UnboundedReceiver<Item>,
    /// Read ahead, to learn that the request had not failed outright.
    first: Option<Event>,
    /// Whether the reader has just had a piece of text.
    is_flowing: bool,
    error_was_read: bool,
    ctx: AnyContext,
    format: Format<F>,
    growing: Option<Box<Growing>>,
    carrier: PhantomData<fn() -> C>,
}

enum Work {
    Running(Task<Result<Arc<Step>>>),
    Done(Result<Arc<Step>>),
}

impl<F, C> StreamResponse<F, C> {
    /// Works up to the first event, so that a request which fails outright fails here.
    pub(crate) async fn start(plan: Box<Plan<'_>>, format: Format<F>) -> Result<Self> {
        let (sender, events) = Events::channel();
        let ctx = plan.ctx.clone();
        let (running, limits) = Box::pin(plan.start(sender)).await?;
        let mut stream = Self {
            work: Work::Running(Task::start(running)),
            events,
            first: None,
            is_flowing: false,
            error_was_read: false,
            ctx,
            growing: format.schema().map(|schema| Box::new(Growing::new(schema, limits))),
            format,
            carrier: PhantomData,
        };
        let first = poll_fn(|cx| stream.poll_work(cx)).await;
        stream.first = first.transpose()?;
        Ok(stream)
    }

    /// The next event, for those who would rather not import `StreamExt`. After an error there is
    /// none.
    pub async fn next_event(&mut self) -> Option<Result<Event>> {
        poll_fn(|cx| self.poll_event(cx)).await
    }

    /// The text alone, piece by piece.
    pub fn text_stream(&mut self) -> impl Stream<Item = Result<String>> + Unpin + Send {
        self.view(|event| if let Event::Text { text } = event { Some(text) } else { None })
    }

    /// Text to print as it comes: thoughts, text, tool calls, results and handoffs.
    /// Keep one for the whole stream, since it remembers what its line holds.
    pub fn pretty_stream(&mut self) -> impl Stream<Item = Result<String>> + Unpin + Send {
        let mut printer = Printer::default();
        self.view(move |event| printer.print(event))
    }

    /// Reads on until the typed answer has grown, and lends it. `None` at the end of the stream.
    ///
    /// Each reply starts a new value, so an answer that is asked for again begins afresh. A format
    /// without a schema has no partial values.
    pub async fn next_partial(&mut self) -> Option<Result<Partial<'_>>> {
        while !self.growing.as_mut().is_some_and(|growing| growing.take_growth()) {
            if let Err(error) = self.next_event().await? {
                return Some(Err(error));
            }
        }
        self.partial().map(Ok)
    }

    /// The typed answer as far as the events that have been read tell it.
    pub fn partial(&self) -> Option<Partial<'_>> {
        self.growing.as_ref()?.partial()
    }

    /// Reads whatever is left, and gives the ordinary response.
    ///
    /// # Errors
    /// The stream's error, also if it has been read already.
    pub async fn finish(mut self) -> Result<Response<F, C>> {
        self.growing = None;
        loop {
            if let Work::Done(step) = self.work {
                return Ok(Response::new(step?, self.ctx, self.format));
            }
            self.next_event().await;
        }
    }

    fn view(
        &mut self,
        mut select: impl FnMut(Event) -> Option<String> + Send,
    ) -> impl Stream<Item = Result<String>> + Unpin + Send {
        stream::poll_fn(move |cx| {
            while let Some(event) = ready!(self.poll_event(cx)) {
                if let Some(selected) = event.map(&mut select).transpose() {
                    return Poll::Ready(Some(selected));
                }
            }
            Poll::Ready(None)
        })
    }

    fn poll_event(&mut self, cx: &mut task::Context<'_>) -> Poll<Option<Result<Event>>> {
        let event = ready!(self.poll_work(cx));
        if let (Some(growing), Some(Ok(event))) = (&mut self.growing, &event) {
            growing.read(event);
        }
        Poll::Ready(event)
    }

    fn poll_work(&mut self, cx: &mut task::Context<'_>) -> Poll<Option<Result<Event>>> {
        if let Some(event) = self.first.take() {
            return Poll::Ready(Some(Ok(event)));
        }
        loop {
            // Letting the work go on first, the reader takes a burst at once and is not woken for each piece.
            if std::mem::take(&mut self.is_flowing) && self.events.is_empty() {
                ready!(pin!(tokio::task::yield_now()).poll(cx));
            }
            let item = match &mut self.work {
                Work::Running(work) => match self.events.poll_recv(cx) {
                    Poll::Ready(Some(item)) => item,
                    Poll::Ready(None) | Poll::Pending => {
                        self.work = Work::Done(ready!(work.poll(cx)));
                        continue;
                    }
                },
                Work::Done(_) if let Ok(item) = self.events.try_recv() => item,
                Work::Done(step) => {
                    let is_unread = !std::mem::replace(&mut self.error_was_read, true);
                    return Poll::Ready(
                        step.as_ref().err().filter(|_| is_unread).cloned().map(Err),
                    );
                }
            };
            match item {
                Item::Text(text) => {
                    self.is_flowing = true;
                    return Poll::Ready(Some(Ok(Event::Text { text })));
                }
                Item::Event(event) => return Poll::Ready(Some(Ok(*event))),
                Item::Mark(mark) => drop(mark),
            }
        }
    }
}

impl<F, C> Stream for StreamResponse<F, C> {
    type Item = Result<Event>;

    fn poll_next(self: Pin<&mut Self>, cx: &mut task::Context<'_>) -> Poll<Option<Self::Item>> {
        self.get_mut().poll_event(cx)
    }
}

impl<F, C> fmt::Debug for StreamResponse<F, C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StreamResponse").finish_non_exhaustive()
    }
}
