//! Keeping requests for a check against the vendors' own request types.

use std::fs::OpenOptions;
use std::io::Write;

use haversack::Protocol;
use serde_json::json;

use crate::server::Received;

/// Appends `request` as a line of JSON to the file that `HAVERSACK_REQUESTS_OUT` names, if it is set.
pub fn export(name: &str, protocol: Protocol, request: &Received) {
    let Some(path) = std::env::var_os("HAVERSACK_REQUESTS_OUT") else { return };
    let (api, body) = (protocol.name(), request.json());
    let line = json!({"name": name, "api": api, "path": request.path, "body": body});
    let file = OpenOptions::new().create(true).append(true).open(path);
    // One write, so that the lines of parallel tests do not mix.
    let written = file.and_then(|mut file| file.write_all(format!("{line}\n").as_bytes()));
    written.expect("HAVERSACK_REQUESTS_OUT names a file that can be written");
}
