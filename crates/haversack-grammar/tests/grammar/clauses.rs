use haversack_grammar::{Condition, Parser, Slot};

use crate::{FULL, parse};

fn conditions(all: &[Condition]) -> Vec<(&str, &str)> {
    all.iter().map(|condition| (&*condition.column, &*condition.key)).collect()
}

fn slots(all: &[Slot]) -> Vec<(&str, &str)> {
    all.iter().map(|slot| (&*slot.name, &*slot.column.name)).collect()
}

#[test]
fn every_clause_is_read() {
    let context = parse(FULL);
    assert_eq!(
        (context.name(), context.version(), context.records_evidence()),
        ("support.desk", 3, true)
    );

    let root = context.root().unwrap();
    assert_eq!((&*root.source.table.name, &*root.source.alias), ("tickets", "ticket"));
    assert_eq!((&*root.lookup[0].column, &*root.lookup[0].key), ("id", "current_ticket_id"));
    assert_eq!(slots(&root.source.slots), [("ticket_id", "id"), ("subject", "subject")]);
    assert_eq!(conditions(context.binds()), [("tenant_id", "tenant"), ("principal", "principal")]);

    let [kb, news] = context.searches() else { panic!("two steps") };
    assert_eq!(
        (kb.source.table.schema.as_deref(), &*kb.source.table.name),
        (Some("help"), "articles")
    );
    assert_eq!((&*kb.source.alias, &*kb.column, kb.top, kb.shared), ("kb", "body", 5, false));
    let filters = kb.source.session_filters().map(|(column, key)| (&*column.name, key));
    assert_eq!(filters.collect::<Vec<_>>(), [("plan", "plan"), ("region", "region")]);
    assert_eq!(slots(&kb.source.slots), [("title", "title")]);
    assert_eq!((news.top, news.shared, news.source.filters.len()), (2, true, 0));

    assert_eq!(context.arguments(), ["question"]);
    assert_eq!(context.hidden_keys(), ["tenant", "principal", "plan", "region"]);
    assert_eq!(
        context.session_keys(),
        ["current_ticket_id", "tenant", "principal", "plan", "region"]
    );
}

#[test]
fn version_root_evidence_and_the_last_semicolon_are_optional() {
    let context = parse(
        "CREATE AGENT CONTEXT faq SEARCH faq AS hits USING HYBRID(faq.a) QUERY ARG q TOP 1 SHARED",
    );
    assert_eq!(
        (context.version(), context.is_versioned(), context.records_evidence()),
        (1, false, false)
    );
    assert!(context.root().is_none());
    assert!(!parse(&FULL.replace("EVIDENCE ON", "EVIDENCE OFF")).records_evidence());
}

#[test]
fn keywords_tables_and_columns_are_read_in_any_case() {
    assert_eq!(parse(&FULL.to_lowercase()), parse(FULL));
    assert_eq!(
        parse(&FULL.replace("tickets", "TICKETS").replace("ticket.subject", "Ticket.Subject")),
        parse(FULL)
    );
}

#[test]
fn quoted_names_keep_everything_and_keywords_are_not_reserved() {
    let context = parse(
        r#"CREATE AGENT CONTEXT version ROOT "Order ""Lines""" AS root LOOKUP root."--Id" = SESSION currentLine
           OUTPUT SLOTS evidence AS root.top, "a; b" AS root."größe""#,
    );
    let root = context.root().unwrap();
    assert_eq!((&*root.source.table.name, &*root.lookup[0].column), (r#"Order "Lines""#, "--Id"));
    assert_eq!(root.lookup[0].key, "currentLine");
    assert_eq!(slots(&root.source.slots), [("evidence", "top"), ("a; b", "größe")]);
}

#[test]
fn every_line_may_end_in_a_comment() {
    let comment = |line| format!("{line}   -- e.g. TOP <n>; it's a \"note /* AS t.id,");
    let commented: Vec<_> = FULL.lines().map(comment).collect();
    assert_eq!(parse(&commented.join("\n")), parse(FULL));
}

#[test]
fn meaning_quotes_every_name_so_that_a_new_keyword_cannot_change_it() {
    let text =
        "CREATE AGENT CONTEXT a.b ROOT s.t AS r LOOKUP r.id = SESSION k OUTPUT SLOTS n AS r.c";
    let meaning = r#"CREATE AGENT CONTEXT "a"."b"
ROOT "s"."t" AS "r"
LOOKUP "r"."id" = SESSION "k"
OUTPUT SLOTS
  "n" AS "r"."c"
EVIDENCE OFF;"#;
    assert_eq!(parse(text).meaning(), meaning);
    assert_eq!(parse(text).to_string(), meaning.replace('"', ""));
}

#[test]
fn a_file_holds_several_statements() {
    let text = format!("{FULL}/* next; */{}-- done", FULL.replace("VERSION 3", "VERSION 4"));
    let versions: Vec<_> =
        Parser::new().parse(text).unwrap().iter().map(|context| context.version()).collect();
    assert_eq!(versions, [3, 4]);
}

#[test]
fn a_filter_on_one_table_s_id_does_not_hide_another_s() {
    let context = parse(&FULL.replace("kb.region", "kb.id"));
    assert_eq!(slots(&context.root().unwrap().source.slots)[0], ("ticket_id", "id"));
}

#[test]
fn meaning_ignores_form_and_nothing_else() {
    let meaning = parse(FULL).meaning();
    let bind = "BIND tenant_id FROM SESSION tenant\n";
    let reordered = FULL.replace(bind, "").replace("OUTPUT", &format!("{bind}/* moved */ OUTPUT"));
    assert_eq!(
        parse(&reordered.replace("VERSION 3", "").replace("tickets", "\"tickets\"")).meaning(),
        meaning
    );

    let edits = [
        ("TOP 5", "TOP 6"),
        (bind, ""),
        (" SHARED", ""),
        ("E ON", "E OFF"),
        ("kb.title", "kb.url"),
    ];
    for (old, new) in edits {
        assert_ne!(parse(&FULL.replace(old, new)).meaning(), meaning, "{old}");
    }
}
