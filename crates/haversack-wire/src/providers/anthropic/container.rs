//! The container in which Claude runs code. A request that does not name it gets an empty one.

use serde_json::value::RawValue;

use super::reply::Container;
use crate::codec::{Call, Echoes, Fields, JsonWriter, detail};
use crate::error::Result;
use crate::message::{Part, PartKind};
use crate::reply::ReplyBuilder;

const FIELD: &str = r#""container":"#;

/// Whether `part` names the container of its reply. It is no block of the conversation.
pub(crate) fn is_container(part: &Part) -> bool {
    *part.kind() == PartKind::Opaque && part.echo().is_some_and(|it| it.data().starts_with(FIELD))
}

pub(super) fn id_in(container: Option<&RawValue>) -> Option<String> {
    detail::<Container<'_>>(container).id.owned()
}

pub(super) fn keep(call: Call<'_>, id: &str, reply: &mut ReplyBuilder) -> Result<()> {
    let part = reply.opaque("container")?;
    Echoes::new(call).attach(reply, part, Fields::default().text("container", id).as_str())
}

/// Names the newest container, unless the user has chosen one.
pub(super) fn write(call: &Call<'_>, body: &mut JsonWriter<'_>) {
    if call.provider_tools().next().is_none()
        || call.request.forgoes_container
        || call.extra("container").is_some()
    {
        return;
    }
    let parts = call.request.history.iter().rev().flat_map(|message| message.parts());
    if let Some(field) = parts.filter(|part| is_container(part)).find_map(|it| call.model_echo(it))
    {
        body.raw(field);
    }
}
