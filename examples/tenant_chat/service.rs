//! The agent, and what a tenant's runs are given. Each tenant is an app of the store.

use haversack::{Budget, Context, Input, Model, Sessions, ToolError, Usd, agent, tool};
use haversack_web::Chat;
use sqlx::SqlitePool;

pub(crate) struct Shop {
    tenant: String,
    pool: SqlitePool,
}

/// Refunds an order.
#[tool(approval, idempotent)]
async fn refund(ctx: Context<Shop>, order: i64) -> Result<&'static str, ToolError> {
    // The call's id is the key, so a call that runs again after a crash pays once.
    let insert = sqlx::query("INSERT OR IGNORE INTO refunds VALUES (?, ?, ?)");
    insert.bind(ctx.call_id()).bind(&ctx.deps.tenant).bind(order).execute(&ctx.deps.pool).await?;
    Ok("Refunded.")
}

#[agent(tools = [refund])]
pub(crate) fn clerk(ctx: Context<Shop>) -> String {
    format!("You serve the customers of the shop {}.", ctx.deps.tenant)
}

pub(crate) struct Service {
    pub(crate) pool: SqlitePool,
    pub(crate) sessions: Sessions,
    pub(crate) chat: Chat<Shop>,
    pub(crate) our_model: Model,
}

impl Service {
    /// Each month has a name of its own, and so begins at zero.
    pub(crate) async fn budget(&self, tenant: &str) -> sqlx::Result<Budget> {
        let sql = "SELECT strftime('%Y-%m'), monthly_cents FROM tenants WHERE id = ?";
        let (month, cents): (String, u64) =
            sqlx::query_as(sql).bind(tenant).fetch_one(&self.pool).await?;
        Ok(Budget::new(&self.sessions, format!("{tenant}/{month}"), Usd::cents(cents)))
    }

    pub(crate) async fn context(&self, tenant: &str) -> sqlx::Result<Context<Shop>> {
        let sql = "SELECT model, api_key FROM tenants WHERE id = ?";
        let own: (Option<String>, Option<String>) =
            sqlx::query_as(sql).bind(tenant).fetch_one(&self.pool).await?;
        let model = match own {
            (Some(id), Some(key)) => Model::new(id).api_key(key),
            _ => self.our_model.clone(),
        };
        let shop = Shop { tenant: tenant.into(), pool: self.pool.clone() };
        // Each request reserves what so long a reply would cost.
        let ctx = Context::new(shop).with_model(model.max_tokens(2000));
        Ok(ctx.with_budget(&self.budget(tenant).await?))
    }

    /// Goes on with the turns of a server that died, such as a refund that was approved and not made.
    pub(crate) async fn finish_interrupted(&self) -> anyhow::Result<()> {
        let tenants = sqlx::query_scalar::<_, String>("SELECT id FROM tenants");
        for tenant in tenants.fetch_all(&self.pool).await? {
            for session in self.sessions.interrupted(&tenant).await? {
                let ctx = self.context(&tenant).await?.with_session_id(&self.sessions, &session);
                if let Err(error) = clerk().run(&ctx, Input::none()).spawn().await {
                    eprintln!("{session}: {error}");
                }
            }
        }
        Ok(())
    }
}
