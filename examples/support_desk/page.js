// Which conversation is open. The address says so: #tenant/ticket/conversation.

import { Conversation, inWords, request } from "./conversation.js";
import { element, patch, rowsOf, submitOnEnter } from "./draw.js";

/**
 * @typedef {{id: number, subject: string, paid: number, refunded: number,
 *   conversations: {id: string, title: string, revision: number}[]}} Ticket
 */

const POLL_MS = 1500;

/** @type {(id: string) => HTMLElement} */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
const tenantBox = /** @type {HTMLSelectElement} */ (byId("tenant"));
const ticketBox = /** @type {HTMLSelectElement} */ (byId("ticket"));
const messageBox = /** @type {HTMLTextAreaElement} */ (byId("message"));
const log = byId("log");

/** @type {Ticket[]} */
let tickets = [];
/** @type {Conversation | undefined} */
let conversation;
/** Is aborted when the address changes, so that nothing that was asked before can be drawn after. */
let visit = new AbortController();
let pollTrouble = "";
let followsAnswer = true;

function draw() {
  const ticket = tickets.find(({ id }) => id === conversation?.ticket);
  const options = tickets.map(({ id, subject }) => ({ key: `${id}`, create: () => new Option(subject, `${id}`) }));
  patch(ticketBox, options);
  ticketBox.value = `${ticket?.id}`;
  byId("subject").textContent = ticket?.subject ?? "";
  byId("money").textContent = ticket ? `$${ticket.paid} paid, $${ticket.refunded} refunded` : "";
  patch(byId("conversations"), (ticket?.conversations ?? []).map(({ id, title }) => link(id, title)));
  patch(log, conversation ? rowsOf(conversation, ticket?.refunded ?? 0) : []);

  const trouble = pollTrouble || conversation?.trouble || "";
  if (byId("trouble").textContent !== trouble) byId("trouble").textContent = trouble;
  byId("trouble").hidden = !trouble;
  byId("stop").hidden = !conversation?.streams;
  byId("send").toggleAttribute("disabled", !conversation);
  byId("new").toggleAttribute("disabled", !conversation);
  scroll();
}

/** @type {(id: string, title: string) => import("./draw.js").Row} */
function link(id, title) {
  const href = `#${conversation?.tenant}/${conversation?.ticket}/${id}`;
  const ariaCurrent = id === conversation?.id ? "page" : null;
  return { key: `${href} ${ariaCurrent}`, text: title, create: () => Object.assign(element("a", ""), { href, ariaCurrent }) };
}

function scroll() {
  if (followsAnswer) log.scrollTop = log.scrollHeight;
}

/** Opens what the address names, or the nearest thing that exists. */
function navigate() {
  visit.abort();
  visit = new AbortController();
  conversation?.close();
  conversation = undefined;
  const [tenant, ticket, id] = location.hash.slice(1).split("/");
  tenantBox.value = [...tenantBox.options].some(({ value }) => value === tenant) ? tenant : tenantBox.options[0].value;
  tickets = [];
  pollTrouble = "";
  followsAnswer = true;
  messageBox.value = "";
  draw();
  poll(tenantBox.value, ticket, id, visit.signal);
}

/**
 * Keeps the list up to date, and through its revisions the conversation, whichever tab writes.
 * @type {(tenant: string, ticket: string | undefined, id: string | undefined, signal: AbortSignal) => Promise<void>}
 */
async function poll(tenant, ticket, id, signal) {
  while (!signal.aborted) {
    try {
      tickets = await (await request(tenant, "/tickets", signal)).json();
      const opened = (conversation ??= open(tenant, ticket, id));
      const listed = tickets.find(({ id }) => id === opened.ticket)?.conversations.find(({ id }) => id === opened.id);
      await opened.refresh(listed?.revision ?? 0);
      pollTrouble = "";
    } catch (error) {
      if (signal.aborted) return;
      pollTrouble = `${inWords(error)} Trying again…`;
    }
    draw();
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
  }
}

/** @type {(tenant: string, ticketId: string | undefined, wanted: string | undefined) => Conversation} */
function open(tenant, ticketId, wanted = "") {
  const ticket = tickets.find(({ id }) => `${id}` === ticketId) ?? tickets[0];
  const id = /^[\w-]{1,64}$/.test(wanted) ? wanted : (ticket.conversations[0]?.id ?? crypto.randomUUID());
  const opened = new Conversation(tenant, ticket.id, id, draw);
  history.replaceState(null, "", `#${opened.key}`);
  messageBox.value ||= sessionStorage.getItem(`draft ${opened.key}`) ?? "";
  return opened;
}

function keepDraft() {
  if (conversation) sessionStorage.setItem(`draft ${conversation.key}`, messageBox.value);
}

/** @param {string} address */
function go(address) {
  history.pushState(null, "", `#${address}`);
  navigate();
}

tenantBox.onchange = () => go(tenantBox.value);
ticketBox.onchange = () => go(`${tenantBox.value}/${ticketBox.value}`);
byId("new").onclick = () => {
  go(`${tenantBox.value}/${ticketBox.value}/${crypto.randomUUID()}`);
  messageBox.focus();
};
byId("stop").onclick = () => {
  conversation?.stop();
  messageBox.focus();
};
byId("composer").onsubmit = (event) => {
  event.preventDefault();
  messageBox.focus();
  const text = messageBox.value.trim();
  if (!text || !conversation) return;
  followsAnswer = true;
  conversation.send(text);
  messageBox.value = "";
  keepDraft();
};
messageBox.oninput = keepDraft;
submitOnEnter(messageBox);

// The page follows the answer unless the user has scrolled up to read.
let lastTop = 0;
log.onscroll = () => {
  const isAtEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 24;
  followsAnswer = isAtEnd || (followsAnswer && log.scrollTop >= lastTop);
  lastTop = log.scrollTop;
};
new MutationObserver(scroll).observe(log, { childList: true, subtree: true });
// A button that was pressed often goes away, and the focus with it.
log.addEventListener("click", (event) => {
  if (event.target instanceof HTMLButtonElement && document.activeElement === document.body) messageBox.focus();
});
log.addEventListener("submit", () => messageBox.focus());
window.onhashchange = navigate;
navigate();
