//! Where models come from, and where they are kept.

mod checksum;
mod download;
pub(crate) mod files;
pub(crate) mod pins;
pub(crate) mod progress;
pub(crate) mod repo;

use self::progress::{Progress, Stage};
use crate::error::setup;
use haversack_wire::Result;
use std::path::PathBuf;
use std::sync::Arc;
use std::{env, fmt};

/// The Hugging Face hub, or a mirror of it, and the folder that holds what came from there.
///
/// Downloads have the layout of Hugging Face's own cache, so a file that its tools fetched is
/// reused. A file is used only once it matches its checksum, which is in this crate for the two
/// defaults and SmolLM2-1.7B, and otherwise comes from the hub. Processes that want the same file
/// take turns, and it is fetched once. A branch is looked up once; to follow it again, delete the
/// repository's `refs` folder.
///
/// GGUF files made from safetensors are in `$HF_HOME/haversack`. Once a hub's model is there, its
/// downloads can be deleted. A folder of your own must keep its files, since they tell when to
/// convert it again.
///
/// ```
/// use haversack_local::{Hub, Local};
///
/// let hub = Hub::from_env().home("models").on_progress(|step| println!("{step}"));
/// let provider = Local::from_hub(hub);
/// ```
#[derive(Clone)]
pub struct Hub {
    endpoint: String,
    home: Option<PathBuf>,
    downloads: Option<PathBuf>,
    token: Option<String>,
    offline: bool,
    on_progress: Arc<dyn Fn(&Progress<'_>) + Send + Sync>,
}

impl Hub {
    /// Reads `HF_ENDPOINT`, `HF_HOME`, `HF_HUB_CACHE`, `HF_TOKEN` and `HF_HUB_OFFLINE`.
    /// Progress goes to standard error.
    pub fn from_env() -> Self {
        let caches = folder_in("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
        let offline = variable("HF_HUB_OFFLINE").unwrap_or_default().to_ascii_lowercase();
        Self {
            endpoint: variable("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".into()),
            home: folder_in("HF_HOME").or_else(|| Some(caches?.join("huggingface"))),
            downloads: folder_in("HF_HUB_CACHE"),
            token: variable("HF_TOKEN"),
            offline: matches!(offline.as_str(), "1" | "true" | "yes" | "on"),
            on_progress: Arc::new(progress::to_stderr()),
        }
    }

    /// Downloads from this URL, in place of `HF_ENDPOINT`.
    #[must_use]
    pub fn endpoint(mut self, url: impl Into<String>) -> Self {
        self.endpoint = url.into();
        self
    }

    /// Keeps everything under this folder, in place of `HF_HOME` and `HF_HUB_CACHE`.
    #[must_use]
    pub fn home(mut self, folder: impl Into<PathBuf>) -> Self {
        self.home = Some(folder.into());
        self.downloads = None;
        self
    }

    /// The access token for private and gated models, in place of `HF_TOKEN`. It goes to the
    /// endpoint alone, never to a host that the endpoint redirects to. An empty one means none.
    #[must_use]
    pub fn token(mut self, token: impl AsRef<str>) -> Self {
        self.token = Some(token.as_ref().trim().to_owned()).filter(|token| !token.is_empty());
        self
    }

    /// Whether a missing file is an error rather than a download, in place of `HF_HUB_OFFLINE`.
    #[must_use]
    pub fn offline(mut self, offline: bool) -> Self {
        self.offline = offline;
        self
    }

    /// Sends progress here and not to standard error. It is called often, on the model's thread.
    #[must_use]
    pub fn on_progress(mut self, report: impl Fn(&Progress<'_>) + Send + Sync + 'static) -> Self {
        self.on_progress = Arc::new(report);
        self
    }

    pub(crate) fn report(&self, stage: Stage, subject: &str, done: u64, total: Option<u64>) {
        (self.on_progress)(&Progress { stage, subject, done, total });
    }

    /// The folder for quantised models.
    pub(crate) fn converted(&self) -> Result<PathBuf> {
        self.under_home("haversack")
    }

    fn downloads(&self) -> Result<PathBuf> {
        self.downloads.clone().map_or_else(|| self.under_home("hub"), Ok)
    }

    fn under_home(&self, name: &str) -> Result<PathBuf> {
        let missing = || setup("there is no home folder to keep models in; set HF_HOME");
        Ok(self.home.as_ref().ok_or_else(missing)?.join(name))
    }
}

impl Default for Hub {
    fn default() -> Self {
        Self::from_env()
    }
}

impl fmt::Debug for Hub {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Hub")
            .field("home", &self.home)
            .field("offline", &self.offline)
            .finish_non_exhaustive()
    }
}

/// An empty one counts as unset.
fn variable(name: &str) -> Option<String> {
    Some(env::var_os(name)?.to_string_lossy().trim().to_owned()).filter(|value| !value.is_empty())
}

fn folder_in(name: &str) -> Option<PathBuf> {
    variable(name).map(|value| expand_home(&value))
}

pub(crate) fn expand_home(path: &str) -> PathBuf {
    let expanded = path.strip_prefix("~/").and_then(|rest| Some(env::home_dir()?.join(rest)));
    expanded.unwrap_or_else(|| path.into())
}
