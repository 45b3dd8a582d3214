//! Ranks one scope's chunks by their words: FTS5, or Postgres full text.

use std::collections::{BTreeMap, HashMap};

use haversack_wire::Result;

use super::rank::{Scored, keep_best};
use super::words::{index_terms, query_terms};
use crate::contexts::digest::Digest;
use crate::database::{Database, Dialect, Migrations, Transaction, Value, params};

pub(super) fn migrations(dialect: Dialect) -> Migrations<'static> {
    let sqlite = &["CREATE VIRTUAL TABLE {prefix}context_words
        USING fts5(words, content = '', contentless_delete = 1, tokenize = 'porter unicode61 remove_diacritics 2')"];
    let postgres = &["
        CREATE TABLE {prefix}context_words (rowid BIGINT PRIMARY KEY, scope BIGINT NOT NULL, words TSVECTOR NOT NULL);
        CREATE INDEX {prefix}context_words_scope ON {prefix}context_words (scope)"];
    Migrations {
        component: "context words",
        oldest_reader: 1,
        steps: dialect.pick(sqlite, postgres),
    }
}

/// Where a [`row`] goes, and the form of one row.
pub(super) fn insertion(dialect: Dialect) -> (&'static str, &'static str) {
    dialect.pick(
        ("{prefix}context_words (rowid, words)", "?, ?"),
        ("{prefix}context_words (rowid, scope, words)", "?, ?, to_tsvector('simple', ?)"),
    )
}

pub(super) fn row(dialect: Dialect, id: i64, scope: i64, document: String) -> Vec<Value> {
    match dialect {
        Dialect::Sqlite => vec![id.into(), document.into()],
        Dialect::Postgres => vec![id.into(), scope.into(), document.into()],
    }
}

/// What the database indexes in place of `text`.
pub(super) fn document(scope: i64, text: &str) -> String {
    tokens(scope, index_terms(text)).join(" ")
}

/// A number for each term, which neither database's tokenizer or stemmer changes. FTS5 cannot
/// filter before it matches, so each scope gets numbers of its own.
fn tokens(scope: i64, terms: Vec<String>) -> Vec<String> {
    let token = |term: String| Digest::of([&scope.to_be_bytes(), term.as_bytes()]).number() >> 16;
    terms.into_iter().map(|term| token(term).to_string()).collect()
}

/// Gives `(word, chunk, weight)` for each chunk of the scope that has a word of the query.
fn postings(dialect: Dialect, scope: i64, words: &[String]) -> (&'static str, Vec<Value>) {
    match dialect {
        Dialect::Sqlite => (
            "SELECT word.key, {prefix}context_words.rowid, -bm25({prefix}context_words)
             FROM json_each($1) AS word CROSS JOIN {prefix}context_words WHERE {prefix}context_words MATCH word.value",
            vec![Value::Json(words.iter().map(|word| format!("\"{word}\"")).collect())],
        ),
        Dialect::Postgres => (
            "WITH word AS MATERIALIZED (
                 SELECT key, plainto_tsquery('simple', value) AS query
                 FROM unnest(string_to_array($1, ' ')) WITH ORDINALITY AS word (value, key)
             ), chunk AS MATERIALIZED (SELECT rowid, words FROM {prefix}context_words WHERE scope = $2)
             SELECT key, rowid, ts_rank(words, query, 1) FROM word JOIN chunk ON words @@ query",
            vec![words.join(" ").into(), scope.into()],
        ),
    }
}

/// The database says how strongly each chunk has each word. How much a word counts is worked out
/// here, from its rarity in the scope: Postgres ignores rarity, and FTS5 counts every tenant's rows.
pub(super) async fn rank(
    database: &Database,
    open: &mut Transaction,
    scope: i64,
    query: &str,
    depth: usize,
) -> Result<Vec<Scored>> {
    let words = tokens(scope, query_terms(query));
    if words.is_empty() {
        return Ok(Vec::new());
    }
    let (sql, values) = postings(database.dialect(), scope, &words);
    let mut by_word = BTreeMap::<i64, Vec<Scored>>::new();
    for mut row in open.fetch_all(&database.sql(sql), &values).await? {
        by_word
            .entry(row.take(0)?)
            .or_default()
            .push(Scored { chunk: row.take(1)?, score: row.take(2)? });
    }
    let count = database.sql("SELECT count(*) FROM {prefix}context_chunks WHERE scope = $1");
    let total = open
        .fetch_optional(&count, params![scope])
        .await?
        .map_or(Ok(0.0), |mut row| row.take::<f64>(0))?;

    let mut scores = HashMap::<i64, f64>::new();
    for matches in by_word.values() {
        let count = matches.len() as f64;
        let rarity = ((total.max(count) + 1.0) / (count + 0.5)).ln();
        let strongest = matches.iter().map(|found| found.score).fold(f64::MIN_POSITIVE, f64::max);
        for found in matches {
            *scores.entry(found.chunk).or_default() += rarity * found.score / strongest;
        }
    }
    let mut ranked = scores.into_iter().map(|(chunk, score)| Scored { chunk, score }).collect();
    keep_best(&mut ranked, depth);
    Ok(ranked)
}
