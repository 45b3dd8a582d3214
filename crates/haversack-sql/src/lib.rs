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
/// use haversack::Context;
/// use haversack_sql::agent_context;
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
/// # #[cfg(not(feature = "sqlx-0-9"))] fn main() {}
/// # #[cfg(feature = "sqlx-0-9")] #[tokio::main] async fn main() -> Result<(), haversack::BoxError> {
/// # let pool = sqlx::sqlite::SqlitePoolOptions::new().max_connections(1).connect("sqlite::memory:").await?;
/// # sqlx::raw_sql("
/// #     CREATE TABLE orders (id INTEGER PRIMARY KEY, shop_id INTEGER, status TEXT);
/// #     CREATE TABLE order_lines (id INTEGER PRIMARY KEY, order_id INTEGER, item TEXT);
/// #     INSERT INTO orders VALUES (7, 1, 'packed');
/// #     INSERT INTO order_lines VALUES (1, 7, 'tea');
/// # ").execute(&pool).await?;
/// let orders = Order::prepare(pool).await?;
///
/// let ours = Context::new(Shopper { shop_id: 1, order_id: 7 });
/// let order = Order::load(&orders, &ours).await?.into_found().unwrap();
/// assert_eq!(order.lines[0].item, "tea");
///
/// let another_shops = Context::new(Shopper { shop_id: 2, order_id: 7 });
/// assert!(Order::load(&orders, &another_shops).await?.found().is_none());
/// # Ok(()) }
/// ```
pub use haversack_macros::agent_context;
pub use store::SqlStore;
