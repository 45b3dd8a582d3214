//! Makes files so that a kill or a second process never leaves half of one in place.

use crate::error::{cancelled, disk};
use crate::worker::Wanted;
use haversack_wire::Result;
use std::fs::{self, File, TryLockError};
use std::path::Path;
use std::time::Duration;

/// Waits for the lock at `path`. Dropping the file frees it, as does the end of the process.
pub(crate) fn lock(path: &Path, wanted: Wanted<'_>, on_wait: impl Fn()) -> Result<File> {
    let file = open_to_append(path)?;
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::Error(error)) => return Err(disk(path, &error)),
            Err(TryLockError::WouldBlock) if !wanted() => return Err(cancelled()),
            Err(TryLockError::WouldBlock) => on_wait(),
        }
        std::thread::sleep(Duration::from_millis(100));
    }
}

pub(crate) fn open_to_append(path: &Path) -> Result<File> {
    make_parent(path)?;
    File::options().create(true).append(true).open(path).map_err(|error| disk(path, &error))
}

/// Gives a finished file its name, in one step and only once it is on the disk.
pub(crate) fn publish(draft: &Path, target: &Path) -> Result<()> {
    make_parent(target)?;
    let synced = open_to_append(draft)?.sync_all();
    synced.and_then(|()| fs::rename(draft, target)).map_err(|error| disk(target, &error))
}

fn make_parent(path: &Path) -> Result<()> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder).map_err(|error| disk(folder, &error))
}
