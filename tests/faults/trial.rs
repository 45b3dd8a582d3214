//! A conversation whose next request meets a fault.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use haversack::{Context, ContextResponse, ErrorKind, Limits, Model, Result};
use haversack_testkit::counter::{COUNT, Counter, counting};
use haversack_testkit::replies::Wire;
use haversack_testkit::server::{Answer, Server};

/// Fails the test if `work` hangs.
pub(crate) async fn in_time<T>(work: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(300), work).await.expect("it ends")
}

pub(crate) fn limits(edit: impl FnOnce(&mut Limits)) -> Limits {
    let mut limits = Limits::default();
    edit(&mut limits);
    limits
}

/// A tool has run, and its result is still to be sent.
pub(crate) struct Trial {
    pub(crate) wire: Wire,
    pub(crate) server: Server,
    /// The model that meets the faults.
    pub(crate) model: Model,
    answer: Arc<Mutex<Answer>>,
    ctx: Context<Counter>,
    response: ContextResponse<Counter>,
}

impl Trial {
    pub(crate) async fn begin(wire: Wire, adjust: impl FnOnce(Model) -> Model) -> Self {
        let answer = Arc::new(Mutex::new(wire.reply("", &[COUNT])));
        let next = answer.clone();
        let server = Server::with(move |_, _| next.lock().unwrap().clone());
        let model = wire.model(&server);
        let ctx = Counter::context();
        let response = wire.send(counting(&model, &ctx)).await.unwrap();
        Self { wire, server, model: adjust(model), answer, ctx, response }
    }

    pub(crate) async fn meet(&self, fault: Answer) -> Result<ContextResponse<Counter>> {
        *self.answer.lock().unwrap() = fault;
        self.go_on().await
    }

    /// Sends the tool's result to the model.
    pub(crate) async fn go_on(&self) -> Result<ContextResponse<Counter>> {
        let outputs = self.response.execute_tools(&self.ctx).await;
        in_time(self.wire.send(self.response.resume(&self.ctx, outputs).model(&self.model))).await
    }

    /// Checks that `fault` is an error of `kind` whose message holds `cause`.
    pub(crate) async fn fails(&self, fault: Answer, kind: ErrorKind, cause: &str) {
        let error = self.meet(fault).await.unwrap_err();
        assert!(
            error.kind() == kind && error.message().contains(cause),
            "{:?}: {error:?}",
            self.wire
        );
        assert_eq!(error.history().unwrap().last().unwrap().results().count(), 1);
    }

    /// Checks that the faults have cost nothing.
    pub(crate) async fn recover(mut self) {
        let wire = self.wire;
        self.model = wire.model(&self.server);
        let response = self.meet(wire.text("It is one.")).await.unwrap();
        assert_eq!((response.text(), response.messages().len()), ("It is one.", 4), "{wire:?}");
        assert_eq!(self.ctx.deps.runs(), 1, "{wire:?}");
        assert!(self.server.requests().last().unwrap().body.contains("run 1"), "{wire:?}");
    }
}
