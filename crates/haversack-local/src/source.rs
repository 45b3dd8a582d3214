//! From a model's name to its files on this machine.

use crate::error::{disk, not_found, setup, unusable};
use crate::hub::progress::Stage;
use crate::hub::repo::{Repo, is_plain_name};
use crate::hub::{Hub, expand_home, files};
use crate::llama::checkpoint::Checkpoint;
use crate::llama::config::Config;
use crate::llama::convert::{Quantization, convert};
use crate::llama::tokenizer::{SETTINGS_FILE, TEMPLATE_FILE};
use crate::weights::{self, INDEX_FILE, SINGLE_FILE, read_json};
use crate::worker::Wanted;
use haversack_wire::Result;
use ring::digest::{Context, SHA256};
use std::fs::{self, File};
use std::path::{Path, PathBuf};

/// Raised whenever `convert` would write something else, so that older files are not used.
const CONVERSION_VERSION: u32 = 1;

pub(crate) enum Source<'a> {
    Path(PathBuf),
    Hub { repo: &'a str, file: Option<&'a str>, revision: Option<&'a str> },
}

impl<'a> Source<'a> {
    /// A path that exists, or else `OWNER/REPO`, with an optional `/FILE.gguf` and `@REVISION`.
    pub(crate) fn parse(name: &'a str) -> Result<Self> {
        let path = expand_home(name);
        if path.exists() {
            return Ok(Self::Path(path));
        }
        let (id, revision) = name.split_once('@').map_or((name, None), |(a, b)| (a, Some(b)));
        let (repo, file) = match id.match_indices('/').nth(1) {
            Some((at, _)) => (&id[..at], Some(&id[at + 1..])),
            None => (id, None),
        };
        let on_hub = repo.contains('/')
            && !repo.ends_with(".gguf")
            && id.split('/').chain(revision).all(is_plain_name)
            && file.is_none_or(|file| file.ends_with(".gguf"));
        on_hub.then_some(Self::Hub { repo, file, revision }).ok_or_else(|| {
            not_found(format!(
                "there is no file or folder `{name}`, and a model on the hub is named \
                 `OWNER/REPO`, `OWNER/REPO@REVISION` or `OWNER/REPO/FILE.gguf`"
            ))
        })
    }
}

/// What is wanted of a language model's files.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Need {
    /// A GGUF file, or a folder of safetensors that need no quantising.
    Loadable,
    OneFile,
}

/// A language model, downloaded and converted as far as need be.
pub(crate) fn language_model(
    name: &str,
    hub: &Hub,
    quantization: Quantization,
    need: Need,
    wanted: Wanted<'_>,
) -> Result<PathBuf> {
    let conversion = |key: String| Conversion { name, hub, key, need, wanted };
    let read_config = |folder: &Path| Config::read(folder).map_err(|error| unusable(name, &error));
    match Source::parse(name)? {
        Source::Path(file) if !file.is_dir() => Ok(file),
        Source::Path(folder) if !is_convertible(&folder)? => only_gguf_in(&folder),
        Source::Path(folder) => {
            let quantization = quantization.for_family(read_config(&folder)?.is_granite());
            conversion(format!("folder-{}", fingerprint(&folder)?))
                .once(quantization, || Ok(folder))
        }
        Source::Hub { repo, file: Some(file), revision } => {
            Repo::open(hub, repo, revision, file, wanted)?.fetch(file)
        }
        Source::Hub { repo: id, file: None, revision } => {
            let repo = Repo::open(hub, id, revision, "config.json", wanted)?;
            let conversion = conversion(format!("{}-{}", id.replace('/', "--"), repo.commit()));
            if !repo.has("config.json")
                && let Some(file) = conversion.made_earlier(quantization)?
            {
                return Ok(file);
            }
            // A model that cannot run is refused before its gigabytes are fetched.
            repo.fetch("config.json")?;
            let config = read_config(&repo.folder())?;
            conversion.once(quantization.for_family(config.is_granite()), || {
                repo.fetch("tokenizer.json")?;
                if config.is_granite() {
                    fetch_template(&repo)?;
                }
                fetch_weights(&repo, name)
            })
        }
    }
}

fn fetch_template(repo: &Repo<'_>) -> Result<()> {
    // Looking on the disk first keeps a model that has all its files off the network.
    let settings = read_json::<serde_json::Value>(&repo.folder().join(SETTINGS_FILE));
    let in_settings = settings.is_ok_and(|settings| settings["chat_template"].is_string());
    if !in_settings && !repo.fetch_if_present(TEMPLATE_FILE)? {
        repo.fetch(SETTINGS_FILE)?;
    }
    Ok(())
}

