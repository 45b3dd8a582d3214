//! A session costs the same however old it is, and reads the same as it would without checkpoints.

mod bounded;
mod chat;
mod counting;
mod faithful;
mod pages;
