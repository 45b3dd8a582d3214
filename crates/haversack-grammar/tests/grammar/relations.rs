//! Joins, child rows, literals, mappings and waivers.

use crate::errors::assert_edits_refused;
use crate::parse;

pub(crate) const ORDER: &str = "\
CREATE AGENT CONTEXT shop.purchase
ROOT orders AS o
LOOKUP o.year = SESSION year AND o.number = SESSION number
  JOIN shops AS shop ON shop.id = o.shop
  LEFT JOIN users AS clerk ON clerk.id = o.clerk AND clerk.shop = o.shop
  FILTER o.deleted_at IS NULL
  FILTER o.state IN ('it''s open', '', 7)
BIND tenant FROM SESSION tenant
ROWS lines AS lines ON lines.year = o.year AND lines.number = o.number
  FILTER lines.price >= -0.50
  FILTER lines.gift <> TRUE
  ORDER BY lines.price DESC, lines.id
  TOP 20
SEARCH notes AS n USING HYBRID(n.body)
  QUERY ARG q
  JOIN notes AS notes ON notes.id = n.thread
  FILTER n.seen IS NOT NULL
  FILTER notes.org = SESSION tenant
  TOP 3
MAP tenant TO shop.org
MAP tenant FOR o THROUGH shop
MAP tenant FOR lines THROUGH o
MAP tenant FOR n THROUGH notes
WAIVE tenant FOR clerk
OUTPUT SLOTS
  id AS o.id,
  sold_by AS clerk.name,
  id AS lines.id
EVIDENCE OFF;";

#[test]
fn every_clause_prints_as_it_was_written() {
    let order = parse(ORDER);
    assert_eq!(order.to_string(), ORDER);
    assert_eq!(order.session_keys(), ["year", "number", "tenant"]);
    assert_eq!(order.hidden_keys(), ["tenant"]);
}

#[test]
fn meaning_ignores_the_form_of_these_clauses_and_nothing_else() {
    let meaning = |old: &str, new: &str| {
        assert!(ORDER.contains(old), "{old}");
        parse(&ORDER.replace(old, new)).meaning()
    };
    let original = parse(ORDER).meaning();
    for (old, new) in [
        ("shop.id = o.shop", "orders.shop = SHOP.id"),
        ("<> TRUE", "!= true"),
        ("lines.id\n  TOP", "lines.id ASC TOP"),
    ] {
        assert_eq!(meaning(old, new), original, "{new}");
    }
    for clause in ["WAIVE tenant FOR clerk", "FILTER o.deleted_at IS NULL"] {
        let moved = ORDER.replace(clause, "").replace("ROWS", &format!("{clause} ROWS"));
        assert_eq!(parse(&moved).meaning(), original, "{clause}");
        assert_ne!(meaning(clause, ""), original);
    }
    for (old, new) in [("LEFT JOIN", "JOIN"), (" DESC", ""), ("7)", "'7')"), (">=", ">")] {
        assert_ne!(meaning(old, new), original, "{old}");
    }
}

#[test]
fn mistakes_in_these_clauses_are_pointed_out() {
    assert_edits_refused(
        ORDER,
        &[
            ("IS NULL", "= ^NULL", "write `IS NULL`"),
            ("<> TRUE", "<> ^SESSION x", "expected a literal"),
            ("<> TRUE", "= ^\"open\"", "expected `SESSION` or a literal"),
            ("<> TRUE", "= ^'open", "to close this text"),
            ("-0.50", "^1e5", "expected a literal"),
            ("shop.id = o.shop", "shop.id = ^clerk.shop", "unknown alias `clerk`"),
            ("shop.id = o.shop", "^o.id = o.shop", "unknown alias `o`; expected `shop`"),
            ("AS clerk", "AS ^lines", "duplicate alias `lines`"),
            ("AND o.number", "AND o.^year", "duplicate LOOKUP column"),
            ("AND o.number", "AND ^shop.number", "a column of `o` itself"),
            ("  TOP 20\n", "^", "`TOP`"),
            ("id AS lines.id", "id AS lines.id, ^ID AS lines.x", "duplicate slot"),
            ("MAP tenant TO", "MAP ^tennant TO", "unknown BIND `tennant`; expected `tenant`"),
            ("FOR clerk", "FOR clerk, ^clark", "unknown alias `clark`"),
            ("o THROUGH shop", "o THROUGH ^n", "no ON ties `o` to `n`"),
            ("o THROUGH shop", "o THROUGH ^clerk", "is read even without a row of `clerk`"),
            ("o THROUGH shop", "o THROUGH ^lines", "is read even without a row of `lines`"),
            ("TO shop.org", "TO clerk.^name", "slot `sold_by` would expose SESSION `tenant`"),
        ],
    );
    let empty = ORDER.replace(",\n  id AS lines.id", "").parse::<haversack_grammar::Definition>();
    assert!(empty.unwrap_err().message().contains("ROWS `lines` shows nothing"));
}

#[test]
fn a_hidden_value_is_followed_through_an_on() {
    let by_shop = ORDER.replace("BIND", "FILTER shop.id = SESSION tenant BIND");
    assert_edits_refused(
        &by_shop,
        &[("clerk.name", "clerk.^shop", "would expose SESSION `tenant`")],
    );
}

#[test]
fn only_a_session_value_on_a_required_table_constrains_a_search() {
    let search = "CREATE AGENT CONTEXT a SEARCH t AS s USING HYBRID(s.b) QUERY ARG q
        JOIN p AS p ON p.id = s.p FILTER s.live = TRUE FILTER p.org = SESSION org TOP 1";
    parse(search);
    for text in [search.replace("JOIN", "LEFT JOIN"), search.replace("SESSION org", "'acme'")] {
        let error = text.parse::<haversack_grammar::Definition>().unwrap_err();
        assert!(error.message().contains("write SHARED"), "{error}");
    }
}
