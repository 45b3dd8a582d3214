//! SQLite and Postgres for [`haversack`]: stored sessions and agent contexts.
//!
//! - [`SqlStore`] keeps sessions, with their state, memories and artifacts.
//! - [`contexts`] and the [`agent_context`] macro let a model read your own tables, one tenant at a time.
//! - [`Database`] is the pool of connections that both use.
//!
//! ```
//! use haversack::{Agent, Context, Sessions, testing::ScriptedModel};
//! use haversack_sql::SqlStore;
//!
//! # #[tokio::main] async fn main() -> haversack::Result<()> {
//! let sessions = Sessions::new(SqlStore::connect("sqlite::memory:").await?);
//! let ctx = Context::new(()).with_session(&sessions, "app", "u1", "chat-1");
//! Agent::new("guide").model(ScriptedModel::new().text("Brest.")).run(&ctx, "A port?").await?;
//! assert_eq!(sessions.history(ctx.session()).await?.len(), 2);
//! # Ok(()) }
//! ```
//!
//! # Features
//!
//! | feature | adds |
//! |---|---|
//! | `sqlite`, `postgres` (default) | that database |
//! | `sqlx-0-9` | your own `SqlitePool` or `PgPool` wherever a [`Database`] is taken |
//! | `object-store-0-14` | artifacts in a folder or a bucket, with `SqlStore::with_object_store_0_14` |

#![cfg_attr(docsrs, feature(doc_cfg))]
// A library may leave the choice of database to its users. With none, `Database::connect` fails.
#![cfg_attr(not(any(feature = "sqlite", feature = "postgres")), allow(unused))]

pub mod contexts;
mod database;
mod store;

pub use database::Database;
/// ```
/// use haversack_sql::{Database, agent_context};
///
/// struct Shopper { shop_id: i64, order_id: i64 }
///
/// /// Reads the open order.
/// #[agent_context(deps = Shopper, text = "
///     CREATE AGENT CONTEXT shop.order
///     ROOT orders AS purchase LOOKUP purchase.id = SESSION order_id
///     BIND shop_id FROM SESSION shop_id
///     ROWS order_lines AS lines ON lines.order_id = purchase.id TOP 50
///     MAP shop_id FOR lines THROUGH purchase
///     OUTPUT SLOTS status AS purchase.status, item AS lines.item;")]
/// struct Order { status: String, lines: Vec<Line> }
///
/// #[derive(serde::Deserialize)]
/// struct Line { item: String }
///
/// async fn print(database: &Database, ctx: &haversack::Context<Shopper>) -> haversack::Result<()> {
///     let orders = Order::prepare(database).await?;
///     if let Some(order) = Order::load(&orders, ctx).await?.found() {
///         println!("{}, with {} lines", order.status, order.lines.len());
///     }
///     Ok(())
/// }
/// ```
pub use haversack_macros::agent_context;
pub use store::SqlStore;
