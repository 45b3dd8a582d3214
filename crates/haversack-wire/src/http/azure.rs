//! Azure's addresses. One resource serves several APIs, and its portal shows it in many forms.

use url::Url;

use crate::codec::Protocol;

const DEPLOYMENTS: &str = "/openai/deployments/";
const PROJECTS: &str = "/api/projects/";

/// Makes `url` the root of the API that speaks `protocol`. A gateway's own path is left alone.
pub(super) fn complete(url: &mut Url, protocol: Protocol) {
    // The portal shows the older API's Responses as a whole address, which works as it is.
    if protocol == Protocol::OpenAiResponses && url.path() == "/openai/responses" {
        return;
    }
    let resource = resource(url).to_owned();
    if let Some(name) = deployment(url).filter(|_| protocol == Protocol::OpenAiChat) {
        return url.set_path(&[&resource, DEPLOYMENTS, name].concat());
    }
    let is_project = resource.strip_prefix(PROJECTS).is_some_and(|name| !name.contains('/'));
    if !resource.is_empty() && !is_project && deployment(url).is_none() {
        return;
    }
    url.set_path(&match protocol {
        Protocol::Anthropic if is_project => "/anthropic/v1".to_owned(),
        Protocol::Anthropic => resource + "/anthropic/v1",
        _ => resource + "/openai/v1",
    });
    // These APIs refuse the dated versions of the older one.
    let pairs = url.query().unwrap_or_default().split('&');
    let kept = Vec::from_iter(pairs.filter(|pair| !pair.starts_with("api-version=2"))).join("&");
    url.set_query(Some(&*kept).filter(|query| !query.is_empty()));
}

/// The path of `url` before that of any one API.
pub(super) fn resource(url: &Url) -> &str {
    let path = url.path().trim_end_matches('/');
    let is_api =
        |at: &usize| matches!(path[at + 1..].split('/').next(), Some("openai" | "anthropic"));
    // A project may have either name.
    let from = if path.starts_with(PROJECTS) { PROJECTS.len() } else { 0 };
    let mut slashes = path.match_indices('/').map(|(at, _)| at).filter(|at| *at >= from);
    &path[..slashes.find(is_api).unwrap_or(path.len())]
}

/// The deployment that `url` names, as the older API has it.
pub(super) fn deployment(url: &Url) -> Option<&str> {
    let rest = url.path()[resource(url).len()..].strip_prefix(DEPLOYMENTS)?;
    rest.split('/').next().filter(|name| !name.is_empty())
}
