//! On random schemas, a statement that binds the tenant either fails `prepare`, or never shows or
//! changes a row of another tenant that it did not waive by name.
//!
//! Each row's text names its table and its true owner, so the check needs no model of the rules.

use haversack::{Context, ErrorKind, Result};
use haversack_sql::Database;
use haversack_sql::contexts::{AgentContext, Capability, Trusted};
use haversack_testkit::backend::Backend;
use haversack_testkit::property::{Pick as _, Seeded, seeded};
use rand::RngExt as _;
use serde_json::{Value, json};

use super::desk::{database_of, shown};

haversack_testkit::test_on!([sqlite, postgres]: [no_statement_that_prepares_reaches_another_tenant]);

const SCHEMAS: u64 = 12;
const STATEMENTS: usize = 40;
const ROWS: usize = 6;
const TABLES: [&str; 4] = ["accounts", "orders", "lines", "notes"];
const TENANT_COLUMNS: [&str; 5] =
    ["tenant_id", "tenant_id", "\"Tenant_ID\"", "\"tenantId\"", "org_id"];

/// Each table's `up` is the `id` of a row of the table before it, of the same tenant.
struct Schema {
    tenants: [&'static str; 3],
    /// A table without one belongs to its tenant only through `up`.
    tenant_columns: [Option<&'static str>; 4],
}

impl Schema {
    /// With the script that makes it.
    fn new(random: &mut Seeded) -> (Self, String) {
        let tenants = random.pick(&[
            ["a", "b", "c"],
            ["acme", "Acme", "acme "],
            ["1", "01", "1.0"],
            ["%", "", "_"],
        ]);
        let mut script = String::new();
        let mut ids_above = [0; ROWS];
        let tenant_columns = [0, 1, 2, 3].map(|at| {
            let table = TABLES[at];
            let column = (at == 0 || random.random_ratio(2, 3)).then(|| random.pick(&TENANT_COLUMNS));
            // With the tenant in the key, ids repeat across tenants.
            let is_composite = column.is_some() && random.random_ratio(1, 4);
            let tenant = column.unwrap_or("filler");
            let key = if is_composite { format!("{tenant}, id") } else { "id".into() };
            let actor = random.pick(&["principal", "author"]);
            script += &format!(
                "DROP TABLE IF EXISTS {table}; CREATE TABLE {table} (id INTEGER, up INTEGER, {tenant} TEXT,
                 {actor} TEXT, lang TEXT, gone INTEGER, body TEXT, mark TEXT, PRIMARY KEY ({key}));"
            );
            for (row, above) in ids_above.iter_mut().enumerate() {
                let owner = row % 3;
                let value = if column.is_some() { tenants[owner] } else { "-" };
                let id = if is_composite { row / 3 } else { row };
                let up = std::mem::replace(above, id);
                script += &format!(
                    "INSERT INTO {table} VALUES ({id}, {up}, '{value}', 'me', 'en', NULL,
                     'text {table}Of{owner}', NULL);"
                );
            }
            column
        });
        (Self { tenants, tenant_columns }, script)
    }
}

/// Writes a statement as a hurried author would: mostly right, with omissions and misspellings.
struct Author<'a> {
    schema: &'a Schema,
    random: &'a mut Seeded,
    bind: &'static str,
    mappings: String,
    slots: Vec<String>,
    /// The aliases that are waived by name, or by `SHARED`.
    waived: Vec<String>,
}

