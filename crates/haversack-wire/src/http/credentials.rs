//! Which key a request carries. One from the environment is the process's, and so goes only where
//! the process's environment or the vendor's row sends it.

use std::borrow::Cow;

use http::header::{AUTHORIZATION, HeaderMap, HeaderName};
use url::Url;

use super::endpoint::{Endpoint, config, header_value, variable};
use super::{azure, clouds};
use crate::codec::{Auth, Body, Cloud, Protocol, Route};
use crate::connection::{EnvKey, is_secret_name};
use crate::credentials::{CredentialSource, Secret};
use crate::error::{Error, ErrorKind, Result};

const BEARER: &str = "Bearer ";

pub(super) struct Key<'a> {
    value: Cow<'a, str>,
    auth: Auth,
    /// `None` for one that the program gave.
    variable: Option<&'static str>,
}

impl Auth {
    fn header(self) -> HeaderName {
        match self {
            Self::Bearer => AUTHORIZATION,
            Self::Header(name) => HeaderName::from_static(name),
        }
    }
}

impl<'a> Endpoint<'a> {
    /// Where the request's credentials come from, unless it has a key or goes without. A cloud's
    /// ambient ones come last, and under the rules of a key from the environment.
    pub(super) fn source(&self) -> Result<Option<&'a CredentialSource>> {
        if let Some(source) = &self.settings.credentials {
            return Ok(Some(source));
        }
        let Some(ambient) = self.vendor.cloud.and_then(clouds::ambient) else { return Ok(None) };
        if self.settings.api_key.is_some()
            || self.key_in_env().is_some()
            || self.replaces(Auth::Bearer)
            || !self.is_home()
        {
            return Ok(None);
        }
        match self.settings.env_key {
            Some(EnvKey::Barred) => Err(barred("the process's own identity in this cloud")),
            _ => Ok(Some(ambient)),
        }
    }

    /// Signs a request that is otherwise complete, if its credential is one that signs.
    pub(super) fn sign(&self, url: &Url, headers: &mut HeaderMap, body: &Body) -> Result<()> {
        let Some(Secret::Aws(keys)) = self.credential.map(|it| &it.secret) else { return Ok(()) };
        if self.vendor.cloud != Some(Cloud::Aws) && self.protocol != Protocol::Bedrock {
            return Err(config("AWS's keys sign only requests to Bedrock".to_owned()));
        }
        clouds::sign(keys, &self.signing_region(url)?, url, headers, &body.clone().into_vec())
    }

    /// Adds the key for a request to `url`, or fails if it has to have one and has none.
    pub(super) fn authorize(&self, url: &Url, headers: &mut HeaderMap) -> Result<()> {
        let Some(key) = self.key() else {
            let is_missing = self.credential.is_none() && self.needs_key(url);
            return if is_missing { Err(self.missing_key()) } else { Ok(()) };
        };
        if let Some(name) = key.variable {
            if self.settings.env_key == Some(EnvKey::Barred) {
                return Err(barred(name));
            }
            // They name the account of the process's key, which is not that of a tenant's.
            for (source, name) in self.vendor.header_variables {
                if let Some(value) = variable(source) {
                    headers.insert(*name, header_value(value, source, false)?);
                }
            }
        }
        let value = match key.auth {
            Auth::Bearer => {
                String::with_capacity(BEARER.len() + key.value.len()) + BEARER + &key.value
            }
            Auth::Header(_) => key.value.into_owned(),
        };
        let value = header_value(value, key.variable.unwrap_or("the API key"), true)?;
        // Claude on Azure reads Anthropic's header, and a gateway before it reads Azure's.
        if self.vendor.has_deployments()
            && self.protocol == Protocol::Anthropic
            && key.auth != Auth::Bearer
        {
            headers.insert("x-api-key", value.clone());
        }
        headers.insert(key.auth.header(), value);
        Ok(())
    }

    pub(super) fn key(&self) -> Option<Key<'a>> {
        let given = match self.credential.map(|it| &it.secret) {
            Some(Secret::Bearer(token)) => {
                return Some(Key { value: token.into(), auth: Auth::Bearer, variable: None });
            }
            Some(Secret::Aws(_)) => return None,
            Some(Secret::ApiKey(key)) => Some(key.as_str()),
            None => self.settings.api_key.as_deref().map(str::trim),
        };
        match given {
            // A tenant's empty key must not be made up for with the process's own.
            Some("") => None,
            Some(key) => {
                let auth = self.auth(self.vendor.keys.first().map(|(_, auth)| *auth));
                Some(Key { value: key.into(), auth, variable: None })
            }
            None => self.key_in_env().filter(|key| !self.replaces(key.auth) && self.is_home()),
        }
    }

    fn key_in_env(&self) -> Option<Key<'a>> {
        self.vendor.keys.iter().find_map(|(name, auth)| {
            let value = variable(name)?.into();
            Some(Key { value, auth: self.auth(Some(*auth)), variable: Some(name) })
        })
    }

    /// How a key is sent here, if the vendor sends it as `usual` on its own protocol.
    fn auth(&self, usual: Option<Auth>) -> Auth {
        // Anthropic and Google take a bearer token on their OpenAI-compatible endpoints.
        let is_guest = matches!(self.vendor.protocol, Protocol::Anthropic | Protocol::Gemini)
            && self.protocol != self.vendor.protocol;
        usual.filter(|_| !is_guest).unwrap_or(match self.protocol {
            Protocol::Anthropic => Auth::Header("x-api-key"),
            Protocol::Gemini => Auth::Header("x-goog-api-key"),
            _ => Auth::Bearer,
        })
    }

    /// Whether a header of the program's takes the place of the environment's key, which is sent so.
    fn replaces(&self, auth: Auth) -> bool {
        match self.settings.env_key {
            Some(EnvKey::Allowed) => {
                self.settings.headers.iter().any(|(name, _)| auth.header() == name.trim())
            }
            _ => self.settings.has_key_header(),
        }
    }

    /// Whether a key that is meant for this endpoint may go to `url`. It may if there is no other address.
    pub(super) fn is_at(&self, url: &str) -> bool {
        let Ok(own) = self.base_url() else {
            // Only its region is unknown.
            return !self.has_regions() || Url::parse(url).is_ok_and(|url| self.is_vendors(&url));
        };
        Url::parse(url).is_ok_and(|url| {
            (self.is_vendors(&own) && self.is_vendors(&url)) || self.is_same_api(own, url)
        })
    }

    /// Whether the base URL is the vendor's own, or the one in the vendor's variable.
    fn is_home(&self) -> bool {
        let Some(given) = &self.settings.base_url else {
            return self.vendor.host().is_some()
                || self.has_regions()
                || self.url_in_env().is_some();
        };
        let Ok(given) = Url::parse(given.trim()) else { return false };
        let named = self.url_in_env().and_then(|(_, url)| Url::parse(&url).ok());
        self.is_vendors(&given) || named.is_some_and(|named| self.is_same_api(given, named))
    }

    fn has_regions(&self) -> bool {
        matches!(self.vendor.cloud, Some(Cloud::Aws | Cloud::Google))
    }

    /// Regional hosts, such as `eu.api.openai.com`, count.
    fn is_vendors(&self, url: &Url) -> bool {
        let region = self.vendor.host().and_then(|host| url.host_str()?.strip_suffix(host));
        let of_cloud = self.vendor.cloud.zip(url.host_str());
        (region.is_some_and(|region| region.is_empty() || region.ends_with('.'))
            || of_cloud.is_some_and(|(cloud, host)| clouds::is_clouds_host(cloud, host)))
            && url.scheme() == "https"
            && url.port().is_none()
    }

    /// An origin is not enough: gateways tell their customers apart by the path.
    fn is_same_api(&self, one: Url, other: Url) -> bool {
        let [one, other] = [one, other].map(|url| self.join(url, &Route::new("")));
        let path = if self.vendor.has_deployments() { azure::resource } else { Url::path };
        one.origin() == other.origin() && path(&one) == path(&other)
    }

    /// Whether `url` is sure to refuse a request without a key, and no header can stand for one.
    #[cold]
    fn needs_key(&self, url: &Url) -> bool {
        let is_azures = || url.host_str().is_some_and(|host| host.ends_with(".azure.com"));
        (self.is_vendors(url) || (self.vendor.has_deployments() && is_azures()))
            && !self.settings.headers.iter().any(|(name, _)| is_secret_name(name))
    }

    #[cold]
    pub(super) fn missing_key(&self) -> Error {
        let names: Vec<&str> = self.vendor.keys.iter().map(|(name, _)| *name).collect();
        let withheld = self.key_in_env().and_then(|key| key.variable).filter(|_| !self.is_home());
        let message = match withheld {
            _ if self.settings.api_key.is_some() => {
                "the API key that was given is empty".to_owned()
            }
            Some(name) => format!(
                "{name} is not sent to this address; put the address in {}, or give the model an \
                 `api_key`",
                self.vendor.url_variables.join(" or ")
            ),
            None if names.is_empty() => "no API key: give the model an `api_key`".to_owned(),
            None => {
                format!("no API key: set {}, or give the model an `api_key`", names.join(" or "))
            }
        };
        let ambient = match self.vendor.cloud.filter(|_| self.settings.api_key.is_none()) {
            Some(_) if !self.is_home() => {
                "; the cloud's ambient credentials go only to its own address, or the one in its variable"
            }
            Some(Cloud::Google) => "; Google's own credentials need haversack's feature `vertex`",
            Some(Cloud::Azure) => "; Entra's credentials need haversack's feature `entra`",
            Some(Cloud::Aws) | None => "",
        };
        let message = message + ambient;
        Error::new(ErrorKind::Auth, message)
    }
}

