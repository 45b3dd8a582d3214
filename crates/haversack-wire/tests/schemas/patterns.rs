//! `pattern`, as ECMAScript reads it.

use std::cell::RefCell;

use haversack_testkit::property::check;
use haversack_wire::Schema;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::json;

/// Panics if the check gives up.
fn matches(pattern: &str, text: &str) -> bool {
    let schema = Schema::new(json!({"pattern": pattern})).unwrap();
    let problem = schema.validate(&json!(text)).err();
    problem
        .inspect(|problem| {
            assert!(problem.to_string().contains("matches the pattern"), "{problem}")
        })
        .is_none()
}

#[test]
fn classes_lookaround_and_the_spellings_of_other_languages_are_enforced() {
    for (pattern, good, bad) in [
        (r"^\p{L}+$", "Zoë", "../1"),
        (r"^[\p{L}\p{N}_-]{1,255}$", "名前-1", "a b"),
        (r"^\p{Script=Greek}\P{Letter}$", "α1", "a1"),
        (r"^(?!.*\.\.)[\w./]+$", "a/b.txt", "a/../b"),
        (r"^(?=.*\d)(?=.*[a-z]).{8,}$", "abcdefg1", "abcdefgh"),
        (r"^.+(?<!\.exe|\.sh)$", "a.txt", "a.sh"),
        (r"^(a*|b?){2,}(|c)*$", "abac", "ca"),
        (r"^\d+$", "12", "١٢"),
        (r"^a$", "a", "a\n"),
        (r"^\uD83E\uDD80\u{1F980}\x41\cJ$", "🦀🦀A\n", "🦀"),
        (r"^[\w-.]+\/\-\<$", "a-.b/-<", "a,/-<"),
        (r"^[[&&~~]+[^]$", "[&~\n", "ab"),
        (r"^{\w+}$", "{a}", "a"),
        (r"(?i)\A(?P<word>[[:alpha:]]{,3})\Z", "AbC", "abcd"),
    ] {
        assert!(matches(pattern, good), "{pattern} refuses {good}");
        assert!(!matches(pattern, bad), "{pattern} allows {bad}");
    }
}

#[test]
fn what_makes_a_backtracking_engine_hang_gets_its_answer() {
    let text = format!("{}!", "a".repeat(20_000));
    for pattern in
        ["^(a+)+$", "^(a|aa)*$", r"^(\w+\s?)*$", "(?=(a*)*b)", "^(?:(?=(?:(?=.*!).)*).)*x"]
    {
        assert!(!matches(pattern, &text), "{pattern}");
    }
}

#[test]
fn a_pattern_that_cannot_be_enforced_is_refused_with_its_schema() {
    let deep = format!("{}{}", "(".repeat(10_000), ")".repeat(10_000));
    for pattern in [r"(a)\1", r"(?<a>.)\k<a>", "(", "[a", "a++", r"\p{Nothing}", "\\", &deep] {
        for schema in [json!({"pattern": pattern}), json!({"patternProperties": {pattern: {}}})] {
            let error = Schema::new(schema).unwrap_err();
            assert!(error.message().contains("cannot be enforced"), "{error}");
        }
    }
}

#[test]
fn a_start_inside_a_lookaround_does_not_anchor_the_pattern() {
    for (pattern, text) in [("(?!^)a", "ba"), ("(?<=^a)b", "ab"), ("(?<!^)b", "ab")] {
        let schema = Schema::new(json!({"pattern": pattern})).unwrap();
        assert!(schema.validate(&json!(text)).is_ok(), "{pattern}");
        assert!(schema.validate(&json!(text[1..])).is_err(), "{pattern}");
    }
}

fn pattern(depth: usize) -> BoxedStrategy<String> {
    const ATOMS: &[&str] =
        &["a", "b", "é", ".", r"\d", r"\W", r"\s", r"\p{Lu}", "[^a]", r"[a-c\d]", r"[^\Sb]"];
    const COUNTS: &[&str] = &["", "", "", "*", "+", "?", "{2}", "{1,2}", "{2,}", "*?"];
    let anchor = select(vec!["^", "$", r"\b", r"\B"]).prop_map(str::to_owned);
    let counted =
        (select(ATOMS), select(COUNTS)).prop_map(|(atom, count)| format!("{atom}{count}"));
    let mut term = prop_oneof![1 => anchor, 4 => counted].boxed();
    if let Some(inner) = depth.checked_sub(1).map(pattern) {
        let look = (select(vec!["?=", "?!", "?<=", "?<!"]), inner.clone())
            .prop_map(|(way, inner)| format!("({way}{inner})"));
        // The other engine can loop for ever on a repeated group that may be empty.
        let branch = (select(ATOMS), inner).prop_map(|(atom, rest)| format!("{atom}{rest}"));
        let group = (branch.clone(), branch, select(COUNTS))
            .prop_map(|(a, b, count)| format!("({a}|{b}){count}"));
        term = prop_oneof![5 => term, 2 => look, 2 => group].boxed();
    }
    vec(term, 0..4).prop_map(|terms| terms.concat()).boxed()
}

#[test]
fn seeded_patterns_match_as_in_an_ecmascript_engine() {
    let verdicts = RefCell::new([0, 0]);
    let text = vec(select(vec!['a', 'a', 'b', 'é', 'É', '1', ' ', '\n', '\r']), 0..6);
    let texts = vec(text.prop_map(String::from_iter), 8);
    check(1500, (select(vec!["", "^"]), pattern(2), texts), |(start, pattern, texts)| {
        let pattern = format!("{start}{pattern}");
        let reference = regress::Regex::with_flags(&pattern, "u").unwrap();
        let schema = Schema::new(json!({"pattern": pattern})).unwrap();
        for text in texts {
            let expected = reference.find(&text).is_some();
            assert_eq!(schema.validate(&json!(text)).is_ok(), expected, "{pattern} on {text:?}");
            verdicts.borrow_mut()[usize::from(expected)] += 1;
        }
    });
    assert!(verdicts.borrow().iter().all(|&count| count > 2_000), "{verdicts:?}");
}
