use haversack_grammar::{Definition, Parser};

use crate::FULL;
use crate::relations::ORDER;

struct Seeded(u64);

impl Seeded {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % bound
    }

    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.below(choices.len())]
    }

    /// A name that differs from those with another `tag`.
    fn name(&mut self, tag: &str) -> String {
        match self.below(2) {
            0 => format!("{}{tag}", self.pick(&["a", "Top", "_", "É", "名前", "x$"])),
            _ => format!(
                "\"{}{tag}\"",
                self.pick(&["a", "A", "1", " ", "\"\"", "--", "/*", ";", "'"])
            ),
        }
    }

    fn statement(&mut self) -> String {
        let mut text = format!(
            "CREATE AGENT CONTEXT {}.{}",
            self.name("n"),
            self.pick(&["root", "Version", "x"])
        );
        text += self.pick(&["", " VERSION 1", " version 4294967295"]);
        let mut aliases = Vec::new();
        if self.below(4) > 0 {
            let (table, alias, column, key) =
                (self.name("t"), self.name("r"), self.name("c"), self.name("l"));
            text += &format!(" ROOT {table} AS {alias} LOOKUP {alias}.{column} = SESSION {key}");
            aliases.push(alias);
        }
        for n in 0..self.below(3) {
            text +=
                &format!(" BIND {} FROM SESSION {}", self.name(&format!("b{n}")), self.name("k"));
        }
        for n in 0..self.below(3) + usize::from(aliases.is_empty()) {
            let table = format!("{}{}", self.pick(&["", "s.", "\"S\"."]), self.name("t"));
            let (step, column, argument) =
                (self.name(&format!("s{n}")), self.name("c"), self.name("q"));
            text += &format!(
                " SEARCH {table} AS {step} USING HYBRID({table}.{column}) QUERY ARG {argument}"
            );
            let filters = self.below(3);
            for _ in 0..filters {
                text += &format!(" FILTER {step}.{} = SESSION {}", self.name("f"), self.name("k"));
            }
            text += &format!(
                " TOP {}{}",
                1 + self.below(1000),
                if filters == 0 { " SHARED" } else { "" }
            );
            aliases.push(step);
        }
        for n in 0..1 + self.below(4) {
            text += if n == 0 {
                self.pick(&[" OUTPUT SLOTS ", "-- ;\r\noutput/* \" */slots\t"])
            } else {
                ","
            };
            let alias = &aliases[self.below(aliases.len())];
            text += &format!(
                "{} AS {alias}.{}",
                self.name(&format!("o{n}")),
                self.pick(&["c", "as", "\"Top\""])
            );
        }
        text + self.pick(&["", ";", " EVIDENCE ON;", " evidence off"])
    }
}

fn assert_round_trips(definition: &Definition) {
    assert_eq!(&definition.to_string().parse::<Definition>().unwrap(), definition);
    assert_eq!(definition.meaning().parse::<Definition>().unwrap().meaning(), definition.meaning());
}

#[test]
fn printing_and_parsing_round_trip() {
    let mut seeded = Seeded(1);
    for _ in 0..2000 {
        assert_round_trips(&seeded.statement().parse().unwrap());
    }
}

#[test]
fn damaged_text_round_trips_or_gets_an_error_inside_it() {
    let mut seeded = Seeded(2);
    let (mut accepted, mut refused) = (0, 0);
    for round in 0..5000 {
        let mut bytes = match round % 3 {
            0 => FULL.into(),
            1 => ORDER.into(),
            _ => seeded.statement().into_bytes(),
        };
        for _ in 0..1 + seeded.below(3) {
            let at = seeded.below(bytes.len() + 1);
            match seeded.below(4) {
                0 => bytes.truncate(at),
                1 => bytes.insert(at, seeded.below(256) as u8),
                2 => drop(bytes.drain(at..bytes.len().min(at + seeded.below(12)))),
                _ => drop(bytes.splice(
                    at..at,
                    seeded.pick(&["\"", ".", ";", "--", "/*", "\r", " AS "]).bytes(),
                )),
            }
        }
        match Parser::new().parse(&bytes) {
            Ok(definitions) => {
                definitions.iter().for_each(assert_round_trips);
                accepted += 1;
            }
            Err(error) => {
                assert!(
                    error.line() <= 1 + bytes.iter().filter(|byte| b"\r\n".contains(byte)).count(),
                    "{error}"
                );
                assert!(error.to_string().ends_with('^'));
                refused += 1;
            }
        }
    }
    assert!(accepted > 100 && refused > 100, "{accepted} accepted, {refused} refused");
}
