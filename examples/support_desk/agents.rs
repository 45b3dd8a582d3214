//! What the model can do.

use haversack::hook::{self, HookResult, UserMessage};
use haversack::{Context, Key, ToolError, agent, tool};
use haversack_sql::agent_context;
use haversack_sql::contexts::{AgentContext, Hit};
use sqlx::SqlitePool;

pub(crate) const TITLE: Key<String> = Key::new("title");

/// Made anew for each request. The model neither sees nor sets any of it.
pub(crate) struct Desk {
    pub(crate) tenant_id: String,
    pub(crate) ticket_id: i64,
    pub(crate) pool: SqlitePool,
    pub(crate) tickets: AgentContext<Ticket>,
}

/// Reads the open ticket, and finds help articles that answer a question.
#[agent_context(deps = Desk, file = "examples/support_desk/ticket.sql")]
pub(crate) struct Ticket {
    subject: String,
    paid_dollars: i64,
    help: Vec<Hit>,
}

/// Refunds part of what the customer paid.
#[tool(approval, idempotent)]
async fn refund(
    ctx: Context<Desk>,
    #[schemars(range(min = 1))] dollars: u32,
) -> Result<String, ToolError> {
    // The call's id is the key, so a call that runs again after a crash pays once.
    let sql = "
        INSERT OR REPLACE INTO refunds
        SELECT ?1, id, ?2 FROM tickets
        WHERE id = ?3 AND tenant_id = ?4 AND paid_dollars >= ?2 +
            (SELECT total(dollars) FROM refunds WHERE ticket_id = ?3 AND call_id <> ?1)";
    let Desk { tenant_id, ticket_id, pool, .. } = &*ctx.deps;
    let query = sqlx::query(sql).bind(ctx.call_id()).bind(dollars).bind(ticket_id).bind(tenant_id);
    match query.execute(pool).await?.rows_affected() {
        0 => Err("That is more than is left of what the customer paid.".into()),
        _ => Ok(format!("Refunded {dollars} dollars.")),
    }
}

/// Answers questions about a ticket.
#[agent(tools = [ctx.deps.tickets.tool()], handoffs = [billing], hooks = [hook::on_async(entitle)])]
pub(crate) fn triage(ctx: Context<Desk>) -> &'static str {
    "You help with one support ticket. Read it first, and answer from the help articles. \
     Hand anything about money over to billing."
}

/// Makes refunds.
#[agent(tools = [refund], handoffs = [triage])]
async fn billing(ctx: Context<Desk>) -> Result<String, sqlx::Error> {
    // From the database, since another conversation may have paid, or a turn that was edited away.
    let sql = "SELECT coalesce(sum(dollars), 0) FROM refunds WHERE ticket_id = ?";
    let query = sqlx::query_scalar(sql).bind(ctx.deps.ticket_id);
    let refunded: i64 = query.fetch_one(&ctx.deps.pool).await?;
    Ok(format!(
        "You make the refunds that the help articles allow, and then say what you did. \
         Hand anything else back to triage. So far {refunded} dollars have been refunded."
    ))
}

/// Names a conversation after its first message.
async fn entitle(ctx: Context<Desk>, event: UserMessage) -> HookResult<UserMessage> {
    if ctx.state().get(TITLE).await?.is_none() {
        let title: String = event.message.text().chars().take(80).collect();
        ctx.state().set(TITLE, title).await?;
    }
    Ok(event)
}
