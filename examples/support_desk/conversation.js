// One conversation, kept in step with the server. It speaks the AI SDK's protocol, so in a React
// application `useChat` takes the place of this file.
/// <reference lib="es2023" />

/**
 * @typedef {{type: string, text?: string, toolCallId?: string, state?: string, input?: any,
 *   output?: any, errorText?: string, data?: any, providerExecuted?: boolean,
 *   approval?: {id: string, approved?: boolean}}} Part
 * @typedef {{id: string, role: string, parts: Part[], metadata?: {ending: string, notice: string | null}}} Message
 */

/** Its message is the server's, and is written for the user. */
class Refusal extends Error {}

/** @type {(error: unknown) => string} */
export const inWords = (error) => (error instanceof Refusal ? error.message : "The connection is lost.");

/** @type {(tenant: string, path: string, signal: AbortSignal, body?: object) => Promise<Response>} */
export async function request(tenant, path, signal, body) {
  const headers = { "x-demo-tenant": tenant, "content-type": "application/json" };
  const response = await fetch(path, { headers, signal, method: body ? "POST" : "GET", body: JSON.stringify(body) });
  if (!response.ok) throw new Refusal((await response.text()) || "Something went wrong. Please try again.");
  return response;
}

export class Conversation {
  /** @type {Message[]} */
  messages = [];
  /** How many answers are being listened to. */
  streams = 0;
  /** What went wrong with the last thing that the user did. */
  trouble = "";
  #closing = new AbortController();
  /** Counts the streams that have begun, since one outdates a load that is under way. */
  #epoch = 0;
  /** The revision that was last loaded. @type {number | undefined} */
  #revision;

  /** @param {string} tenant @param {number} ticket @param {string} id @param {() => void} onChange */
  constructor(tenant, ticket, id, onChange) {
    this.tenant = tenant;
    this.ticket = ticket;
    this.id = id;
    this.key = `${tenant}/${ticket}/${id}`;
    this.onChange = onChange;
  }

  /** Stops listening. A run goes on. */
  close() {
    this.onChange = () => {};
    this.#closing.abort();
  }

  /** The messages that the server may not have, which outlast a reload. @returns {Message[]} */
  get unsent() {
    return JSON.parse(sessionStorage.getItem(`unsent ${this.key}`) ?? "[]");
  }

  set unsent(messages) {
    sessionStorage.setItem(`unsent ${this.key}`, JSON.stringify(messages));
  }