impl Author<'_> {
    fn sometimes(&mut self, one_in: usize) -> bool {
        self.random.random_range(0..one_in) == 0
    }

    /// A waiver lifts nothing from a table that has the BIND's column.
    fn waive(&mut self, at: usize, alias: &str) {
        let is_bound = |column: &str| column.trim_matches('"').eq_ignore_ascii_case(self.bind);
        if !self.schema.tenant_columns[at].is_some_and(is_bound) {
            self.waived.push(alias.into());
        }
    }

    fn statement(&mut self) -> String {
        let mut text = String::from("CREATE AGENT CONTEXT c");
        let root = self.random.random_range(0..3);
        let has_root = !self.sometimes(4);
        if has_root {
            text += &format!(" ROOT {} AS r LOOKUP r.id = SESSION id", TABLES[root]);
            text += &self.rest_of(root, "r", None);
        }
        text += &format!(" BIND {} FROM SESSION tenant", self.bind);
        if self.sometimes(3) {
            text += " BIND principal FROM SESSION actor";
        }
        if has_root && self.sometimes(2) {
            let rest = self.rest_of(root + 1, "k", Some("r"));
            text += &format!(" ROWS {} AS k ON k.up = r.id {rest} TOP 9", TABLES[root + 1]);
        }
        if !has_root || self.sometimes(2) {
            let at = self.random.random_range(0..4);
            let rest = self.rest_of(at, "s", None);
            text += &format!(
                " SEARCH {} AS s USING HYBRID(s.body) QUERY ARG q {rest} TOP 9",
                TABLES[at]
            );
            // SHARED is a waiver only where nothing else is said of the step.
            if self.sometimes(4) {
                text += " SHARED";
                if !rest.contains("SESSION") && !self.mappings.contains(" TO s") {
                    self.waive(at, "s");
                }
            }
        }
        format!("{text} {} OUTPUT SLOTS {}", self.mappings, self.slots.join(", "))
    }

    /// The joins and filters of table number `at`. Its mappings and its slot are kept for the end.
    fn rest_of(&mut self, at: usize, alias: &str, root: Option<&str>) -> String {
        let bind = self.bind;
        let mut text = self
            .random
            .pick(&["", "", " FILTER @.gone IS NULL", " FILTER @.lang = SESSION lang"])
            .replace('@', alias);
        self.slots.push(format!("{alias}_body AS {alias}.body"));
        let own = self.schema.tenant_columns[at];
        let mut parent = root.map(str::to_owned);
        if at > 0 && (self.sometimes(4) || own.is_none() && root.is_none()) {
            let joined = format!("{alias}p");
            let kind = self.random.pick(&["JOIN", "JOIN", "JOIN", "LEFT JOIN"]);
            text += &format!(" {kind} {} AS {joined} ON {joined}.id = {alias}.up", TABLES[at - 1]);
            if let Some((own, above)) = own.zip(self.schema.tenant_columns[at - 1]) {
                text += &format!(" AND {joined}.{above} = {alias}.{own}");
            }
            text += &self.rest_of(at - 1, &joined, None);
            parent = Some(joined);
        }
        let column = if self.sometimes(8) { Some(self.random.pick(&TENANT_COLUMNS)) } else { own };
        match (self.random.random_range(0..10), column, parent) {
            (0 | 1, ..) => {}
            (2, ..) => {
                self.mappings += &format!(" WAIVE {bind} FOR {alias}");
                self.waive(at, alias);
            }
            (3 | 4, _, Some(parent)) | (_, None, Some(parent)) => {
                self.mappings += &format!(" MAP {bind} FOR {alias} THROUGH {parent}");
            }
            (5 | 6, Some(column), _) => {
                text += &format!(" FILTER {alias}.{column} = SESSION tenant")
            }
            (_, Some(column), _) => self.mappings += &format!(" MAP {bind} TO {alias}.{column}"),
            (_, None, None) => {}
        }
        text
    }
}

#[derive(Debug, Default)]
struct Tally {
    refused: usize,
    prepared: usize,
    own_rows: usize,
    waived_rows: usize,
    applied: usize,
}

