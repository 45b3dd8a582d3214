// Everything from a user, a model or a tool goes into the page as text, never as markup.

import { textOf } from "./conversation.js";

/** @import {Conversation, Message, Part} from "./conversation.js" */
/** @typedef {{key: string, create: () => HTMLElement, text?: string}} Row */

/** Longer than a double click, whose second half must not land on the next approval. */
const APPROVAL_DELAY_MS = 700;

/** @type {(tag: string, className: string, ...children: (string | Node)[]) => HTMLElement} */
export function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

/** @type {(label: string, className: string, act: () => void) => HTMLElement} */
function button(label, className, act) {
  const onclick = (/** @type {MouseEvent} */ event) => event.detail < 2 && act();
  return Object.assign(element("button", className, label), { type: "button", onclick });
}

/**
 * Leaves the elements of unchanged rows alone, and with them the focus and what is typed there.
 * @type {(parent: HTMLElement, rows: Row[]) => void}
 */
export function patch(parent, rows) {
  const old = new Map([...parent.children].map((child) => [child.getAttribute("data-key"), child]));
  const keys = new Set(rows.map((row) => row.key));
  for (const [key, child] of old) if (!keys.has(key ?? "")) child.remove();
  rows.forEach(({ key, create, text }, index) => {
    const child = old.get(key) ?? create();
    child.setAttribute("data-key", key);
    if (text !== undefined && child.textContent !== text) child.textContent = text;
    if (parent.children[index] !== child) parent.insertBefore(child, parent.children[index] ?? null);
  });
}

/** Enter sends, and Shift+Enter makes a new line. @type {(box: HTMLTextAreaElement) => void} */
export function submitOnEnter(box) {
  box.onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    box.form?.requestSubmit();
  };
}

/** @type {(conversation: Conversation, refunded: number) => Row[]} */
export function rowsOf(conversation, refunded) {
  const { messages } = conversation;
  const isIdle = conversation.streams === 0;
  const unsent = isIdle ? conversation.unsent : [];
  const shown = messages.filter((message) => !unsent.some(({ id }) => id === message.id));
  const rows = shown.flatMap((message) => {
    if (message.role === "user") return [{ key: `${message.id} ${textOf(message)}`, create: () => question(conversation, message) }];
    const parts = message.parts.flatMap((part, index) => partRows(conversation, part, `${message.id} ${index}`, refunded));
    return [...parts, ...endingRows(conversation, message, isIdle && message === messages.at(-1))];
  });
  return [...rows, ...unsent.map((message) => ({ key: `unsent ${message.id}`, create: () => unsentNotice(conversation, message) }))];
}

/** @type {(conversation: Conversation, message: Message) => HTMLElement} */
function question(conversation, message) {
  const row = element("div", "question");
  const show = () => row.replaceChildren(button("Edit", "quiet", edit), element("div", "user", textOf(message)));
  const edit = () => {
    const box = Object.assign(document.createElement("textarea"), { value: textOf(message), ariaLabel: "Your new words" });
    const form = element("form", "", box, button("Cancel", "", show), element("button", "primary", "Save"));
    form.style.flex = "1";
    form.onsubmit = (event) => {
      event.preventDefault();
      if (!box.value.trim()) return;
      show();
      if (box.value.trim() !== textOf(message)) conversation.send(box.value.trim(), message.id);
    };
    submitOnEnter(box);
    row.replaceChildren(form);
    box.focus();
  };
  show();
  return row;
}

/** @type {(conversation: Conversation, message: Message) => HTMLElement} */
function unsentNotice(conversation, message) {
  const again = button("Send again", "", () => conversation.send(textOf(message), message.id));
  const discard = button("Discard", "", () => {
    conversation.forget(message.id);
    conversation.trouble = "";
    conversation.onChange();
  });
  return element("div", "error", `Not sent: ${textOf(message)}`, again, discard);
}