  /** Loads what is new since the last time, and follows an answer that is under way. @param {number} revision */
  async refresh(revision) {
    if (this.streams > 0 || revision === this.#revision) return;
    const epoch = this.#epoch;
    /** @type {Message[]} */
    const messages = await (await this.#request(`chat/${this.id}/messages`)).json();
    if (epoch !== this.#epoch) return;
    this.#revision = revision;
    this.messages = messages;
    this.unsent = this.unsent.filter((unsent) => !messages.some((stored) => textOf(stored) === textOf(unsent) && stored.id === unsent.id));
    const last = messages.at(-1);
    if (last && ["running", "interrupted", undefined].includes(last.metadata?.ending)) this.#listen(`chat/${this.id}/stream`);
    this.onChange();
  }

  /**
   * The server knows a message by its id, so sending one again is safe, and with other words edits it.
   * @param {string} text @param {string} id
   */
  send(text, id = crypto.randomUUID()) {
    const message = { id, role: "user", parts: [{ type: "text", text }] };
    const at = this.messages.findIndex((earlier) => earlier.id === id);
    this.messages = [...(at < 0 ? this.messages : this.messages.slice(0, at)), message];
    this.forget(id);
    this.unsent = [...this.unsent, message];
    this.#listen("chat", { message, messageId: at < 0 ? undefined : id }, () => this.forget(id));
  }

  /** @param {string} id */
  forget(id) {
    this.unsent = this.unsent.filter((message) => message.id !== id);
  }

  /**
   * `regenerate-message` answers the last message anew. `submit-message` only goes on with its answer,
   * so trying again runs no tool twice, whatever has happened meanwhile.
   * @param {"regenerate-message" | "submit-message"} trigger
   */
  askAgain(trigger) {
    if (this.messages.at(-1)?.role === "assistant") this.messages.pop();
    this.#listen("chat", { message: this.messages.at(-1), trigger });
  }

  /** @param {string} id @param {boolean} approved */
  decide(id, approved) {
    const message = this.messages.at(-1);
    const part = message?.parts.find((part) => part.toolCallId === id && part.state === "approval-requested");
    if (!part) return;
    Object.assign(part, { state: "approval-responded", approval: { id, approved } });
    this.#listen("chat", { message });
  }

  async stop() {
    this.trouble = "";
    await this.#request(`chat/${this.id}/stop`, {}).catch((error) => (this.trouble = `It was not stopped. ${inWords(error)}`));
    this.onChange();
  }

  /** @param {string} id */
  async evidence(id) {
    return (await this.#request(`evidence/${encodeURIComponent(id)}`)).json();
  }

  /** @param {string} path @param {object} [body] */
  #request(path, body) {
    return request(this.tenant, `/tickets/${this.ticket}/${path}`, this.#closing.signal, body);
  }

  /** @param {string} path @param {object} [body] @param {() => void} [onAccepted] */
  async #listen(path, body, onAccepted) {
    this.streams += 1;
    this.#epoch += 1;
    if (body) this.trouble = "";
    this.onChange();
    let isAccepted = false;
    try {
      const response = await this.#request(path, body && { id: this.id, ...body });
      isAccepted = true;
      onAccepted?.();
      await this.#read(response, !body);
    } catch (error) {
      // A stream that breaks is picked up by the next refresh.
      if (body && !isAccepted) this.trouble = `That did not go through. ${inWords(error)}`;
    }
    this.streams -= 1;
    this.#revision = undefined;
    this.onChange();
  }

  /** @param {Response} response @param {boolean} isReplay */
  async #read(response, isReplay) {
    /** @type {Message | undefined} */
    let answer;
    for await (const chunk of chunksOf(response)) {
      if (chunk.type === "start") {
        answer = this.messages.find((message) => message.id === chunk.messageId);
        if (!answer) this.messages.push((answer = { id: chunk.messageId, role: "assistant", parts: [] }));
        if (isReplay) answer.parts = [];
      }
      if (answer) apply(answer, chunk);
      this.onChange();
    }
  }
}

/** @type {(message: Message) => string} */
export const textOf = (message) => message.parts.map((part) => part.text ?? "").join("");

/** @param {Response} response @returns {AsyncGenerator<any>} */
async function* chunksOf(response) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  for (let unread = "", piece; reader && !(piece = await reader.read()).done; ) {
    const events = (unread + piece.value).split("\n\n");
    unread = events.pop() ?? "";
    for (const event of events) if (event.startsWith("data: {")) yield JSON.parse(event.slice("data: ".length));
  }
}

/** @type {(message: Message, chunk: any) => void} */
function apply(message, { type, ...chunk }) {
  const { parts } = message;
  const lastText = parts.findLast((part) => part.type === "text");
  message.metadata = chunk.messageMetadata ?? message.metadata;
  if (type === "start-step") parts.push({ type: "step-start" });
  if (type === "reset-step") parts.length = parts.findLastIndex((part) => part.type === "step-start") + 1;
  if (type === "text-start") parts.push({ type: "text", text: "" });
  if (type === "text-delta" && lastText) lastText.text += chunk.delta;
  if (type.startsWith("data-")) parts.push({ type, data: chunk.data });
  if (type.startsWith("tool-")) {
    let call = parts.find((part) => part.toolCallId === chunk.toolCallId);
    if (!call) parts.push((call = { type: `tool-${chunk.toolName}` }));
    Object.assign(call, chunk, { state: type === "tool-approval-request" ? "approval-requested" : type.slice("tool-".length) });
  }
}
