use haversack_grammar::{Definition, Parser};

use crate::FULL;

/// Each case edits the full statement; `^` marks where the error must point.
fn assert_refused(cases: &[(&str, &str, &str)]) {
    assert_edits_refused(FULL, cases);
}

pub(crate) fn assert_edits_refused(statement: &str, cases: &[(&str, &str, &str)]) {
    for (old, new, message) in cases {
        assert!(statement.contains(old), "{old}");
        let marked = statement.replacen(old, new, 1);
        let (before, _) = marked.split_once('^').unwrap();
        let place = (
            before.matches('\n').count() + 1,
            before.rsplit('\n').next().unwrap().chars().count() + 1,
        );
        let error = marked.replace('^', "").parse::<Definition>().unwrap_err();
        assert!(error.message().contains(message), "{error}\ndoes not say: {message}");
        assert_eq!((error.line(), error.column()), place, "{error}");
    }
}

#[test]
fn an_error_shows_file_line_column_and_the_line() {
    let error = Parser::new().file("desk.sql").parse(FULL.replace("TOP 5", "LIMIT 5")).unwrap_err();
    assert_eq!(error.file(), "desk.sql");
    assert_eq!(
        error.to_string(),
        "desk.sql:10:3: expected `FILTER`, `JOIN`, `LEFT JOIN` or `TOP`, found `LIMIT`\n10 |   LIMIT 5\n   |   ^"
    );
}

#[test]
fn syntax_errors_say_what_was_expected() {
    assert_refused(&[
        ("CREATE", "^DROP", "expected `CREATE AGENT CONTEXT`, found `DROP`"),
        ("AGENT CONTEXT", "AGENT ^VIEW", "expected `CONTEXT`"),
        ("support.desk", "support.^1", "expected a name after the dot"),
        ("support.desk", "^\"a.b\"", "outside the quotes"),
        ("VERSION 3", "VERSION ^0", "a number from 1 to"),
        ("VERSION 3", "VERSION ^99999999999", "a number from 1 to"),
        ("ROOT", "^FROM", "expected `ROOT`, `BIND`, `SEARCH`, `MAP` or `WAIVE`"),
        ("tickets AS ", "tickets ^", "expected `AS`"),
        ("ROOT tickets", "ROOT ^a.b.c", "expected `table` or `schema.table`"),
        ("ROOT tickets", "ROOT ^'tickets'", "double quotes"),
        ("ROOT tickets", "ROOT ^\"tickets", "to close this name"),
        ("ROOT tickets", "ROOT ^\"\"", "between the quotes"),
        ("ROOT tickets", "ROOT ^\u{200B}tickets", "U+200B"),
        ("ROOT", "^/* ROOT", "`*/`"),
        ("LOOKUP", "^WHERE", "expected `LOOKUP`"),
        ("ticket.id =", "^id =", "as in `alias.id`"),
        ("id = SESSION", "id ^> SESSION", "expected `=`"),
        ("= SESSION current_ticket_id", "= ^ARG id", "expected `SESSION`"),
        ("current_ticket_id\nBIND ", "\nBIND ^", "`BIND` was read as a SESSION key"),
        ("tenant_id FROM", "tenant_id ^TO", "expected `FROM`"),
        ("USING HYBRID", "USING ^VECTOR", "expected `HYBRID(`"),
        ("articles.body)", "articles.body^, articles.title)", "expected `)`"),
        ("QUERY ARG", "QUERY ^SESSION", "expected `ARG`"),
        ("TOP 5", "TOP ^0", "a number from 1 to 1000"),
        ("TOP 5", "TOP ^1001", "a number from 1 to 1000"),
        ("TOP 5", "TOP ^5x", "found `5x`"),
        ("OUTPUT SLOTS", "OUTPUT ^SLOT", "expected `SLOTS`"),
        ("kb.title,\n  ", "kb.title\n  ^", "expected `,`, `EVIDENCE` or `;`"),
        ("subject\nEVIDENCE ON", "subject,\nEVIDENCE ^ON", "`EVIDENCE` was read as a slot's name"),
        ("EVIDENCE ON", "EVIDENCE ^YES", "expected `ON` or `OFF`"),
        ("EVIDENCE ON;", "EVIDENCE^", "found the end of the text"),
        ("ON;", "ON; ^DROP TABLE tickets;", "expected `CREATE AGENT CONTEXT`"),
    ]);
}

