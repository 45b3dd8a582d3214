//! The clouds' addresses, which depend on a region and a project.
//!
//! Either may come from a tenant, and must not be able to lead credentials to another host or API.

use url::Url;

use crate::codec::{Cloud, Protocol, Route};
use crate::credentials::Secret;
use crate::error::Result;
use crate::http::endpoint::{Endpoint, config, ends_in_version, variable};

const GLOBAL: &str = "global";
const AWS_DOMAINS: [&str; 4] =
    [".vpce.amazonaws.com", ".amazonaws.com", ".amazonaws.com.cn", ".amazonaws.eu"];

impl Endpoint<'_> {
    /// The cloud's own address, if it has one that serves all its customers.
    pub(in crate::http) fn clouds_url(&self) -> Option<Result<String>> {
        let host = match self.vendor.cloud? {
            Cloud::Aws => self.aws_region().map(|region| match region.split('-').next() {
                Some("cn") => format!("bedrock-runtime.{region}.amazonaws.com.cn"),
                Some("eusc") => format!("bedrock-runtime.{region}.amazonaws.eu"),
                _ => format!("bedrock-runtime.{region}.amazonaws.com"),
            }),
            Cloud::Google => self.google_location().map(|location| match &*location {
                GLOBAL => "aiplatform.googleapis.com".to_owned(),
                "us" | "eu" => format!("aiplatform.{location}.rep.googleapis.com"),
                _ => format!("{location}-aiplatform.googleapis.com"),
            }),
            Cloud::Azure => return None,
        };
        Some(host.map(|host| format!("https://{host}")))
    }

    pub(in crate::http) fn aws_region(&self) -> Result<String> {
        let region = (self.settings.region.clone())
            .or_else(aws_region_in_env)
            .or_else(|| self.credential?.region.clone());
        match region {
            Some(region) if is_aws_region(&region) => Ok(region),
            Some(_) => Err(config("the region is not one of AWS's, such as `us-east-1`".into())),
            None => Err(config("no region: set AWS_REGION, or give the model a `region`".into())),
        }
    }

    /// The region that a request to `url` is signed for.
    pub(in crate::http) fn signing_region(&self, url: &Url) -> Result<String> {
        match url.host_str().and_then(region_of_host) {
            Some(region) => Ok(region.to_owned()),
            None => self.aws_region(),
        }
    }

    fn google_location(&self) -> Result<String> {
        let location = (self.settings.region.clone())
            .or_else(|| variable("GOOGLE_CLOUD_LOCATION"))
            .or_else(|| variable("CLOUD_ML_REGION"))
            .unwrap_or_else(|| GLOBAL.to_owned());
        if !is_name(&location, "-") {
            let message = "the region is not one of Google's, such as `global` or `europe-west4`";
            return Err(config(message.into()));
        }
        Ok(location)
    }

    fn google_project(&self) -> Result<String> {
        let project = (self.settings.project.clone())
            .or_else(|| self.credential?.project.clone())
            .or_else(project_in_env);
        match project {
            // An old one may be `example.com:shop`.
            Some(project) if is_name(&project, "-.:") => Ok(project),
            Some(_) => Err(config("the project is not an id such as `my-project-123`".into())),
            None => Err(config(
                "no project: set GOOGLE_CLOUD_PROJECT, or give the model a `project`".into(),
            )),
        }
    }

    /// Where Vertex has what the maker's own API has at `route`.
    pub(in crate::http) fn on_vertex(&self, mut url: Url, route: &Route) -> Result<Url> {
        let base = url.path().trim_end_matches('/').to_owned();
        if !ends_in_version(&base) {
            let version = if self.protocol == Protocol::Gemini { "/v1beta1" } else { "/v1" };
            url.set_path(&(base + version));
        }
        let location = self.google_location()?;
        let has_token = self.credential.is_some_and(|it| matches!(it.secret, Secret::Bearer(_)))
            || self.settings.has_key_header();
        // An express key has no project, and serves only Google's models at the global address.
        let is_express = !has_token
            && self.settings.project.is_none()
            && location == GLOBAL
            && self.protocol != Protocol::Anthropic;
        let place = match is_express {
            true => String::new(),
            false => format!("projects/{}/locations/{location}/", self.google_project()?),
        };
        let publisher = match self.protocol {
            Protocol::Gemini if route.path.starts_with("endpoints/") => "",
            Protocol::Gemini => "publishers/google/",
            Protocol::Anthropic => "publishers/anthropic/",
            _ => "endpoints/openapi/",
        };
        Ok(self.join(url, &Route::new(format!("{place}{publisher}{}", route.path))))
    }

    /// The audience of an Entra token for this endpoint.
    pub(in crate::http) fn entra_scope(&self) -> &'static str {
        let url = self.base_url().ok();
        let host = url.as_ref().and_then(Url::host_str).unwrap_or_default();
        let is_project = url.as_ref().is_some_and(|url| url.path().starts_with("/api/projects/"));
        if host.ends_with(".azure.us") {
            "https://cognitiveservices.azure.us/.default"
        } else if host.ends_with(".azure.cn") {
            "https://cognitiveservices.azure.cn/.default"
        } else if is_project || self.protocol == Protocol::Anthropic {
            "https://ai.azure.com/.default"
        } else {
            "https://cognitiveservices.azure.com/.default"
        }
    }
}

