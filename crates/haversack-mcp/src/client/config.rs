//! The `mcpServers` file that desktop programs and editors keep.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use haversack::{BoxFuture, Error, ErrorKind, Result};
use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::{Client, HttpConnector, RemoteTool, StdioConnector};

/// The servers of an `mcpServers` file. It names programs to run, so trust it as you would a script.
///
/// ```
/// use haversack_mcp::Config;
///
/// let config = Config::parse(r#"{"mcpServers": {
///     "git": {"command": "uvx", "args": ["mcp-server-git"]},
///     "tracker": {"url": "https://example.com/mcp", "headers": {"Authorization": "Bearer ${TOKEN}"}}
/// }}"#)?;
/// assert!(config.names().eq(["git", "tracker"]));
/// # async { let tools = config.tools().await; };
/// # Ok::<_, haversack::Error>(())
/// ```
///
/// | key | |
/// |---|---|
/// | `mcpServers`, or `servers` | the servers by name |
/// | `command`, `args`, `env`, `cwd` | a child process. A relative `cwd` starts at the file's folder. |
/// | `url` (or `serverUrl`, `httpUrl`), `headers` | a server over streamable HTTP |
/// | `type` | `stdio` or `http`, if given. The older `sse` is not spoken. |
/// | `disabled`, `enabled` | leave a server out |
/// | `includeTools`, `excludeTools` (or `disabledTools`) | which tools [`Config::tools`] takes |
///
/// `${NAME}`, `${env:NAME}` and `${NAME:-default}` are variables of the environment. Comments,
/// trailing commas, and UTF-16 with its mark are read. Keys of other programs are passed over.
#[derive(Clone)]
pub struct Config {
    servers: BTreeMap<String, Value>,
    folder: PathBuf,
}

/// How to reach one of a [`Config`]'s servers. Await it, or take the connector out to add to it.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[must_use = "the connection is opened when this is awaited"]
pub enum Connector {
    /// A child process.
    Stdio(StdioConnector),
    /// A server over HTTP.
    Http(HttpConnector),
}

#[derive(Deserialize)]
struct File {
    #[serde(rename = "mcpServers", alias = "servers")]
    servers: Option<Servers>,
}

/// A block that was copied and not renamed would silently replace the first.
struct Servers(BTreeMap<String, Value>);

impl<'de> Deserialize<'de> for Servers {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(BTreeMap::new()))
    }
}

impl<'de> Visitor<'de> for Servers {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object of servers by name")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((name, server)) = map.next_entry::<String, Value>()? {
            if self.0.insert(name.clone(), server).is_some() {
                return Err(de::Error::custom(format!("two servers are called `{name}`")));
            }
        }
        Ok(self)
    }
}

impl Config {
    /// Reads a file.
    ///
    /// # Errors
    /// [`ErrorKind::Config`], with the cause and its line. What is wrong with one server is told
    /// when that server is asked for.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let unfit = |why: &str| invalid(format!("cannot read `{}`: {why}", path.display()));
        let bytes = std::fs::read(path).map_err(|error| unfit(&error.to_string()))?;
        let (text, _, is_garbled) = encoding_rs::UTF_8.decode(&bytes);
        if is_garbled || text.contains('\0') {
            return Err(unfit("its encoding is not UTF-8; save it as that"));
        }
        let config = Self::parse(&text).map_err(|error| unfit(error.message()))?;
        Ok(Self { folder: path.parent().unwrap_or(path).into(), ..config })
    }

    /// Reads the text of such a file.
    ///
    /// # Errors
    /// As [`Config::load`].
    pub fn parse(text: &str) -> Result<Self> {
        // Without these, the backslashes of a path on Windows could be lost.
        let options = jsonc_parser::ParseOptions {
            allow_extended_string_escapes: false,
            allow_missing_commas: false,
            ..Default::default()
        };
        let text = text.trim_start_matches('\u{feff}');
        let file: Option<File> = jsonc_parser::parse_to_serde_value(text, &options)
            .map_err(|error| invalid(format!("it is no list of MCP servers in JSON: {error}")))?;
        let servers = file.and_then(|file| file.servers);
        let mut servers = servers.ok_or_else(|| invalid("it has no `mcpServers`".into()))?.0;
        let says = |flag: &Value, what: bool| {
            flag.as_bool().or_else(|| flag.as_str()?.parse().ok()) == Some(what)
        };
        servers.retain(|_, it| !says(&it["disabled"], true) && !says(&it["enabled"], false));
        Ok(Self { servers, folder: PathBuf::new() })
    }

    /// The names of the servers that are not disabled, in alphabetical order.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.servers.keys().map(String::as_str)
    }

    /// How to reach the server `name`.
    ///
    /// # Errors
    /// [`ErrorKind::Config`] if there is none, its entry is malformed or a variable is not set.
    pub fn connector(&self, name: &str) -> Result<Connector> {
        let entry = self.servers.get(name).ok_or("is not in the file, or is disabled".to_owned());
        let connector = entry.and_then(|entry| Entry(entry).connector(&self.folder));
        connector.map_err(|why| unfit_server(name, &why))
    }

    /// Connects to all the servers at once, and gives their tools, each with its server's name and
    /// `_` before its own.
    ///
    /// # Errors
    /// If any server fails; the error names it.
    pub async fn tools(&self) -> Result<Vec<RemoteTool>> {
        let mut listings = Vec::new();
        for (name, entry) in &self.servers {
            let connector = self.connector(name)?;
            let keep = Entry(entry).filter().map_err(|why| unfit_server(name, &why))?;
            let named = move |error: Error| {
                Error::new(error.kind(), format!("`{name}`: {}", error.message()))
            };
            listings.push(async move {
                let client = connector.await.map_err(named)?;
                client.tools().prefix(format!("{name}_")).filter(keep).await.map_err(named)
            });
        }
        Ok(futures_util::future::try_join_all(listings).await?.concat())
    }
}