#[cold]
fn barred(variable: &str) -> Error {
    let message = format!(
        "this model follows one that has a key of its own, so {variable} is not spent unasked; give \
         it an `api_key`, or allow that with `key_from_env()`"
    );
    Error::new(ErrorKind::Auth, message)
}

// No test may call a vendor's own address. These build headers and have no means of sending them.
#[cfg(test)]
mod tests {
    use super::*;
    use crate::codec::{Quirks, Vendor};
    use crate::connection::Connection;
    use crate::providers::vendors::VENDORS;

    const HOSTED: Vendor = Vendor {
        name: "acme",
        base_url: "https://api.acme.test/v1",
        url_variables: &["AN_ADDRESS_THAT_IS_NOT_SET"],
        keys: &[("A_KEY_THAT_IS_NOT_SET", Auth::Bearer)],
        chat: Quirks { ..VENDORS[0].chat },
        ..VENDORS[0]
    };
    /// Cargo sets this variable for every test.
    const KEYED: Vendor = Vendor { keys: &[("CARGO_PKG_NAME", Auth::Bearer)], ..HOSTED };

    fn has_key(vendor: &'static Vendor, connection: &Connection) -> Result<bool> {
        let settings = connection.settings();
        let endpoint = Endpoint {
            keeps_raw: false,
            provider: "acme",
            vendor,
            protocol: vendor.protocol,
            settings,
            credential: None,
        };
        let route = Route::new("responses");
        Ok(endpoint.headers(&*endpoint.address(&route)?, &route)?.contains_key(AUTHORIZATION))
    }