pub(super) fn aws_region_in_env() -> Option<String> {
    variable("AWS_REGION").or_else(|| variable("AWS_DEFAULT_REGION"))
}

pub(super) fn project_in_env() -> Option<String> {
    variable("GOOGLE_CLOUD_PROJECT").or_else(|| variable("ANTHROPIC_VERTEX_PROJECT_ID"))
}

/// Whether the cloud itself answers at `host`. Any customer can have a host under Azure's domains.
pub(in crate::http) fn is_clouds_host(cloud: Cloud, host: &str) -> bool {
    match cloud {
        Cloud::Aws => region_of_host(host).is_some(),
        Cloud::Google => host.strip_suffix(".googleapis.com").is_some_and(|name| {
            matches!(name, "aiplatform" | "aiplatform.us.rep" | "aiplatform.eu.rep")
                || name.strip_suffix("-aiplatform").is_some_and(|region| is_name(region, "-"))
        }),
        Cloud::Azure => false,
    }
}

/// The region of one of Bedrock's hosts, or of a VPC's endpoint for it.
fn region_of_host(host: &str) -> Option<&str> {
    let name = AWS_DOMAINS.iter().find_map(|domain| host.strip_suffix(domain))?;
    let name = if host.ends_with(AWS_DOMAINS[0]) { name.split_once('.')?.1 } else { name };
    let (service, region) = name.split_once('.')?;
    let is_bedrock = matches!(service, "bedrock-runtime" | "bedrock-runtime-fips");
    (is_bedrock && is_aws_region(region)).then_some(region)
}

/// The region of a model's name that is, or ends in, an ARN.
pub(in crate::http) fn region_of_arn(model: &str) -> Option<&str> {
    let arn = model.rsplit('@').next()?.strip_prefix("arn:")?;
    arn.split(':').nth(2).filter(|region| !region.is_empty())
}

/// Words and then a number. With `s3-us-west-2` for a region, the host would be somebody's bucket.
fn is_aws_region(text: &str) -> bool {
    let Some((words, number)) = text.rsplit_once('-') else { return false };
    let is_word = |word: &str| !word.is_empty() && word.bytes().all(|b| b.is_ascii_lowercase());
    words.split('-').all(is_word)
        && !number.is_empty()
        && number.bytes().all(|b| b.is_ascii_digit())
}

fn is_name(text: &str, marks: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    text.starts_with(is_plain) && text.chars().all(|c| is_plain(c) || marks.contains(c))
}

// No test may call a cloud's own address, so these only read names.
#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_clouds_own_hosts_are_theirs() {
        for (cloud, host, is_theirs) in [
            (Cloud::Aws, "bedrock-runtime.us-east-1.amazonaws.com", true),
            (Cloud::Aws, "bedrock-runtime-fips.us-gov-west-1.amazonaws.com", true),
            (Cloud::Aws, "vpce-0a1b.bedrock-runtime.eu-west-3.vpce.amazonaws.com", true),
            (Cloud::Aws, "bedrock-runtime.s3.amazonaws.com", false),
            (Cloud::Aws, "bedrock-runtime.s3-us-west-2.amazonaws.com", false),
            (Cloud::Aws, "bedrock-runtime.us-east-1.elb.amazonaws.com", false),
            (Cloud::Aws, "bedrock-runtime.us-east-1.amazonaws.com.other.test", false),
            (Cloud::Google, "aiplatform.googleapis.com", true),
            (Cloud::Google, "europe-west4-aiplatform.googleapis.com", true),
            (Cloud::Google, "aiplatform.eu.rep.googleapis.com", true),
            (Cloud::Google, "aiplatform.storage.googleapis.com", false),
            (Cloud::Azure, "anyone.openai.azure.com", false),
        ] {
            assert_eq!(is_clouds_host(cloud, host), is_theirs, "{host}");
        }
    }
}
