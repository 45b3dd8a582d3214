//! A pointer to a store is a store, so that one can be shared, or chosen at run time.

use std::sync::Arc;

use bytes::Bytes;
use haversack_wire::{BoxFuture, Result};

use super::artifact::{Artifact, ArtifactInfo};
use super::contract::{Fenced, Store, Wakeups};
use super::id::{Owner, SessionId};
use super::journal::{Commit, Journal, SessionInfo};
use super::memory::{Memory, MemoryMatches, MemoryQuery};

macro_rules! forward {
    ($a:lifetime, $($method:ident($($name:ident: $ty:ty),*) -> $output:ty;)*) => {
        forward!(@impl Arc, $a, $($method($($name: $ty),*) -> $output;)*);
        forward!(@impl Box, $a, $($method($($name: $ty),*) -> $output;)*);
    };
    (@impl $pointer:ident, $a:lifetime, $($method:ident($($name:ident: $ty:ty),*) -> $output:ty;)*) => {
        // A method that fell back on its default would hide the store's own.
        #[deny(clippy::missing_trait_methods)]
        impl<S: Store + ?Sized> Store for $pointer<S> {
            $(fn $method<$a>(&$a self, $($name: $ty),*) -> BoxFuture<$a, Result<$output>> {
                S::$method(self, $($name),*)
            })*
        }
    };
}

forward! {
    'a,
    load(session: &'a SessionId) -> Journal;
    fence(session: &'a SessionId) -> Option<Fenced>;
    begin_run(session: &'a SessionId) -> (Journal, Option<Fenced>);
    commit(session: &'a SessionId, commit: Commit) -> u64;
    list_sessions(app: &'a str, user: Option<&'a str>) -> Vec<SessionInfo>;
    delete_session(session: &'a SessionId) -> ();
    delete_user(app: &'a str, user: &'a str) -> ();
    list_users(app: &'a str) -> Vec<String>;
    get_state(owner: Owner<'a>, key: &'a str) -> Option<String>;
    list_state(owner: Owner<'a>) -> Vec<(String, String)>;
    set_state(owner: Owner<'a>, key: &'a str, value: Option<&'a str>) -> ();
    swap_state(owner: Owner<'a>, key: &'a str, expected: Option<&'a str>, new: &'a str) -> bool;
    load_after(session: &'a SessionId, revision: u64, entries: usize) -> Option<Journal>;
    load_part(session: &'a SessionId, from: usize, to: usize) -> Journal;
    list_sessions_after(app: &'a str, user: Option<&'a str>, after: Option<&'a SessionInfo>, limit: usize) -> Vec<SessionInfo>;
    list_state_between(owner: Owner<'a>, from: &'a str, to: &'a str) -> Vec<(String, String)>;
    list_sessions_with_keys(app: &'a str, from: &'a str, to: &'a str) -> Vec<SessionId>;
    watch(session: &'a SessionId) -> Option<Wakeups>;
    add_memories(app: &'a str, user: &'a str, memories: Vec<Memory>) -> u64;
    set_embeddings(app: &'a str, user: &'a str, memories: Vec<Memory>) -> ();
    list_memories(app: &'a str, user: &'a str) -> Vec<Memory>;
    search_memories(app: &'a str, user: &'a str, query: &'a MemoryQuery) -> MemoryMatches;
    delete_memory(app: &'a str, user: &'a str, id: &'a str) -> bool;
    delete_memories(app: &'a str, user: &'a str) -> u64;
    save_artifact(owner: Owner<'a>, name: &'a str, mime_type: &'a str, bytes: Bytes) -> u64;
    load_artifact(owner: Owner<'a>, name: &'a str, version: Option<u64>) -> Option<Artifact>;
    list_artifacts(owner: Owner<'a>) -> Vec<ArtifactInfo>;
    delete_artifact(owner: Owner<'a>, name: &'a str) -> bool;
}
