//! Versioned files.

use std::fmt;
use std::time::SystemTime;

use bytes::Bytes;

/// One version of an artifact, without its bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ArtifactInfo {
    /// The name it was saved under.
    pub name: String,
    /// Counts from 1.
    pub version: u64,
    /// The MIME type it was saved with.
    pub mime_type: String,
    /// Its length in bytes.
    pub size: u64,
    /// When this version was saved.
    pub created: SystemTime,
}

impl ArtifactInfo {
    /// Describes one version of an artifact.
    pub fn new(
        name: impl Into<String>,
        version: u64,
        mime_type: impl Into<String>,
        size: u64,
        created: SystemTime,
    ) -> Self {
        Self { name: name.into(), version, mime_type: mime_type.into(), size, created }
    }
}

/// One version of an artifact, with its bytes.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Artifact {
    /// Its name, version and type.
    pub info: ArtifactInfo,
    /// Its content.
    pub bytes: Bytes,
}

impl Artifact {
    /// Joins a description and its bytes.
    pub fn new(info: ArtifactInfo, bytes: impl Into<Bytes>) -> Self {
        Self { info, bytes: bytes.into() }
    }

    /// The content, if it is UTF-8.
    pub fn text(&self) -> Option<&str> {
        std::str::from_utf8(&self.bytes).ok()
    }
}

impl fmt::Debug for Artifact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Artifact").field("info", &self.info).finish_non_exhaustive()
    }
}
