use std::cell::Cell;

use haversack_grammar::{Definition, Parser};
use haversack_testkit::property::check;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use crate::FULL;
use crate::relations::ORDER;

fn one_of(choices: &'static [&'static str]) -> impl Strategy<Value = &'static str> {
    select(choices)
}

/// A name that differs from those with another `tag`. An `@` in that is for a clause's number.
fn name(tag: &'static str) -> impl Strategy<Value = String> {
    let plain = one_of(&["a", "Top", "_", "É", "名前", "x$"]);
    let quoted = one_of(&["a", "A", "1", " ", "\"\"", "--", "/*", ";", "'"]);
    prop_oneof![
        plain.prop_map(move |start| format!("{start}{tag}")),
        quoted.prop_map(move |start| format!("\"{start}{tag}\"")),
    ]
}

fn numbered(text: &str, number: usize) -> String {
    text.replace('@', &number.to_string())
}

prop_compose! {
    /// With its alias.
    fn root()(table in name("t"), alias in name("r"), column in name("c"), key in name("l")) -> (String, String) {
        (format!(" ROOT {table} AS {alias} LOOKUP {alias}.{column} = SESSION {key}"), alias)
    }
}

prop_compose! {
    /// With its alias.
    fn search()(
        schema in one_of(&["", "s.", "\"S\"."]),
        table in name("t"),
        step in name("s@"),
        column in name("c"),
        argument in name("q"),
        filters in vec((name("f"), name("k")), 0..3),
        top in 1..=1000,
    ) -> (String, String) {
        let table = format!("{schema}{table}");
        let mut text =
            format!(" SEARCH {table} AS {step} USING HYBRID({table}.{column}) QUERY ARG {argument}");
        for (column, key) in &filters {
            text += &format!(" FILTER {step}.{column} = SESSION {key}");
        }
        text += &format!(" TOP {top}{}", if filters.is_empty() { " SHARED" } else { "" });
        (text, step)
    }
}

prop_compose! {
    fn statement()(
        namespace in name("n"),
        context in one_of(&["root", "Version", "x"]),
        version in one_of(&["", " VERSION 1", " version 4294967295"]),
        (root, searches) in prop_oneof![
            3 => (root().prop_map(Some), vec(search(), 0..3)),
            1 => (Just(None), vec(search(), 1..4)),
        ],
        binds in vec((name("b@"), name("k")), 0..3),
        output in one_of(&[" OUTPUT SLOTS ", "-- ;\r\noutput/* \" */slots\t"]),
        slots in vec((name("o@"), any::<Index>(), one_of(&["c", "as", "\"Top\""])), 1..5),
        end in one_of(&["", ";", " EVIDENCE ON;", " evidence off"]),
    ) -> String {
        let mut text = format!("CREATE AGENT CONTEXT {namespace}.{context}{version}");
        let mut aliases = Vec::new();
        if let Some((clause, alias)) = root {
            text += &clause;
            aliases.push(alias);
        }
        for (number, (bind, key)) in binds.iter().enumerate() {
            text += &numbered(&format!(" BIND {bind} FROM SESSION {key}"), number);
        }
        for (number, (clause, alias)) in searches.iter().enumerate() {
            text += &numbered(clause, number);
            aliases.push(numbered(alias, number));
        }
        let slots = slots.iter().enumerate().map(|(number, (slot, alias, column))| {
            format!("{} AS {}.{column}", numbered(slot, number), alias.get(&aliases))
        });
        format!("{text}{output}{}{end}", Vec::from_iter(slots).join(","))
    }
}

/// A statement in which up to three stretches are replaced, or cut off.
fn damaged() -> impl Strategy<Value = Vec<u8>> {
    let whole = prop_oneof![Just(FULL.to_owned()), Just(ORDER.to_owned()), statement()];
    let sign = one_of(&["\"", ".", ";", "--", "/*", "\r", " AS "]);
    let damage = prop_oneof![
        Just((usize::MAX, Vec::new())),
        any::<u8>().prop_map(|byte| (0, vec![byte])),
        (0..12_usize).prop_map(|removed| (removed, Vec::new())),
        sign.prop_map(|sign| (0, Vec::from(sign))),
    ];
    (whole, vec((any::<Index>(), damage), 1..4)).prop_map(|(whole, damages)| {
        let mut bytes = whole.into_bytes();
        for (place, (removed, added)) in damages {
            let at = place.index(bytes.len() + 1);
            bytes.splice(at..bytes.len().min(at.saturating_add(removed)), added);
        }
        bytes
    })
}

fn assert_round_trips(definition: &Definition) {
    assert_eq!(&definition.to_string().parse::<Definition>().unwrap(), definition);
    assert_eq!(definition.meaning().parse::<Definition>().unwrap().meaning(), definition.meaning());
}

#[test]
fn printing_and_parsing_round_trip() {
    check(2000, statement(), |statement| assert_round_trips(&statement.parse().unwrap()));
}

#[test]
fn damaged_text_round_trips_or_gets_an_error_inside_it() {
    let accepted = Cell::new(0);
    let refused = Cell::new(0);
    check(5000, damaged(), |bytes| match Parser::new().parse(&bytes) {
        Ok(definitions) => {
            definitions.iter().for_each(assert_round_trips);
            accepted.update(|count| count + 1);
        }
        Err(error) => {
            assert!(
                error.line() <= 1 + bytes.iter().filter(|byte| b"\r\n".contains(byte)).count(),
                "{error}"
            );
            assert!(error.to_string().ends_with('^'));
            refused.update(|count| count + 1);
        }
    });
    assert!(
        accepted.get() > 100 && refused.get() > 100,
        "{accepted:?} accepted, {refused:?} refused"
    );
}
