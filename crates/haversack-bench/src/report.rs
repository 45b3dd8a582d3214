//! Figures as JSON and as a Markdown table.

use serde_json::{Value, json};

/// One measure, taken of several clients.
pub struct Row {
    pub name: String,
    pub unit: &'static str,
    pub figures: Vec<(&'static str, f64)>,
    goal: Option<Goal>,
}

pub struct Goal {
    /// What `value` counts, to be read after it.
    pub what: &'static str,
    pub value: f64,
    pub most: f64,
}

impl Row {
    pub fn new(
        name: &str,
        unit: &'static str,
        columns: impl IntoIterator<Item = &'static str>,
        figures: impl IntoIterator<Item = f64>,
    ) -> Self {
        let figures = columns.into_iter().zip(figures).collect();
        Self { name: name.to_owned(), unit, figures, goal: None }
    }

    pub fn with_goal(self, goal: Goal) -> Self {
        Self { goal: Some(goal), ..self }
    }

    /// Not a number, if the row has no such column.
    pub fn figure(&self, column: &str) -> f64 {
        self.figures.iter().find(|(name, _)| *name == column).map_or(f64::NAN, |(_, it)| *it)
    }

    pub fn to_json(&self) -> Value {
        let mut line = json!({"workload": self.name, "unit": self.unit});
        for (column, figure) in &self.figures {
            line[column] = json!((figure * 1e3).round() / 1e3);
        }
        line
    }

    /// `figure` with the row's unit, for a person.
    pub fn show(&self, figure: f64) -> String {
        match self.unit {
            "crates" => format!("{figure}"),
            "us" => format!("{} µs", rounded(figure)),
            unit => format!("{} {unit}", rounded(figure)),
        }
    }
}

fn rounded(figure: f64) -> String {
    let decimals = match figure {
        ..10.0 => 2,
        ..100.0 => 1,
        _ => 0,
    };
    format!("{figure:.decimals$}")
}

pub fn table(title: &str, rows: &[Row]) -> String {
    let columns = Vec::from_iter(rows[0].figures.iter().map(|(name, _)| *name));
    let rule = "|---".repeat(columns.len() + 2);
    let mut table = format!("| {title} | {} | goal |\n{rule}|\n", columns.join(" | "));
    for row in rows {
        let mut cells = Vec::from_iter(row.figures.iter().map(|(_, figure)| row.show(*figure)));
        cells.resize(columns.len(), String::new());
        let goal = row.goal.as_ref().map_or(String::new(), |Goal { what, value, most }| {
            let verdict = if value <= most { "holds" } else { "missed" };
            format!("{verdict}: {} {what}, at most {}", rounded(*value), rounded(*most))
        });
        table += &format!("| `{}` | {} | {goal} |\n", row.name, cells.join(" | "));
    }
    table
}
