//! Answering a client's requests.

use haversack::{
    CancelToken, Context, Event, Executed, OpenQuestion, ToolCall, ToolOutput, Toolkit,
};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, GetPromptRequestParams, GetPromptResponse,
    GetPromptResult, ListPromptsResult, ListResourceTemplatesResult, ListResourcesResult,
    ListToolsResult, PaginatedRequestParams, ProgressNotificationParam, ProgressToken,
    PromptMessage, ReadResourceRequestParams, ReadResourceResponse, ReadResourceResult, Role,
    ServerConfig, Tool,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::offer::Server;
use super::questions::{Ran, Wanted};
use super::result;

/// A client that falls further behind misses some progress.
const PROGRESS_QUEUE: usize = 256;

pub(super) type Request = RequestContext<RoleServer>;
type Page = Option<PaginatedRequestParams>;

pub(super) struct Handler<D: ?Sized> {
    pub(super) server: Server<D>,
    pub(super) context: Box<dyn Fn() -> Context<D> + Send + Sync>,
    /// For a cancellation that rmcp does not see.
    pub(super) cancel: CancelToken,
    /// Whether the client can answer a request of ours.
    pub(super) is_duplex: bool,
}

impl<D: ?Sized + Send + Sync + 'static> Handler<D> {
    /// Runs a call until it ends or asks.
    pub(super) async fn execute(
        &self,
        tools: &Toolkit<D>,
        ctx: &Context<D>,
        call: &ToolCall,
        answered: Option<(OpenQuestion, Option<Value>)>,
        request: &Request,
    ) -> Result<Executed, ErrorData> {
        let mut execution = tools.execution(ctx, call).limits(self.server.settings.limits);
        if let Some((question, answer)) = answered {
            execution = execution.answer(question, answer);
        }
        let token = request.meta.get_progress_token();
        let (queue, mut queued) = mpsc::channel(PROGRESS_QUEUE);
        let running = execution.on_event(move |event| {
            if let Some(made) = token.as_ref().and_then(|token| progress(token, event)) {
                let _ = queue.try_send(made);
            }
        });
        let reporting = async {
            while let Some(made) = queued.recv().await {
                let _ = request.peer.notify_progress(made).await;
            }
        };
        let both = async { tokio::join!(running.into_future(), reporting).0 };
        self.unless_cancelled(request, both).await?.map_err(|error| {
            ErrorData::invalid_params(format!("Invalid answer: {}", error.message()), None)
        })
    }

    pub(super) async fn unless_cancelled<T>(
        &self,
        request: &Request,
        work: impl Future<Output = T>,
    ) -> Result<T, ErrorData> {
        let cancelled = || ErrorData::internal_error("The call was cancelled.", None);
        tokio::select! {
            biased;
            () = request.ct.cancelled() => Err(cancelled()),
            () = self.cancel.cancelled() => Err(cancelled()),
            ended = work => Ok(ended),
        }
    }
}

fn progress(token: &ProgressToken, event: &Event) -> Option<ProgressNotificationParam> {
    let Event::Custom { name, data, .. } = event else { return None };
    let done = data["progress"].as_f64().filter(|_| name == crate::PROGRESS)?;
    let mut made = ProgressNotificationParam::new(token.clone(), done);
    made.total = data["total"].as_f64();
    made.message = data["message"].as_str().map(str::to_owned);
    Some(made)
}

fn first(page: Page) -> Result<(), ErrorData> {
    match page.and_then(|page| page.cursor).filter(|cursor| !cursor.is_empty()) {
        Some(_) => Err(ErrorData::invalid_params("Unknown cursor: the list has one page.", None)),
        None => Ok(()),
    }
}

fn unknown(what: &str, name: &str) -> ErrorData {
    let name: String = name.chars().take(100).collect();
    ErrorData::invalid_params(format!("Unknown {what} `{name}`."), None)
}

/// A prompt or a resource has no failed result. What is hidden from the client is not its fault.
fn succeeded(output: ToolOutput) -> Result<ToolOutput, ErrorData> {
    match output.error() {
        None => Ok(output),
        Some(error) if error.source().is_some() => {
            Err(ErrorData::internal_error(output.text().to_string(), None))
        }
        Some(_) => Err(ErrorData::invalid_params(output.text().to_string(), None)),
    }
}

