// What the tests of both protocols share. `server.rs` and `model.rs` are the other side.

import { randomUUID } from "node:crypto";
import { createRequire } from "node:module";
import { setTimeout as sleep } from "node:timers/promises";
import { pathToFileURL } from "node:url";

export const server = process.env.HAVERSACK_TEST_URL;
export const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
export { randomUUID as unique };

/** @type {(name: string) => Promise<any>} */
export function client(name) {
  return import(pathToFileURL(createRequire(`${process.env.HAVERSACK_TEST_FRONT_ENDS}/`).resolve(name)).href);
}

/**
 * A message that makes the model give these replies, each a list of acts.
 * @type {(...replies: object[][]) => string}
 */
export function script(...replies) {
  return JSON.stringify({ id: randomUUID(), replies });
}

/** @type {(message: string) => Promise<{history: object, tools: string[]}[]>} */
export async function requestsFor(message) {
  return (await fetch(`${server}/requests/${JSON.parse(message).id}`)).json();
}

/** @type {(url: string) => Promise<Response>} */
export function post(url) {
  return fetch(url, { method: "POST", headers: { "content-type": "application/json" } });
}

/** @type {() => {act: object, open: () => Promise<Response>}} */
export function gate() {
  const name = randomUUID();
  return { act: { wait: name }, open: () => post(`${server}/open/${name}`) };
}

/** @type {(holds: () => unknown) => Promise<void>} */
export async function until(holds) {
  for (const deadline = Date.now() + 30_000; !(await holds()); await sleep(10)) {
    if (Date.now() > deadline) throw new Error(`it never came true: ${holds}`);
  }
}

/** A `fetch` that keeps what each response said, since the clients take a cut stream for a whole one. */
export class Wire {
  /** @type {{text: string, sent: RequestInit, cut: () => void}[]} */
  exchanges = [];

  /** @type {(url: string, sent: RequestInit) => Promise<Response>} */
  fetch = async (url, sent) => {
    const response = await fetch(url, sent);
    if (!response.body) return response;
    const exchange = { text: "", sent, cut: () => {} };
    this.exchanges.push(exchange);
    const decoder = new TextDecoder();
    const tap = new TransformStream({
      start: (stream) => void (exchange.cut = () => stream.error(new TypeError("network error"))),
      transform(bytes, stream) {
        exchange.text += decoder.decode(bytes, { stream: true });
        stream.enqueue(bytes);
      },
    });
    return new Response(response.body.pipeThrough(tap), response);
  };

  get last() {
    return this.exchanges[this.exchanges.length - 1];
  }

  /** @returns {any[]} */
  get events() {
    const data = this.last.text.split("\n\n").filter((event) => event.startsWith("data: "));
    return data.map((event) => event.slice(6)).map((text) => (text === "[DONE]" ? { type: text } : JSON.parse(text)));
  }
}