    #[test]
    fn a_missing_key_names_its_variable_unless_something_can_stand_for_it() {
        let error = has_key(&HOSTED, &Connection::new()).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Auth);
        assert!(error.message().contains("set A_KEY_THAT_IS_NOT_SET"), "{error}");
        let error = has_key(&HOSTED, &Connection::new().api_key(" ")).unwrap_err();
        assert!(error.message().contains("empty"));
        assert!(has_key(&HOSTED, &Connection::new().header("authorization", "Token a")).unwrap());
        assert!(!has_key(&HOSTED, &Connection::new().base_url("http://localhost/v1")).unwrap());
    }

    #[test]
    fn the_environments_key_goes_to_the_vendor_and_to_no_lookalike() {
        assert!(has_key(&KEYED, &Connection::new()).unwrap());
        for (url, is_sent) in [
            ("https://api.acme.test/beta", true),
            ("https://EU.api.acme.test:443/v1", true),
            ("http://api.acme.test/v1", false),
            ("https://api.acme.test:8443/v1", false),
            ("https://notapi.acme.test/v1", false),
            ("https://api.acme.test.other.test/v1", false),
            ("https://other.test/api.acme.test", false),
        ] {
            assert_eq!(
                has_key(&KEYED, &Connection::new().base_url(url)).unwrap(),
                is_sent,
                "{url}"
            );
        }
    }

    #[test]
    fn a_local_servers_usual_port_is_not_the_vendors_address() {
        const LOCAL: Vendor = Vendor { base_url: "http://localhost:8080/v1", ..KEYED };
        assert!(!has_key(&LOCAL, &Connection::new()).unwrap());
    }
}
