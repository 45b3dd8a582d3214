use haversack::tool;

#[derive(serde::Deserialize)]
struct Query(String);

impl schemars_0_8::JsonSchema for Query {
    fn schema_name() -> String {
        "Query".into()
    }

    fn json_schema(generator: &mut schemars_0_8::SchemaGenerator) -> schemars_0_8::schema::Schema {
        generator.subschema_for::<String>()
    }
}

#[tool]
fn find(_query: Query) {}

fn main() {}