#[test]
fn names_must_be_known_and_distinct() {
    assert_refused(&[
        ("LOOKUP ticket", "LOOKUP ^tiket", "unknown alias `tiket`; expected `ticket` or `tickets`"),
        ("HYBRID(articles", "HYBRID(^notices", "unknown alias `notices`"),
        ("FILTER kb", "FILTER ^ticket", "unknown alias `ticket`"),
        ("FILTER help", "FILTER ^other", "unknown alias `other.articles`"),
        (
            "AS kb.title",
            "AS ^faq.title",
            "unknown alias `faq`; expected `ticket` or `kb` or `news`",
        ),
        ("subject AS", "^Title AS", "duplicate slot `Title`"),
        ("subject AS", "^news AS", "duplicate slot or SEARCH step `news`"),
        ("AS news", "AS ^ticket", "duplicate alias `ticket`"),
        ("BIND principal", "BIND ^tenant_id", "duplicate BIND `tenant_id`"),
        ("ARG question", "ARG ^tenant", "is a SESSION key"),
    ]);
}

#[test]
fn hidden_values_cannot_be_exposed() {
    assert_refused(&[
        ("ticket.subject", "ticket.^tenant_id", "slot `subject` would expose SESSION `tenant`"),
        ("ticket.subject", "ticket.^\"Tenant_ID\"", "would expose SESSION `tenant`"),
        ("ticket.subject", "ticket.^tenant", "would expose SESSION `tenant`"),
        ("ticket.subject", "ticket.^region", "would expose SESSION `region`"),
        ("kb.title", "kb.^plan", "would expose SESSION `plan`"),
        ("notices.body", "notices.^principal", "SEARCH `news` would expose SESSION `principal`"),
    ]);
    let error = FULL.replace("current_ticket_id", "principal").parse::<Definition>().unwrap_err();
    assert!(
        error.message().contains("slot `ticket_id` would expose SESSION `principal`"),
        "{error}"
    );
}

#[test]
fn a_statement_must_read_something_and_constrain_its_searches() {
    for (text, message) in [
        ("", "expected `CREATE AGENT CONTEXT`"),
        ("-- only a comment", "expected `CREATE AGENT CONTEXT`"),
        ("CREATE AGENT CONTEXT a ROOT t AS t LOOKUP t.id = SESSION id;", "`OUTPUT SLOTS`"),
        (
            "CREATE AGENT CONTEXT a SEARCH t AS s USING HYBRID(t.b) QUERY ARG q TOP 1;",
            "write SHARED",
        ),
        (&FULL.repeat(2), "expected one statement"),
    ] {
        let error = text.parse::<Definition>().unwrap_err();
        assert!(error.message().contains(message), "{error}");
    }
    assert!(
        Parser::new().parse(FULL.repeat(2)).unwrap_err().message().contains("duplicate context")
    );
}

#[test]
fn a_huge_statement_is_refused_briefly_unless_the_limit_is_raised() {
    let huge = FULL.replace("tickets", &"t".repeat(1 << 20));
    let error = Parser::new().parse(&huge).unwrap_err();
    assert!(error.message().contains("longer than 65536 bytes"), "{error}");
    assert!(
        Parser::new().parse(huge.replace(" -- café\n", " ")).unwrap_err().to_string().len() < 500
    );
    assert_eq!(Parser::new().max_statement_bytes(2 << 20).parse(&huge).unwrap().len(), 1);

    let many: String =
        (1..=500).map(|n| FULL.replace("VERSION 3", &format!("VERSION {n}"))).collect();
    assert_eq!(Parser::new().parse(many).unwrap().len(), 500, "the limit is for each statement");
}
