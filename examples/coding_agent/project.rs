//! A folder, and the tools that work in it.

use std::path::{Path, PathBuf};

use haversack::{Context, ToolError, tool};
use tokio::process::Command;
use walkdir::{DirEntry, WalkDir};

pub(crate) struct Project {
    root: PathBuf,
    /// A shell command. It is the user's, and the model has no say in it.
    checks: String,
}

impl Project {
    pub(crate) fn open(root: &Path, checks: &str) -> std::io::Result<Self> {
        Ok(Self { root: root.canonicalize()?, checks: checks.into() })
    }

    /// Where `path` leads, with `..` and links followed, unless that is out of the folder.
    fn resolve(&self, path: &str) -> Result<PathBuf, ToolError> {
        let found = self.root.join(path).canonicalize().ok();
        let inside = found.filter(|found| found.starts_with(&self.root));
        inside.ok_or_else(|| ToolError::new(format!("The project has no file `{path}`.")))
    }

    fn read(&self, path: &str) -> Result<String, ToolError> {
        // The model is shown only the errors that are made for it.
        std::fs::read_to_string(self.resolve(path)?).map_err(|why| ToolError::new(why.to_string()))
    }

    fn files(&self) -> impl Iterator<Item = String> {
        let is_source = |entry: &DirEntry| {
            let name = entry.file_name().to_string_lossy();
            !name.starts_with('.') && name != "target"
        };
        let walk = WalkDir::new(&self.root).min_depth(1).sort_by_file_name();
        let entries = walk.into_iter().filter_entry(is_source).flatten();
        let files = entries.filter(|entry| entry.file_type().is_file());
        files.filter_map(|file| Some(file.path().strip_prefix(&self.root).ok()?.to_str()?.into()))
    }
}

/// List the project's files.
#[tool(idempotent)]
pub(crate) fn list_files(ctx: Context<Project>) -> Vec<String> {
    ctx.deps.files().collect()
}

/// Read a file.
#[tool(idempotent)]
pub(crate) fn read_file(ctx: Context<Project>, path: &str) -> Result<String, ToolError> {
    ctx.deps.read(path)
}

/// Find the lines that hold a text, in all files.
#[tool(idempotent)]
pub(crate) fn search(ctx: Context<Project>, text: &str) -> Vec<String> {
    let mut found = Vec::new();
    for path in ctx.deps.files() {
        let content = ctx.deps.read(&path).unwrap_or_default();
        let lines = content.lines().zip(1..).filter(|(line, _)| line.contains(text));
        found.extend(lines.map(|(line, number)| format!("{path}:{number}: {line}")));
    }
    found
}

/// Replace a text that occurs exactly once in a file.
#[tool(sequential)]
pub(crate) fn edit_file(
    ctx: Context<Project>,
    path: &str,
    old: &str,
    new: &str,
) -> Result<&'static str, ToolError> {
    let content = ctx.deps.read(path)?;
    let count = content.matches(old).count();
    if count != 1 {
        return Err(ToolError::new(format!("`old` occurs {count} times, and must occur once.")));
    }
    std::fs::write(ctx.deps.resolve(path)?, content.replace(old, new))?;
    Ok("Edited.")
}

/// Delete a file.
#[tool(approval, sequential)]
pub(crate) fn delete_file(ctx: Context<Project>, path: &str) -> Result<&'static str, ToolError> {
    std::fs::remove_file(ctx.deps.resolve(path)?)?;
    Ok("Deleted.")
}

/// Run the project's checks.
#[tool(idempotent, sequential, timeout = "10m")]
pub(crate) async fn run_checks(ctx: Context<Project>) -> Result<String, ToolError> {
    let mut shell = Command::new("sh");
    shell.args(["-c", &ctx.deps.checks]).current_dir(&ctx.deps.root).kill_on_drop(true);
    let output = shell.stdin(std::process::Stdio::null()).output().await?;
    let printed = [output.stdout, output.stderr].concat();
    Ok(format!("{}{}", String::from_utf8_lossy(&printed), output.status))
}
