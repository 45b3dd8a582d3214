//! `pattern`, as ECMAScript reads it.

use haversack_wire::Schema;
use serde_json::json;

use crate::generate::Rng;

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

fn pattern(rng: &mut Rng, depth: usize) -> String {
    let atoms = ["a", "b", "é", ".", r"\d", r"\W", r"\s", r"\p{Lu}", "[^a]", r"[a-c\d]", r"[^\Sb]"];
    let counts = ["", "", "", "*", "+", "?", "{2}", "{1,2}", "{2,}", "*?"];
    let term = |rng: &mut Rng| match rng.below(if depth == 0 { 5 } else { 9 }) {
        0 => (*rng.pick(&["^", "$", r"\b", r"\B"])).to_owned(),
        1..5 => format!("{}{}", rng.pick(&atoms), rng.pick(&counts)),
        5..7 => format!("({}{})", rng.pick(&["?=", "?!", "?<=", "?<!"]), pattern(rng, depth - 1)),
        _ => {
            // The other engine can loop for ever on a repeated group that may be empty.
            let [a, b] =
                [(); 2].map(|()| format!("{}{}", rng.pick(&atoms), pattern(rng, depth - 1)));
            format!("({a}|{b}){}", rng.pick(&counts))
        }
    };
    (0..rng.below(4)).map(|_| term(rng)).collect()
}

#[test]
fn seeded_patterns_match_as_in_an_ecmascript_engine() {
    let mut rng = Rng(7);
    let mut verdicts = [0, 0];
    for _ in 0..1500 {
        let pattern = format!("{}{}", rng.pick(&["", "^"]), pattern(&mut rng, 2));
        let reference = regress::Regex::with_flags(&pattern, "u").unwrap();
        let schema = Schema::new(json!({"pattern": pattern})).unwrap();
        for _ in 0..8 {
            let letters = ["a", "a", "b", "é", "É", "1", " ", "\n", "\r"];
            let text: String = (0..rng.below(6)).map(|_| *rng.pick(&letters)).collect();
            let expected = reference.find(&text).is_some();
            assert_eq!(schema.validate(&json!(text)).is_ok(), expected, "{pattern} on {text:?}");
            verdicts[usize::from(expected)] += 1;
        }
    }
    assert!(verdicts.iter().all(|&count| count > 2_000), "{verdicts:?}");
}
