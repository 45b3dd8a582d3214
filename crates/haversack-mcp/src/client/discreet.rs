//! The HTTP client that rmcp is given. rmcp logs its errors, and those of reqwest name the URL, in
//! which many servers take a key.

use std::collections::HashMap;
use std::sync::Arc;

use reqwest::header::{HeaderName, HeaderValue};
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::common::client_side_sse::BoxedSseResponse;
use rmcp::transport::streamable_http_client::{
    StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse,
    StreamableHttpResponseLimits,
};

use super::secrets::Secrets;

type Headers = HashMap<HeaderName, HeaderValue>;
type Failure = StreamableHttpError<reqwest::Error>;

/// It alone knows the URL, and takes the secrets out of every failure, even one that quotes them.
#[derive(Clone)]
pub(super) struct Discreet {
    pub(super) client: reqwest::Client,
    pub(super) url: Arc<str>,
    pub(super) secrets: Arc<Secrets>,
    pub(super) event_bytes: usize,
}

impl Discreet {
    fn clean(&self, mut error: Failure) -> Failure {
        let clean = |text: &mut String| *text = self.secrets.redact(text);
        match &mut error {
            Failure::UnexpectedServerResponse(text) => clean(text.to_mut()),
            Failure::UnexpectedContentType(Some(text)) => clean(text),
            Failure::AuthRequired(error) => clean(&mut error.www_authenticate_header),
            Failure::InsufficientScope(error) => {
                clean(&mut error.www_authenticate_header);
                error.required_scope.iter_mut().for_each(clean);
            }
            _ => {}
        }
        match error {
            Failure::Client(error) => Failure::Client(error.without_url()),
            other => other,
        }
    }

    fn clean_response(
        &self,
        mut response: StreamableHttpPostResponse,
    ) -> StreamableHttpPostResponse {
        if let StreamableHttpPostResponse::Json(ServerJsonRpcMessage::Error(refusal), _) =
            &mut response
        {
            let error = &mut refusal.error;
            error.message = self.secrets.redact(&error.message).into();
            error.data.take_if(|data| self.secrets.are_in(&data.to_string()));
        }
        response
    }
}

impl StreamableHttpClient for Discreet {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        auth: Option<String>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse, Failure> {
        let limits = StreamableHttpResponseLimits::default();
        self.post_message_with_response_limits(uri, message, session, auth, headers, limits).await
    }

    async fn post_message_with_response_limits(
        &self,
        _: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        auth: Option<String>,
        headers: Headers,
        limits: StreamableHttpResponseLimits,
    ) -> Result<StreamableHttpPostResponse, Failure> {
        let url = self.url.clone();
        self.client
            .post_message_with_response_limits(url, message, session, auth, headers, limits)
            .await
            .map(|response| self.clean_response(response))
            .map_err(|error| self.clean(error))
    }

    async fn delete_session(
        &self,
        _: Arc<str>,
        session: Arc<str>,
        auth: Option<String>,
        headers: Headers,
    ) -> Result<(), Failure> {
        let deleted = self.client.delete_session(self.url.clone(), session, auth, headers).await;
        deleted.map_err(|error| self.clean(error))
    }

    async fn get_stream(
        &self,
        _: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        auth: Option<String>,
        headers: Headers,
    ) -> Result<BoxedSseResponse, Failure> {
        let url = self.url.clone();
        self.client
            .get_stream_with_max_sse_event_size(
                url,
                session,
                last_event,
                auth,
                headers,
                self.event_bytes,
            )
            .await
            .map_err(|error| self.clean(error))
    }
}