/// One server. Its errors are sentences about it, and quote no value, which may be a key.
struct Entry<'a>(&'a Value);

impl Entry<'_> {
    fn connector(&self, folder: &Path) -> Result<Connector, String> {
        let url = ["url", "serverUrl", "httpUrl"].into_iter().find(|key| !self.0[key].is_null());
        let kind = self.text("type")?.unwrap_or_default().trim().to_ascii_lowercase();
        match (self.text("command")?, url, kind.as_str()) {
            (_, _, "sse") => Err("has the type `sse`; give its address for streamable HTTP".into()),
            (Some(_), Some(_), _) => Err("has both a `command` and a `url`".into()),
            (None, None, _) => Err("has neither a `command` nor a `url`".into()),
            (Some(_), None, _) if !self.0["envFile"].is_null() => {
                Err("has an `envFile`, which is not read; use `env`".into())
            }
            (Some(command), None, "" | "stdio" | "local") => {
                let mut stdio = Client::stdio(command).args(self.list("args")?.unwrap_or_default());
                if let Some(directory) = self.text("cwd")? {
                    stdio = stdio.current_dir(folder.join(directory));
                }
                let env = self.pairs("env")?.into_iter();
                Ok(Connector::Stdio(env.fold(stdio, |it, (name, value)| it.env(name, value))))
            }
            (None, Some(key), kind) if matches!(kind, "" | "remote") || kind.ends_with("http") => {
                let http = Client::http(self.text(key)?.unwrap_or_default());
                let headers = self.pairs("headers")?.into_iter();
                Ok(Connector::Http(headers.fold(http, |it, (name, value)| it.header(name, value))))
            }
            (.., kind) => Err(format!("has the type `{kind}`, which does not fit its other keys")),
        }
    }

    fn filter(&self) -> Result<impl Fn(&str) -> bool + Send + Sync + use<>, String> {
        let included = self.list("includeTools")?;
        let mut excluded = self.list("excludeTools")?.unwrap_or_default();
        excluded.extend(self.list("disabledTools")?.unwrap_or_default());
        Ok(move |name: &str| {
            let is_in = |names: &Vec<String>| names.iter().any(|it| it == name);
            included.as_ref().is_none_or(is_in) && !is_in(&excluded)
        })
    }

    fn text(&self, key: &str) -> Result<Option<String>, String> {
        Some(&self.0[key]).filter(|it| !it.is_null()).map(|value| text(key, value)).transpose()
    }

    fn list(&self, key: &str) -> Result<Option<Vec<String>>, String> {
        match &self.0[key] {
            Value::Null => Ok(None),
            Value::Array(items) => items.iter().map(|it| text(key, it).map(Some)).collect(),
            _ => Err(format!("has `{key}` that is no list")),
        }
    }

    fn pairs(&self, key: &str) -> Result<Vec<(String, String)>, String> {
        match &self.0[key] {
            Value::Null => Ok(Vec::new()),
            Value::Object(fields) => {
                let given = fields.iter().filter(|(_, value)| !value.is_null());
                given.map(|(name, value)| Ok((name.clone(), text(name, value)?))).collect()
            }
            _ => Err(format!("has `{key}` that is no object")),
        }
    }
}

fn text(key: &str, value: &Value) -> Result<String, String> {
    match value {
        Value::String(text) => expanded(text),
        // As a number, version 3.10 is 3.1.
        Value::Number(number) if number.is_f64() => Err(format!("needs quotes in `{key}`")),
        Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
        _ => Err(format!("has something in `{key}` that is no text")),
    }
}

/// A bare `$`, as in a password, stays. What a variable holds is not expanded again.
fn expanded(mut text: &str) -> Result<String, String> {
    let mut whole = String::new();
    while let Some((before, rest)) = text.split_once("${")
        && let Some((inside, after)) = rest.split_once('}')
    {
        let (name, default) =
            inside.split_once(":-").map_or((inside, None), |it| (it.0, Some(it.1)));
        let name = name.strip_prefix("env:").unwrap_or(name);
        let set = std::env::var(name).ok().filter(|value| !value.is_empty() || default.is_none());
        let value = set.as_deref().or(default);
        whole.extend([
            before,
            value.ok_or(format!("needs the variable `{name}`, which is not set"))?,
        ]);
        text = after;
    }
    Ok(whole + text)
}

fn invalid(message: String) -> Error {
    Error::new(ErrorKind::Config, message)
}

fn unfit_server(name: &str, why: &str) -> Error {
    invalid(format!("the MCP server `{name}` {why}"))
}

impl IntoFuture for Connector {
    type Output = Result<Client>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        match self {
            Self::Stdio(connector) => connector.into_future(),
            Self::Http(connector) => connector.into_future(),
        }
    }
}

// Its values may be keys.
impl fmt::Debug for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.names()).finish()
    }
}
