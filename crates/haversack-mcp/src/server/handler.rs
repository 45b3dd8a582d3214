//! Answering a client's requests.

use haversack::__private::execute_within;
use haversack::{CancelToken, Context, ToolCall};
use haversack_wire::unique_id;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, ListToolsResult, PaginatedRequestParams, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::Value;

use super::offer::Server;
use super::result;

pub(super) struct Handler<D: ?Sized> {
    pub(super) server: Server<D>,
    pub(super) context: Box<dyn Fn() -> Context<D> + Send + Sync>,
    /// For a cancellation that rmcp does not see.
    pub(super) cancel: CancelToken,
}

impl<D: ?Sized + Send + Sync + 'static> ServerHandler for Handler<D> {
    fn get_info(&self) -> ServerConfig {
        self.server.settings.info.clone()
    }

    async fn list_tools(
        &self,
        page: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        if page.is_some_and(|page| page.cursor.is_some_and(|cursor| !cursor.is_empty())) {
            return Err(ErrorData::invalid_params("Unknown cursor: the list has one page.", None));
        }
        Ok(ListToolsResult::with_all_items(self.server.settings.listed.clone()))
    }

    async fn call_tool(
        &self,
        params: CallToolRequestParams,
        request: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let Server { tools, settings } = &self.server;
        if !settings.listed.iter().any(|tool| tool.name == params.name) {
            let name: String = params.name.chars().take(100).collect();
            return Err(ErrorData::invalid_params(format!("Unknown tool `{name}`."), None));
        }
        let arguments = Value::Object(params.arguments.unwrap_or_default()).to_string();
        // Not the request's id, which clients choose and repeat: tools use this one as a key.
        let call = ToolCall::new(unique_id("call_"), params.name, arguments);
        let ctx = (self.context)();
        let cancelled = || ErrorData::internal_error("The call was cancelled.", None);
        let output = tokio::select! {
            biased;
            () = request.ct.cancelled() => return Err(cancelled()),
            () = self.cancel.cancelled() => return Err(cancelled()),
            output = execute_within(tools, &ctx, &call, settings.limits, |_| {}) => output,
        };
        (settings.inspector)(&output);
        Ok(result::write(&output).into())
    }
}