impl<D: ?Sized + Send + Sync + 'static> ServerHandler for Handler<D> {
    fn get_info(&self) -> ServerConfig {
        self.server.settings.info.clone()
    }

    fn get_tool(&self, name: &str) -> Option<Tool> {
        self.server.settings.listed.iter().find(|tool| tool.name == name).cloned()
    }

    async fn list_tools(&self, page: Page, _: Request) -> Result<ListToolsResult, ErrorData> {
        first(page).map(|()| ListToolsResult::with_all_items(self.server.settings.listed.clone()))
    }

    async fn call_tool(
        &self,
        params: CallToolRequestParams,
        request: Request,
    ) -> Result<CallToolResponse, ErrorData> {
        let Server { tools, settings, .. } = &self.server;
        if !settings.listed.iter().any(|tool| tool.name == params.name) {
            return Err(unknown("tool", &params.name));
        }
        let wanted = Wanted {
            kind: "tool",
            name: &params.name,
            arguments: params.arguments.unwrap_or_default(),
            state: params.request_state,
            answers: params.input_responses.unwrap_or_default(),
        };
        let output = match self.run(tools, wanted, &request).await? {
            Ran::Ended(output) => output,
            Ran::Needs(needs) => return Ok(needs.into()),
        };
        Ok(result::write(&output, settings.outputs.get(&*params.name)).into())
    }

    async fn list_prompts(&self, page: Page, _: Request) -> Result<ListPromptsResult, ErrorData> {
        first(page)
            .map(|()| ListPromptsResult::with_all_items(self.server.catalog.listed_prompts()))
    }

    async fn get_prompt(
        &self,
        params: GetPromptRequestParams,
        request: Request,
    ) -> Result<GetPromptResponse, ErrorData> {
        let prompts = &self.server.catalog.prompts;
        if !prompts.definitions().any(|prompt| prompt.name() == params.name) {
            return Err(unknown("prompt", &params.name));
        }
        let wanted = Wanted {
            kind: "prompt",
            name: &params.name,
            arguments: params.arguments.unwrap_or_default(),
            state: params.request_state,
            answers: params.input_responses.unwrap_or_default(),
        };
        let output = match self.run(prompts, wanted, &request).await? {
            Ran::Ended(output) => succeeded(output)?,
            Ran::Needs(needs) => return Ok(needs.into()),
        };
        let said = result::blocks(&output).into_iter().map(|it| PromptMessage::new(Role::User, it));
        Ok(GetPromptResult::new(said.collect()).into())
    }

    async fn list_resources(
        &self,
        page: Page,
        _: Request,
    ) -> Result<ListResourcesResult, ErrorData> {
        first(page)?;
        Ok(ListResourcesResult::with_all_items(self.server.catalog.listed_resources()))
    }

    async fn list_resource_templates(
        &self,
        page: Page,
        _: Request,
    ) -> Result<ListResourceTemplatesResult, ErrorData> {
        first(page)?;
        Ok(ListResourceTemplatesResult::with_all_items(self.server.catalog.listed_templates()))
    }

    async fn read_resource(
        &self,
        params: ReadResourceRequestParams,
        request: Request,
    ) -> Result<ReadResourceResponse, ErrorData> {
        let Some((read, variables)) = self.server.catalog.reader(&params.uri) else {
            let uri: String = params.uri.chars().take(1000).collect();
            return Err(ErrorData::resource_not_found(
                "Unknown resource.",
                Some(json!({"uri": uri})),
            ));
        };
        let name = read.definitions().next().map_or("", |tool| tool.name());
        let wanted = Wanted {
            kind: "resource",
            name,
            arguments: variables,
            state: params.request_state,
            answers: params.input_responses.unwrap_or_default(),
        };
        let output = match self.run(read, wanted, &request).await? {
            Ran::Ended(output) => succeeded(output)?,
            Ran::Needs(needs) => return Ok(needs.into()),
        };
        Ok(ReadResourceResult::new(result::contents(&output, &params.uri)).into())
    }
}
