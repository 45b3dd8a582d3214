//! Keeping requests for a check against the vendors' own request types.

use std::fs::OpenOptions;
use std::io::Write;

use haversack::Protocol;
use serde_json::json;

use crate::server::Received;

/// Appends `request` as a line of JSON to the file that `HAVERSACK_REQUESTS_OUT` names, if it is set.
/// Those to Bedrock, which have another checker, go to `HAVERSACK_BEDROCK_REQUESTS_OUT`.
pub fn export(name: &str, protocol: Protocol, request: &Received) {
    let variable = match protocol {
        Protocol::Bedrock => "HAVERSACK_BEDROCK_REQUESTS_OUT",
        _ => "HAVERSACK_REQUESTS_OUT",
    };
    let Some(path) = std::env::var_os(variable) else { return };
    let api = protocol.name();
    let body = request.json();
    let mut line = json!({"name": name, "api": api, "path": request.path, "body": body});
    if protocol == Protocol::Bedrock {
        // A signature covers the very bytes.
        line["headers"] = json!(request.headers);
        line["text"] = json!(request.body);
    }
    let file = OpenOptions::new().create(true).append(true).open(path);
    // One write, so that the lines of parallel tests do not mix.
    let written = file.and_then(|mut file| file.write_all(format!("{line}\n").as_bytes()));
    written.expect("the variable names a file that can be written");
}
