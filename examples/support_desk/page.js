// Everything from a user, a model or a tool goes into the page as text, never as markup.

/** @typedef {{id: string, name: string, arguments: string}} Call */
/**
 * @typedef {{type: "user_message" | "text" | "error", text: string}
 *   | {type: "tool_call", call: Call}
 *   | {type: "tool_end", call_id: string, name: string, text: string, is_error: boolean}
 *   | {type: "handoff", to: string}
 *   | {type: "outcome", outcome: {kind: string, calls?: Call[]}}} RunEvent
 */
/** @typedef {{rows: {table: string, slots: object}[], hits: {table: string, text: string}[]}} Evidence */

const tenant = /** @type {HTMLSelectElement} */ (document.getElementById("tenant"));
const ticket = /** @type {HTMLSelectElement} */ (document.getElementById("ticket"));
const message = /** @type {HTMLInputElement} */ (document.getElementById("message"));
const log = /** @type {HTMLElement} */ (document.getElementById("log"));

/** @type {(parent: Element, kind: string, text: string, tag?: string) => HTMLElement} */
function add(parent, kind, text, tag = "div") {
  return parent.appendChild(Object.assign(document.createElement(tag), { className: kind, textContent: text }));
}

/** @type {(path: string, turn?: object | string) => Promise<Response>} */
async function request(path, turn) {
  const headers = { "x-demo-tenant": tenant.value, "content-type": "application/json" };
  const response = await fetch(path, { headers, method: turn ? "POST" : "GET", body: JSON.stringify(turn) });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

/** @type {(event: RunEvent) => Promise<void>} */
async function show(event) {
  if (event.type === "user_message") add(log, "user", event.text);
  if (event.type === "error") add(log, "error", event.text);
  if (event.type === "handoff") add(log, "handoff", `${event.to} takes over`);
  if (event.type === "text") (log.querySelector(".text:last-child") ?? add(log, "text", "")).append(event.text);
  if (event.type === "tool_call") add(log, "tool", `${event.call.name}(${event.call.arguments})`).id = event.call.id;
  if (event.type === "tool_end") {
    const call = document.getElementById(event.call_id) ?? log;
    if (event.name === "support_ticket" && !event.is_error) await showEvidence(call, JSON.parse(event.text).evidence_id);
    else add(call, "result", `→ ${event.text}`);
  }
  if (event.type === "outcome") {
    event.outcome.calls?.forEach(askForApproval);
    if (event.outcome.kind.endsWith("limit")) add(log, "outcome", "The agent has reached its limit.");
  }
}

/** @type {(call: Element, id: string) => Promise<void>} */
async function showEvidence(call, id) {
  /** @type {Evidence} */
  const evidence = await (await request(`/tickets/${ticket.value}/evidence/${encodeURIComponent(id)}`)).json();
  for (const row of evidence.rows) add(call, "evidence", `${row.table}: ${JSON.stringify(row.slots)}`);
  for (const hit of evidence.hits) add(call, "evidence", `${hit.table}: ${hit.text}`);
}

/** @type {(call: Call) => void} */
function askForApproval(call) {
  const box = add(log, "approval", `${call.name}(${call.arguments}) needs your approval.`);
  for (const label of ["Approve", "Deny"]) {
    const decision = { call_id: call.id, approved: label === "Approve" };
    add(box, "", label, "button").onclick = () => exclusively(() => send({ decision }));
  }
}

/** @type {(turn: {message: string} | {decision: object} | "go_on") => Promise<void>} */
async function send(turn) {
  const response = await request(`/tickets/${ticket.value}`, turn);
  log.querySelectorAll(".approval, .error").forEach((stale) => stale.remove());
  if (turn !== "go_on" && "message" in turn) {
    await show({ type: "user_message", text: turn.message });
    message.value = "";
  }
  const reader = /** @type {ReadableStream} */ (response.body).pipeThrough(new TextDecoderStream()).getReader();
  for (let unread = "", piece; !(piece = await reader.read()).done; ) {
    const events = (unread + piece.value).split("\n\n");
    unread = events.pop() ?? "";
    for (const event of events) await show(JSON.parse(event.slice("data:".length)));
  }
}

/** @type {() => Promise<void>} */
async function openTicket() {
  history.replaceState(null, "", `#${tenant.value}/${ticket.value}`);
  log.replaceChildren();
  const events = await (await request(`/tickets/${ticket.value}`)).json();
  for (const event of events) await show(event);
  if (events.length > 1 && !["finished", "awaiting_approval"].includes(events.at(-1).outcome?.kind)) {
    add(add(log, "approval", "This turn was cut short."), "", "Go on", "button").onclick = () => exclusively(() => send("go_on"));
  }
}

/** @type {(wanted?: string) => Promise<void>} */
async function signIn(wanted) {
  /** @type {[number, string][]} */
  const tickets = await (await request("/tickets")).json();
  ticket.replaceChildren(...tickets.map(([id, subject]) => new Option(subject, `${id}`, false, `${id}` === wanted)));
  await openTicket();
}

/**
 * Does one thing at a time, so that an answer cannot land in another ticket's log.
 * @type {(work: () => Promise<void>) => Promise<void>}
 */
async function exclusively(work) {
  /** @type {(disabled: boolean) => void} */
  const disable = (disabled) => document.querySelectorAll("select, button").forEach((control) => control.toggleAttribute("disabled", disabled));
  disable(true);
  await work().catch((error) => show({ type: "error", text: error.message }));
  disable(false);
}

tenant.onchange = () => exclusively(signIn);
ticket.onchange = () => exclusively(openTicket);
document.forms[0].onsubmit = (/** @type {SubmitEvent} */ event) => {
  event.preventDefault();
  exclusively(() => send({ message: message.value }));
};
const [lastTenant, lastTicket] = location.hash.slice(1).split("/");
tenant.value = lastTenant || tenant.value;
exclusively(() => signIn(lastTicket));