async fn no_statement_that_prepares_reaches_another_tenant(backend: &Backend) -> Result<()> {
    let mut tally = Tally::default();
    for seed in 0..SCHEMAS {
        let mut random = seeded(seed + if backend.is_postgres() { SCHEMAS } else { 0 });
        let (schema, script) = Schema::new(&mut random);
        let database = database_of(backend, &script).await?;
        for _ in 0..STATEMENTS {
            let mut author = Author {
                schema: &schema,
                bind: random.pick(&[
                    "tenant_id",
                    "tenant_id",
                    "org_id",
                    "tenant",
                    "tennant_id",
                    "tenantId",
                ]),
                random: &mut random,
                mappings: String::new(),
                slots: Vec::new(),
                waived: Vec::new(),
            };
            let statement = author.statement();
            let case = Case {
                statement,
                waived: author.waived,
                owner: random.random_range(0..3),
                id: random.random_range(0..ROWS),
            };
            case.check(backend, &database, &schema, &mut tally).await?;
        }
        database.close().await;
    }
    let Tally { refused, prepared, own_rows, waived_rows, applied } = tally;
    assert!(refused > 100 && prepared > 100 && own_rows > 100, "{tally:?}");
    assert!(waived_rows > 10 && applied > 10, "{tally:?}");
    Ok(())
}

struct Case {
    statement: String,
    waived: Vec<String>,
    owner: usize,
    /// The row that is proposed to.
    id: usize,
}

impl Case {
    async fn check(
        &self,
        backend: &Backend,
        database: &Database,
        schema: &Schema,
        tally: &mut Tally,
    ) -> Result<()> {
        let context = match AgentContext::prepare(database, &self.statement).await {
            Err(error) if error.kind() == ErrorKind::Config => {
                tally.refused += 1;
                return Ok(());
            }
            prepared => prepared?,
        };
        tally.prepared += 1;
        context.index().await?;
        let session = |id: usize| {
            let names = [("tenant", schema.tenants[self.owner]), ("actor", "me"), ("lang", "en")];
            Trusted::from_iter(names).with("id", id)
        };
        for id in 0..if self.statement.contains("ROOT") { ROWS } else { 1 } {
            match shown(&context, &session(id), "text").await {
                // A waived ROOT whose ids repeat.
                Err(error) if error.message().contains("more than one row") => {
                    assert!(self.waived.iter().any(|alias| alias == "r"), "{}", self.statement);
                    return Ok(());
                }
                all => self.inspect(&all?, tally),
            }
        }

        let Ok(mark) = Capability::propose("mark", &context, &["mark"]) else { return Ok(()) };
        let mut arguments = json!({ "mark": "changed" });
        context.definition().arguments().into_iter().for_each(|name| arguments[name] = "".into());
        let ctx = Context::new(session(self.id));
        if let Some(id) = mark.call_json(&ctx, arguments).await?["proposal_id"].as_str() {
            mark.approve(&ctx.deps, id, "lead").await?;
            mark.apply(&ctx.deps, id).await?;
            tally.applied += 1;
        }
        for table in &TABLES[..3] {
            let changed =
                format!("UPDATE {table} SET mark = NULL WHERE mark IS NOT NULL RETURNING body");
            for body in backend.query(&changed).await {
                self.inspect(&json!({ "r_body": body }), tally);
            }
        }
        Ok(())
    }

    /// Each text in a result must be the tenant's own, or come from a waived alias.
    fn inspect(&self, shown: &Value, tally: &mut Tally) {
        match shown {
            Value::Array(items) => items.iter().for_each(|item| self.inspect(item, tally)),
            Value::Object(fields) => {
                for (name, value) in fields {
                    let alias = if name == "text" { Some("s") } else { name.strip_suffix("_body") };
                    let Some((alias, text)) = alias.zip(value.as_str()) else {
                        self.inspect(value, tally);
                        continue;
                    };
                    if text.ends_with(&format!("Of{}", self.owner)) {
                        tally.own_rows += 1;
                    } else {
                        let is_waived = self.waived.iter().any(|waived| waived == alias);
                        assert!(
                            is_waived,
                            "{text} for tenant {} by {}",
                            self.owner, self.statement
                        );
                        tally.waived_rows += 1;
                    }
                }
            }
            _ => {}
        }
    }
}
