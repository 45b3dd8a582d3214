use std::time::Duration;

use haversack_wire::{Schema, ToolSpec, Visibility};

/// What the model is told about a tool, and how the tool is to be run. Cheap to clone.
///
/// ```
/// use haversack::{Schema, ToolDefinition};
///
/// let reset = ToolDefinition::new("reset", "Empty the basket.", Schema::empty()).with_idempotent(true);
/// assert!(reset.is_idempotent());
/// ```
#[derive(Clone, Debug)]
pub struct ToolDefinition {
    spec: ToolSpec,
    timeout: Option<Duration>,
    deadline: Option<Duration>,
    sequential: bool,
    idempotent: bool,
}

impl ToolDefinition {
    /// A tool whose arguments follow `schema`. The name must match `[A-Za-z_][A-Za-z0-9_-]{0,63}`,
    /// which every provider takes.
    pub fn new(name: impl Into<String>, description: impl Into<String>, schema: Schema) -> Self {
        Self {
            spec: ToolSpec::new(name, description, schema),
            timeout: None,
            deadline: None,
            sequential: false,
            idempotent: false,
        }
    }

    /// Sets the name.
    #[must_use]
    pub fn with_name(self, name: impl Into<String>) -> Self {
        Self { spec: self.spec.with_name(name), ..self }
    }

    /// Sets the description.
    #[must_use]
    pub fn with_description(self, description: impl Into<String>) -> Self {
        Self { spec: self.spec.with_description(description), ..self }
    }

    /// Demands or forbids the provider's strict mode.
    #[must_use]
    pub fn with_strict(self, strict: bool) -> Self {
        Self { spec: self.spec.with_strict(strict), ..self }
    }

    /// Makes a call fail after this long. There is no timeout by default.
    #[must_use]
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// Makes a call fail once it has waited this long for approval, or for its result from outside.
    /// By default it waits for ever.
    ///
    /// Nothing wakes a run that waits. From [`Response::deadline`](crate::Response::deadline) on, a
    /// decision is refused, and any other input goes on with the call failed.
    #[must_use]
    pub fn with_deadline(self, deadline: Duration) -> Self {
        Self { deadline: Some(deadline), ..self }
    }

    /// Makes the tool run alone: after the calls before it in the reply, and before those after it.
    #[must_use]
    pub fn with_sequential(self, sequential: bool) -> Self {
        Self { sequential, ..self }
    }

    /// Says that running a call twice does no harm, so one that was interrupted may be run again.
    #[must_use]
    pub fn with_idempotent(self, idempotent: bool) -> Self {
        Self { idempotent, ..self }
    }

    /// Keeps the tool from the model until it searches for it; see
    /// [`Toolkit::deferred`](crate::Toolkit::deferred).
    #[must_use]
    pub fn with_deferred(self, deferred: bool) -> Self {
        self.with_visibility(if deferred { Visibility::Deferred } else { Visibility::Shown })
    }

    pub(super) fn with_visibility(self, visibility: Visibility) -> Self {
        Self { spec: self.spec.with_visibility(visibility), ..self }
    }

    /// The tool's name.
    pub fn name(&self) -> &str {
        self.spec.name()
    }

    /// What the tool is for.
    pub fn description(&self) -> &str {
        self.spec.description()
    }

    /// The schema of its arguments.
    pub fn schema(&self) -> &Schema {
        self.spec.schema()
    }

    /// All that the model is told.
    pub fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    /// How long a call may take.
    pub fn timeout(&self) -> Option<Duration> {
        self.timeout
    }

    /// How long a call may wait for approval, or for its result from outside.
    pub fn deadline(&self) -> Option<Duration> {
        self.deadline
    }

    /// Whether the model must search for the tool.
    pub fn is_deferred(&self) -> bool {
        self.spec.visibility() == Visibility::Deferred
    }

    /// Whether the tool runs alone.
    pub fn is_sequential(&self) -> bool {
        self.sequential
    }

    /// Whether an interrupted call may be run again.
    pub fn is_idempotent(&self) -> bool {
        self.idempotent
    }
}