/// Fetches the safetensors, in one piece or several, and returns their folder.
pub(crate) fn fetch_weights(repo: &Repo<'_>, name: &str) -> Result<PathBuf> {
    let listed = repo.has(INDEX_FILE)
        || repo.fetch_if_present(SINGLE_FILE)?
        || repo.fetch_if_present(INDEX_FILE)?;
    if !listed {
        return Err(repo.lacks(SINGLE_FILE));
    }
    for file in weights::files(&repo.folder()).map_err(|error| unusable(name, &error))? {
        repo.fetch(&file)?;
    }
    Ok(repo.folder())
}

struct Conversion<'a> {
    name: &'a str,
    hub: &'a Hub,
    /// Stands for the model's files, as they are now.
    key: String,
    need: Need,
    wanted: Wanted<'a>,
}

impl Conversion<'_> {
    fn target(&self, quantization: Quantization) -> Result<PathBuf> {
        let file = format!("{}-{quantization:?}-v{CONVERSION_VERSION}.gguf", self.key);
        Ok(self.hub.converted()?.join(file))
    }

    /// The converted file of a model whose downloads have been deleted since.
    fn made_earlier(&self, quantization: Quantization) -> Result<Option<PathBuf>> {
        if quantization != Quantization::Auto {
            return Ok(Some(self.target(quantization)?).filter(|file| file.exists()));
        }
        for is_granite in [true, false] {
            let file = self.target(quantization.for_family(is_granite))?;
            if Checkpoint::open(&file).is_ok_and(|model| model.is_granite() == is_granite) {
                return Ok(Some(file));
            }
        }
        Ok(None)
    }

    /// The converted file, made from `folder` if it is needed and no process has made it yet.
    fn once(
        &self,
        quantization: Quantization,
        folder: impl FnOnce() -> Result<PathBuf>,
    ) -> Result<PathBuf> {
        let Self { name, hub, need, wanted, .. } = *self;
        let target = self.target(quantization)?;
        if target.exists() {
            return Ok(target);
        }
        let folder = folder()?;
        if quantization == Quantization::Off && need == Need::Loadable {
            return Ok(folder);
        }
        let on_wait = || hub.report(Stage::Waiting, name, 0, None);
        let _lock = files::lock(&target.with_extension("lock"), wanted, on_wait)?;
        if !target.exists() {
            let draft = target.with_extension("incomplete");
            let file = File::create(&draft).map_err(|error| disk(&draft, &error))?;
            let progress = |done, total| hub.report(Stage::Quantizing, name, done, Some(total));
            convert(&folder, file, quantization, progress).map_err(|error| {
                let _ = fs::remove_file(&draft);
                unusable(name, &error)
            })?;
            files::publish(&draft, &target)?;
        }
        Ok(target)
    }
}

fn files_in(folder: &Path, extensions: &[&str]) -> Result<Vec<PathBuf>> {
    let unreadable = |error| setup(format!("cannot read {}: {error}", folder.display()));
    let entries = fs::read_dir(folder.canonicalize().map_err(unreadable)?).map_err(unreadable)?;
    let mut paths: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
    paths.retain(|path| path.extension().is_some_and(|has| extensions.iter().any(|e| has == *e)));
    paths.sort();
    Ok(paths)
}

/// Whether the model is in safetensors. With only a GGUF beside its `config.json`, it is not.
fn is_convertible(folder: &Path) -> Result<bool> {
    let has = |extension| files_in(folder, &[extension]).map(|files| !files.is_empty());
    Ok(folder.join("config.json").exists() && (has("safetensors")? || !has("gguf")?))
}

fn only_gguf_in(folder: &Path) -> Result<PathBuf> {
    match <[PathBuf; 1]>::try_from(files_in(folder, &["gguf"])?) {
        Ok([file]) => Ok(file),
        Err(files) => Err(setup(format!(
            "{} holds no config.json and {} GGUF files; name one GGUF file, or a folder with \
             config.json, tokenizer.json and model.safetensors",
            folder.display(),
            files.len()
        ))),
    }
}

/// Changes whenever one of the model's files does, without reading them.
fn fingerprint(folder: &Path) -> Result<String> {
    let mut digest = Context::new(&SHA256);
    for path in files_in(folder, &["jinja", "json", "safetensors"])? {
        let stamp = fs::metadata(&path).ok().map(|file| (file.len(), file.modified().ok()));
        digest.update(format!("{path:?} {stamp:?}\n").as_bytes());
    }
    Ok(hex::encode(&digest.finish().as_ref()[..12]))
}
