//! Connecting to Postgres, and its values.

use std::time::Duration;

use haversack_wire::Result;
use sqlx::encode::IsNull;
use sqlx::error::BoxDynError;
use sqlx::postgres::types::Oid;
use sqlx::postgres::{
    PgArgumentBuffer, PgConnectOptions, PgPoolOptions, PgRow, PgTypeInfo, PgTypeKind,
};
use sqlx::{ConnectOptions as _, Connection as _, Row as _};
use sqlx::{Postgres, TypeInfo as _, ValueRef as _};

use super::connections::{Connections, is_direct};
use super::error::{bad_url, failed};
use super::value::Value;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) async fn connect(url: &str) -> Result<Connections> {
    let options: PgConnectOptions = url.parse().map_err(bad_url)?;
    // PgBouncer refuses this setting unless it is told to ignore it.
    let for_pooler = options.clone().extra_float_digits(None);
    // A pool would retry a refused connection, and then report only that its time ran out.
    let probe = async {
        let mut connection = for_pooler.connect().await?;
        let is_direct = is_direct(&mut connection).await?;
        connection.close().await.map(|()| is_direct)
    };
    let probed = tokio::time::timeout(CONNECT_TIMEOUT, probe).await;
    let is_direct = probed.unwrap_or(Err(sqlx::Error::PoolTimedOut)).map_err(failed)?;
    let options = if is_direct { options } else { for_pooler };
    let pool = PgPoolOptions::new().acquire_timeout(CONNECT_TIMEOUT).connect_lazy_with(options);
    Ok(Connections::new(pool))
}

pub(super) type Driver = Postgres;

pub(super) const NULL: UntypedNull = UntypedNull;

/// A NULL whose type the server infers from the statement.
pub(super) struct UntypedNull;

impl sqlx::Type<Postgres> for UntypedNull {
    fn type_info() -> PgTypeInfo {
        PgTypeInfo::with_oid(Oid(0))
    }
}

impl sqlx::Encode<'_, Postgres> for UntypedNull {
    fn encode_by_ref(&self, _: &mut PgArgumentBuffer) -> Result<IsNull, BoxDynError> {
        Ok(IsNull::Yes)
    }
}

/// Reads the simple types. Any other is cast to text in its statement.
pub(super) fn column(row: &PgRow, index: usize) -> sqlx::Result<Value> {
    let raw = row.try_get_raw(index)?;
    if raw.is_null() {
        return Ok(Value::Null);
    }
    let json = |bytes: &[u8]| {
        // Binary `jsonb` is JSON text after a version byte.
        serde_json::from_slice(bytes.strip_prefix(&[1]).unwrap_or(bytes))
            .map_err(|error| sqlx::Error::Decode(error.into()))
    };
    let column_type = raw.type_info();
    Ok(match column_type.name() {
        "BOOL" => Value::Bool(row.try_get_unchecked(index)?),
        "INT2" => Value::Int(row.try_get_unchecked::<i16, _>(index)?.into()),
        "INT4" => Value::Int(row.try_get_unchecked::<i32, _>(index)?.into()),
        "INT8" => Value::Int(row.try_get_unchecked(index)?),
        "FLOAT4" => Value::Float(row.try_get_unchecked::<f32, _>(index)?.into()),
        "FLOAT8" => Value::Float(row.try_get_unchecked(index)?),
        "BYTEA" => Value::Bytes(row.try_get_unchecked(index)?),
        "JSON" | "JSONB" => Value::Json(json(row.try_get_unchecked(index)?)?),
        "TEXT" | "VARCHAR" | "CHAR" | "NAME" | "citext" => {
            Value::Text(row.try_get_unchecked(index)?)
        }
        "VOID" => Value::Null,
        _ if matches!(column_type.kind(), PgTypeKind::Enum(_)) => {
            Value::Text(row.try_get_unchecked(index)?)
        }
        other => return Err(sqlx::Error::Decode(format!("cannot read a {other} column").into())),
    })
}
