//! The procedural macros of [haversack](https://docs.rs/haversack), which re-exports them.

#[allow(dead_code)]
mod crate_path;
