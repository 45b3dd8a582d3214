//! A coder, and two agents that it calls as tools. What they read stays out of its history.

use haversack::{Context, Usd, agent};

use crate::project::{Project, delete_file, edit_file, list_files, read_file, run_checks, search};

// The limits hold for all three together. Compaction needs no setting.
#[agent(
    tools = [list_files, read_file, search, edit_file, run_checks, explorer, reviewer],
    max_steps = 400,
    max_cost = Usd::dollars(5),
)]
pub(crate) fn coder(_ctx: Context<Project>) -> &'static str {
    "You are the coder. Make small edits until the checks pass, and then ask the reviewer. \
     Leave wide searches to the explorer."
}

/// Answers a question about the project's code.
#[agent(tools = [list_files, read_file, search])]
fn explorer(_ctx: Context<Project>) -> &'static str {
    "You are the explorer. Answer briefly, with paths and line numbers."
}

/// Reviews the work, and deletes files that are no longer needed.
#[agent(tools = [list_files, read_file, run_checks, delete_file])]
fn reviewer(_ctx: Context<Project>) -> &'static str {
    "You are the reviewer. Run the checks, delete what is left over, and say what is still wrong."
}