/** @type {(conversation: Conversation, part: Part, place: string, refunded: number) => Row[]} */
function partRows(conversation, part, place, refunded) {
  const key = `${part.toolCallId} ${part.state}`;
  if (part.type === "text" && part.text?.trim()) return [{ key: place, text: part.text, create: () => element("div", "text") }];
  if (part.type === "data-handoff") {
    return [{ key: `${place} ${part.data.to}`, create: () => element("p", "note handoff", `Handed over to ${part.data.to}.`) }];
  }
  if (part.type === "tool-support_ticket") return [{ key, create: () => lookUp(conversation, part) }];
  if (part.type !== "tool-refund") return [];
  if (part.state !== "approval-requested") return [{ key, create: () => element("div", "tool refund", refundInWords(part)) }];
  return [{ key: `${key} ${refunded}`, create: () => approval(conversation, part, refunded) }];
}

/** @type {(part: Part) => string} */
function refundInWords({ state, input, errorText }) {
  const refund = `The refund of $${input?.dollars}`;
  if (state === "output-available") return `${refund} was paid.`;
  if (state === "output-denied") return `${refund} was not approved.`;
  return state === "output-error" ? `${refund}: ${errorText}` : `${refund} is being handled…`;
}

/** @type {(conversation: Conversation, part: Part, refunded: number) => HTMLElement} */
function approval(conversation, { toolCallId = "", input }, refunded) {
  const earlier = refunded > 0 ? ` $${refunded} has been refunded already.` : "";
  const approve = button("Approve", "primary", () => conversation.decide(toolCallId, true));
  const deny = button("Deny", "", () => conversation.decide(toolCallId, false));
  for (const choice of [approve, deny]) {
    choice.toggleAttribute("disabled", true);
    setTimeout(() => choice.toggleAttribute("disabled", false), APPROVAL_DELAY_MS);
  }
  return element("div", "approval", `Refund $${input.dollars} to the customer?${earlier}`, approve, deny);
}

/** @type {(conversation: Conversation, part: Part) => HTMLElement} */
function lookUp(conversation, { state, output }) {
  if (state === "output-error") return element("div", "tool", "The ticket could not be read.");
  if (state !== "output-available") return element("div", "tool", "Reading the ticket…");
  const box = element("div", "tool", "Read the ticket and the help articles.");
  /** @type {(evidence: {rows: {slots: Record<string, unknown>}[], hits: {text: string}[]} | null) => string[]} */
  const lines = (evidence) => {
    if (!evidence) return ["The evidence has been deleted."];
    const tickets = evidence.rows.map(({ slots }) => `Ticket: ${slots.subject}, $${slots.paid_dollars} paid`);
    return [...tickets, ...evidence.hits.map((hit) => `Article: ${hit.text}`)];
  };
  conversation.evidence(output?.evidence_id).then(lines).catch(() => ["The evidence could not be loaded."]).then((shown) => {
    box.append(...shown.map((line) => element("div", "evidence", line)));
  });
  return box;
}

/** @type {(conversation: Conversation, message: Message, canRedo: boolean) => Row[]} */
function endingRows(conversation, { id, metadata }, canRedo) {
  const { ending = "running", notice = null } = metadata ?? {};
  if (ending === "waiting") return [];
  if (ending === "running") return [{ key: `${id} running`, create: () => element("p", "note working", "Working…") }];
  const hasFailed = ending === "failed" || ending === "interrupted";
  const retry = () => button("Try again", "", () => conversation.askAgain("submit-message"));
  const regenerate = () => button("Regenerate", "quiet", () => conversation.askAgain("regenerate-message"));
  const redo = hasFailed ? retry : regenerate;
  const create = () => element("div", hasFailed ? "error" : "note ending", notice ?? "", ...(canRedo ? [redo()] : []));
  return notice || canRedo ? [{ key: `${id} ${notice} ${canRedo}`, create }] : [];
}
