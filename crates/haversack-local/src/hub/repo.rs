//! One revision of one repository, cached in the layout that Hugging Face's own tools use.

use super::checksum::{Checksum, is_hex};
use super::download::Downloader;
use super::pins::{PINS, Pin, pinned_commit};
use super::progress::Stage;
use super::{Hub, files};
use crate::error::{disk, not_found, setup};
use crate::worker::Wanted;
use haversack_wire::{Error, ErrorKind, Result};
use std::cell::OnceCell;
use std::fs;
use std::path::PathBuf;

pub(crate) struct Repo<'a> {
    hub: &'a Hub,
    wanted: Wanted<'a>,
    name: &'a str,
    /// The commit, once `open` has returned.
    revision: String,
    root: PathBuf,
    locks: PathBuf,
    downloader: OnceCell<Downloader<'a>>,
}

impl<'a> Repo<'a> {
    /// Settles which commit is meant. A branch is looked up once, by asking about `probe`, and then
    /// stays where it was, so a model neither changes nor needs the network behind the user's back.
    pub(crate) fn open(
        hub: &'a Hub,
        name: &'a str,
        revision: Option<&str>,
        probe: &str,
        wanted: Wanted<'a>,
    ) -> Result<Self> {
        let folder = format!("models--{}", name.replace('/', "--"));
        let mut repo = Self {
            hub,
            wanted,
            name,
            revision: revision.or(pinned_commit(name)).unwrap_or("main").to_owned(),
            root: hub.downloads()?.join(&folder),
            locks: hub.downloads()?.join(".locks").join(folder),
            downloader: OnceCell::new(),
        };
        if !is_hex(&repo.revision, 40) {
            repo.revision = repo.find_commit(probe)?;
        }
        Ok(repo)
    }

    pub(crate) fn commit(&self) -> &str {
        &self.revision
    }

    /// Where the fetched files are.
    pub(crate) fn folder(&self) -> PathBuf {
        self.root.join("snapshots").join(&self.revision)
    }

    pub(crate) fn has(&self, file: &str) -> bool {
        self.folder().join(file).exists()
    }

    /// Downloads `file` unless it is here already.
    pub(crate) fn fetch(&self, file: &str) -> Result<PathBuf> {
        if self.fetch_if_present(file)? {
            Ok(self.folder().join(file))
        } else {
            Err(self.lacks(file))
        }
    }

    /// As `fetch`, but returns whether the repository has such a file.
    pub(crate) fn fetch_if_present(&self, file: &str) -> Result<bool> {
        if !file.split('/').all(is_plain_name) {
            return Err(setup(format!("`{file}` is not the name of a file in `{}`", self.name)));
        }
        if self.has(file) {
            return Ok(true);
        }
        let path = self.url_path(file);
        let subject = format!("{}/{file}", self.name);
        let downloader = self.downloader(&subject)?;
        let etag = match self.pinned_checksum(file) {
            Some(checksum) => Some(checksum.to_owned()),
            None => match downloader.describe(&path)? {
                Some(description) => description.etag,
                None => return Ok(false),
            },
        };
        let checksum = etag.as_deref().and_then(Checksum::from_etag);
        let checksum = checksum.ok_or_else(|| not_a_hub(&format!("the checksum of {subject}")))?;

        let lock = self.locks.join(format!("{}.lock", checksum.as_str()));
        let on_wait = || self.hub.report(Stage::Waiting, &subject, 0, None);
        let _lock = files::lock(&lock, self.wanted, on_wait)?;
        if self.has(file) {
            return Ok(true);
        }
        let draft = self.root.join("blobs").join(format!("{}.incomplete", checksum.as_str()));
        loop {
            let resumed = fs::metadata(&draft).is_ok_and(|draft| draft.len() > 0);
            downloader.complete(&path, &draft, &subject)?;
            if checksum.matches(&draft).map_err(|error| disk(&draft, &error))? {
                return files::publish(&draft, &self.folder().join(file)).map(|()| true);
            }
            fs::remove_file(&draft).map_err(|error| disk(&draft, &error))?;
            // The part that was kept may be what is wrong, so that case earns one fresh start.
            if !resumed {
                return Err(Error::new(
                    ErrorKind::Server,
                    format!(
                        "{subject} does not match its checksum and was discarded; \
                         try again, and check HF_ENDPOINT and any proxy"
                    ),
                )
                .with_retryable(false));
            }
        }
    }

    fn find_commit(&self, probe: &str) -> Result<String> {
        let reference = self.root.join("refs").join(&self.revision);
        let known = || fs::read_to_string(&reference).ok().filter(|commit| is_hex(commit, 40));
        if let Some(commit) = known() {
            return Ok(commit);
        }
        let description = self.downloader(self.name)?.describe(&self.url_path(probe))?;
        let commit = description.ok_or_else(|| self.lacks(probe))?.commit;
        let commit = commit.filter(|commit| is_hex(commit, 40));
        let commit = commit.ok_or_else(|| not_a_hub(&format!("the commit of {}", self.name)))?;
        // A torn write is not forty digits long, and is read as no reference at all.
        files::open_to_append(&reference)?;
        fs::write(&reference, &commit).map_err(|error| disk(&reference, &error))?;
        Ok(commit)
    }

    fn pinned_checksum(&self, file: &str) -> Option<&'static str> {
        let is_this = |pin: &&Pin| pin.repo == self.name && pin.commit == self.revision;
        let files = PINS.iter().find(is_this)?.files;
        files.iter().find(|(name, _)| *name == file).map(|(_, checksum)| *checksum)
    }

    fn downloader(&self, subject: &str) -> Result<&Downloader<'a>> {
        if self.hub.offline {
            return Err(setup(format!(
                "{subject} is not in {}, and downloads are off; unset HF_HUB_OFFLINE for one run",
                self.root.display()
            )));
        }
        if let Some(downloader) = self.downloader.get() {
            return Ok(downloader);
        }
        let downloader = Downloader::new(self.hub, self.wanted)?;
        Ok(self.downloader.get_or_init(|| downloader))
    }

    fn url_path(&self, file: &str) -> String {
        format!("{}/resolve/{}/{file}", self.name, self.revision)
    }

    pub(crate) fn lacks(&self, file: &str) -> Error {
        not_found(format!(
            "the hub has no `{file}` in `{}` at `{}`; check the name, \
             or start it with `./` if it is a path",
            self.name, self.revision
        ))
    }
}

/// Whether `part` means the same, and only itself, in a URL and in a path.
pub(crate) fn is_plain_name(part: &str) -> bool {
    let plain = |c: char| c.is_ascii_alphanumeric() || "-_.+".contains(c);
    !part.is_empty() && !part.starts_with('.') && part.chars().all(plain)
}

fn not_a_hub(missing: &str) -> Error {
    setup(format!("the server did not give {missing}; HF_ENDPOINT must be a mirror of the hub"))
}
