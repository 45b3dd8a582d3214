//! Finding a model in the table of prices and windows.
//!
//! The table is the database of [genai-prices](https://github.com/pydantic/genai-prices), written
//! out so that it is searched where it lies. Its own crate would add six to every program, and
//! decode all of it before the first answer.
//!
//! A vendor begins with `[id]` and the vendors whose models it resells. Each line after that is a
//! model: its names, its window and its sheets of rates, between tabs. Names are patterns between
//! `|`, in which `*` is any text, `#` is a digit, and `!` comes before an exception.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::sync::Arc;

use memchr::memmem;

use super::price::{Price, Sheet};

const TABLE: &str = include_str!("prices.txt");
const MOST_REMEMBERED: usize = 32;
/// Providers that run a model on the user's own machines, and the test double.
const SELF_HOSTED: [&str; 5] = ["local", "ollama", "vllm", "llamacpp", "scripted"];

/// What is known of one model.
#[derive(Clone)]
pub(super) struct Listing {
    /// As `provider/name`.
    pub(super) id: Arc<str>,
    pub(super) price: Option<Price>,
    pub(super) window: Option<u64>,
}

thread_local! {
    /// By the name that the reply gave. For each thread, so that a step takes no lock.
    static FOUND: RefCell<VecDeque<(Option<String>, Listing)>> = const { RefCell::new(VecDeque::new()) };
}

/// How many tokens the model `name` of `provider` takes, by the built-in table of prices. It is for
/// a model whose [`Provider::context_window`](crate::Provider::context_window) does not say.
pub fn listed_window(provider: &str, name: &str) -> Option<u64> {
    listing(provider, name, None).window
}

/// The name in the reply comes first, since that in the request may be an alias.
pub(super) fn listing(provider: &str, name: &str, answering: Option<&str>) -> Listing {
    let is_it = |(known, listing): &&(Option<String>, Listing)| {
        let rest = listing.id.strip_prefix(provider).and_then(|rest| rest.strip_prefix('/'));
        rest == Some(name) && known.as_deref() == answering
    };
    let remembered = FOUND.try_with(|found| {
        let mut found = found.borrow_mut();
        if let Some((_, listing)) = found.iter().find(is_it) {
            return listing.clone();
        }
        let listing = search(provider, name, answering);
        found.truncate(MOST_REMEMBERED - 1);
        found.push_front((answering.map(str::to_owned), listing.clone()));
        listing
    });
    // A request may be dropped as its thread ends.
    remembered.unwrap_or_else(|_| search(provider, name, answering))
}

#[cold]
fn search(provider: &str, name: &str, answering: Option<&str>) -> Listing {
    let id = format!("{provider}/{name}").into();
    if SELF_HOSTED.contains(&provider) {
        let is_hosted = provider == "ollama" && bare(name).ends_with("cloud");
        return Listing { id, price: (!is_hosted).then(Price::free), window: None };
    }
    let vendor = match provider {
        "bedrock" => "aws",
        "vertex" => "google",
        "foundry" => "azure",
        "xai" => "x-ai",
        same => same,
    };
    // On Bedrock only the request's name says which region's price holds.
    let answering = answering.filter(|_| vendor != "aws");
    let row = answering.into_iter().chain([name]).find_map(|name| row(vendor, &bare(name)));
    let mut fields = row.unwrap_or_default().split('\t').skip(1);
    let window = fields.next().and_then(|tokens| tokens.parse().ok()).filter(|&tokens| tokens > 0);
    Listing { id, window, price: Price::from_sheets(fields.filter_map(Sheet::read).collect()) }
}

/// `name` without its protocol, its deployment or version after `@`, or the path of a resource.
fn bare(name: &str) -> String {
    let name = name.to_lowercase();
    let suffixed = [":completions", ":responses", ":messages"].map(|end| name.strip_suffix(end));
    let name = suffixed.into_iter().flatten().next().unwrap_or(&name);
    let name = name.split('@').next().filter(|model| !model.is_empty()).unwrap_or(name);
    let is_path =
        ["arn:", "models/", "projects/", "publishers/"].iter().any(|it| name.starts_with(it));
    if is_path { name.rsplit('/').next().unwrap_or(name) } else { name }.to_owned()
}

fn row(vendor: &str, name: &str) -> Option<&'static str> {
    let resold = section(vendor)?.next()?.split_whitespace();
    let named = |name: &str| {
        let vendors = std::iter::once(vendor).chain(resold.clone());
        let mut rows = vendors.filter_map(section).flat_map(|lines| lines.skip(1));
        rows.find(|row| row.split_once('\t').is_some_and(|(names, _)| is_among(name, names)))
    };
    named(name).or_else(|| named(&with_dashed_date(name)?))
}

/// The rest of the vendor's heading, and then its models.
fn section(vendor: &str) -> Option<impl Iterator<Item = &'static str> + use<>> {
    let heading = format!("\n[{vendor}]");
    let start = memmem::find(TABLE.as_bytes(), heading.as_bytes())? + heading.len();
    let lines = TABLE[start..].lines().enumerate();
    Some(lines.take_while(|(index, line)| *index == 0 || !line.is_empty()).map(|(_, line)| line))
}

fn is_among(name: &str, patterns: &str) -> bool {
    patterns.split('|').any(|rule| {
        let mut fitting = rule.split('!').map(|pattern| fits(name.as_bytes(), pattern.as_bytes()));
        fitting.next() == Some(true) && !fitting.any(|is_excepted| is_excepted)
    })
}

fn fits(name: &[u8], pattern: &[u8]) -> bool {
    match (name, pattern) {
        (_, [b'*']) | ([], []) => true,
        (_, [b'*', rest @ ..]) => (0..=name.len()).any(|skipped| fits(&name[skipped..], rest)),
        ([digit, name @ ..], [b'#', rest @ ..]) => digit.is_ascii_digit() && fits(name, rest),
        ([ours, name @ ..], [theirs, rest @ ..]) => ours == theirs && fits(name, rest),
        _ => false,
    }
}

/// `name` with `-20251211` as `-2025-12-11`, which is how the table has most dates.
fn with_dashed_date(name: &str) -> Option<String> {
    let date = name.split(['-', ':']).skip(1).find(|word| fits(word.as_bytes(), b"20######"))?;
    Some(name.replacen(date, &format!("{}-{}-{}", &date[..4], &date[4..6], &date[6..]), 1))
}
