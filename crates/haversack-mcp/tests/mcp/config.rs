//! The `mcpServers` file.

use haversack::{ErrorKind, Result, tools};
use haversack_mcp::Config;
use serde_json::{Value, json};

use crate::stdio::{CHILD_ARGS, ROLE};
use crate::{shop, text};

fn load(bytes: impl AsRef<[u8]>) -> Result<Config> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("mcp.json"), bytes).unwrap();
    Config::load(folder.path().join("mcp.json"))
}

#[tokio::test]
async fn its_servers_give_their_tools() {
    let url = shop::listen(shop::server(shop::tools())).await;
    let file = json!({"mcpServers": {
        "near": {
            "command": std::env::current_exe().unwrap(),
            "args": CHILD_ARGS,
            "env": {ROLE: "shop", "PORT": 80, "WORD": "pa$$ ${env:CARGO_PKG_NAME} ${HAVERSACK_UNSET:-é}"},
            "includeTools": ["process"],
            "autoApprove": [],
        },
        "far": {"type": "http", "url": url, "headers": {"x-account": "${CARGO_PKG_NAME}"}, "disabledTools": ["refund"]},
        "off": {"command": "${HAVERSACK_UNSET}", "disabled": true},
    }});
    let remote = load(file.to_string()).unwrap().tools().await.unwrap();
    let has = |name: &str| remote.iter().any(|tool| tool.name() == name);
    assert!(has("far_echo") && !has("far_refund") && !has("near_echo"));

    let tools = tools![..remote];
    assert_eq!(text(&tools, "far_who_am_i", json!({})).await, "haversack-mcp");
    let process: Value = text(&tools, "near_process", json!({})).await.parse().unwrap();
    assert_eq!(process["env"]["PORT"], "80");
    assert_eq!(process["env"]["WORD"], "pa$$ haversack-mcp é");
}

#[test]
fn it_is_read_as_people_save_it() {
    let clean = "{\n\"mcpServers\": {\n\"café\": {\"command\": \"uvx\"}\n}\n}\n";
    let utf_16 = |order: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{clean}").encode_utf16().flat_map(order).collect()
    };
    for bytes in [
        format!("\u{feff}{}", clean.replace('\n', "\r\n")).into_bytes(),
        clean.replace("}\n}", "}, // the last\n} /* of all */,").into_bytes(),
        clean.replace("mcpServers", "servers").into_bytes(),
        utf_16(u16::to_le_bytes),
        utf_16(u16::to_be_bytes),
    ] {
        let config = load(bytes).unwrap();
        assert!(config.names().eq(["café"]) && config.connector("café").is_ok());
    }
}

#[test]
fn what_is_wrong_is_named() {
    let entry = |entry: &str| format!(r#"{{"mcpServers": {{"a": {entry}}}}}"#).into_bytes();
    for (bytes, words) in [
        (b"".to_vec(), "no `mcpServers`"),
        (b"{\"mcpServers\": {\"caf\xe9\": {}}}".to_vec(), "UTF-8"),
        (entry("\n{\"command\": \"C:\\Users\\me\"}"), "line 2"),
        (entry(r#"{}, "a": {}"#), "two servers are called `a`"),
        (entry("{}"), "neither"),
        (entry("3"), "neither"),
        (entry(r#"{"command": "x", "args": "-y pkg"}"#), "`args`"),
        (entry(r#"{"command": "x", "args": [3.10]}"#), "quotes"),
        (
            entry(r#"{"command": "x", "env": {"KEY": "hunter2${HAVERSACK_UNSET}"}}"#),
            "`HAVERSACK_UNSET`",
        ),
        (entry(r#"{"type": "sse", "url": "hunter2"}"#), "streamable HTTP"),
    ] {
        let error = load(bytes).and_then(|config| config.connector("a")).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Config);
        assert!(error.message().contains(words) && !error.message().contains("hunter2"), "{error}");
    }
}
