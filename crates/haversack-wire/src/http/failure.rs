//! Naming the cause when a request gets no response, or only a part of one.

use std::error::Error as StdError;
use std::io;

use super::endpoint::Endpoint;
use super::proxy;
use crate::codec::cut_stream;
use crate::error::{BoxError, Error, ErrorKind};

type Cause = dyn StdError + 'static;

#[cold]
pub(super) fn no_response(endpoint: &Endpoint<'_>, error: BoxError) -> Error {
    let error = match error.downcast::<Error>() {
        Ok(own) => return *own,
        Err(error) => error,
    };
    // Only the origin is shown: the rest of a URL may hold a key.
    let origin = endpoint.base_url().map(|url| url.origin().ascii_serialization());
    let origin = origin.unwrap_or_default();
    let is_built_in = endpoint.settings.client.is_none();
    let proxy = proxy::first_variable().filter(|_| is_built_in);
    let proxy =
        proxy.map(|name| format!(" ({name} is set; see also NO_PROXY)")).unwrap_or_default();
    if is_distrust(&*error) {
        let advice = match is_built_in {
            true => {
                "install the system's root certificates and any of your own, or on Linux name \
                 their file in SSL_CERT_FILE"
            }
            false => "check the root certificates of your HTTP client",
        };
        let message = format!("cannot trust the certificate of {origin}{proxy}; {advice}");
        return Error::new(ErrorKind::Connection, message)
            .with_retryable(false)
            .with_source(redacted(endpoint, error));
    }
    let is_connect =
        causes(&*error).filter_map(Cause::downcast_ref).any(reqwest::Error::is_connect);
    let (kind, message) = match (is_connect, is_timeout(&*error)) {
        (true, true) if is_built_in => (
            ErrorKind::Timeout,
            format!("no connection to {origin} within the model's `connect_timeout`{proxy}"),
        ),
        (_, true) => (ErrorKind::Timeout, format!("the request to {origin} timed out")),
        (true, false) => (
            ErrorKind::Connection,
            format!(
                "cannot connect to {origin}; check the base URL and that the server is up{proxy}"
            ),
        ),
        (false, false) => (ErrorKind::Connection, format!("{origin} gave no HTTP response{proxy}")),
    };
    Error::new(kind, message).with_source(redacted(endpoint, error))
}

#[cold]
pub(super) fn broken_body(endpoint: &Endpoint<'_>, error: BoxError) -> Error {
    match error.downcast::<Error>() {
        Ok(own) => *own,
        Err(error) if is_timeout(&*error) => {
            Error::new(ErrorKind::Timeout, "the connection timed out during the reply")
                .with_source(redacted(endpoint, error))
        }
        Err(error) if is_undecodable(&*error) => {
            let message = "the reply is marked as compressed, but cannot be decompressed; check \
                           the `Content-Encoding` that the server or gateway sets";
            Error::new(ErrorKind::Protocol, message).with_source(redacted(endpoint, error))
        }
        Err(error) => cut_stream().with_source(redacted(endpoint, error)),
    }
}

pub(super) fn unsendable(why: impl Into<BoxError>) -> Error {
    Error::new(ErrorKind::Config, "the address cannot be sent over HTTP").with_source(why)
}

/// reqwest wraps a decoder's error itself, while one of the connection comes through hyper's.
fn is_undecodable(error: &Cause) -> bool {
    let inner = causes(error).find(|cause| !cause.is::<reqwest::Error>());
    let of_decoder = inner.and_then(Cause::downcast_ref::<io::Error>);
    error.is::<reqwest::Error>()
        && of_decoder.is_some_and(|error| error.kind() == io::ErrorKind::InvalidData)
}

/// `error`, or only its words if a client of the user's own has put a key among them.
fn redacted(endpoint: &Endpoint<'_>, error: BoxError) -> BoxError {
    let words = Vec::from_iter(causes(&*error).map(ToString::to_string)).join(": ");
    let clean = endpoint.redact(&words);
    if clean == words { error } else { clean.into() }
}

/// Whether the `error` of a client from `client_builder` comes of a certificate that is not trusted,
/// or of having no roots at all. Trying again does not mend that.
#[cfg_attr(not(feature = "reqwest-0-13"), allow(unreachable_pub))]
pub fn is_distrust(error: &(dyn StdError + 'static)) -> bool {
    let mut of_tls = causes(error).filter_map(Cause::downcast_ref);
    of_tls.any(|it| matches!(it, &rustls::Error::InvalidCertificate(_) | rustls::Error::General(_)))
}

fn is_timeout(error: &Cause) -> bool {
    let mut of_io = causes(error).filter_map(Cause::downcast_ref::<io::Error>);
    of_io.any(|error| error.kind() == io::ErrorKind::TimedOut)
        || causes(error).filter_map(Cause::downcast_ref).any(reqwest::Error::is_timeout)
}

fn causes(error: &Cause) -> impl Iterator<Item = &Cause> {
    std::iter::successors(Some(error), |&error| match error.downcast_ref::<io::Error>() {
        // The `source` of an I/O error skips the error that it wraps.
        Some(error) => error.get_ref().map(|inner| inner as &Cause),
        None => error.source(),
    })
}
