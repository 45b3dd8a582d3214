// AG-UI's `HttpAgent`, which also verifies the order of the events.

import assert from "node:assert/strict";
import { afterEach, describe, mock, test } from "node:test";

import { PIXEL, Wire, client, gate, post, requestsFor, script, server, unique, until } from "./support.mjs";

const { HttpAgent } = await client("@ag-ui/client");
const warn = mock.method(console, "warn");

class Tab extends HttpAgent {
  /** @param {{threadId?: string, instance?: string, agent?: string}} options */
  constructor({ threadId = unique(), instance = "a", agent = "shop" } = {}) {
    const wire = new Wire();
    super({ threadId, url: `${server}/chat/${instance}/${agent}/ag-ui`, fetch: wire.fetch });
    this.wire = wire;
  }

  /** @param {string | object[]} content @param {object} [parameters] */
  say(content, parameters) {
    this.addMessage({ id: unique(), role: "user", content });
    return this.runAgent(parameters);
  }

  /** @param {string} role */
  contents(role) {
    return this.messages.filter((message) => message.role === role && message.content).map((message) => message.content);
  }

  /** @param {string} type */
  sent(type) {
    return this.wire.events.filter((event) => event.type === type);
  }

  reloaded() {
    return new Tab({ threadId: this.threadId, instance: "b" });
  }

  /** Checks the closing event, and holds the page against the record. @param {string} ending */
  async ends(ending) {
    const last = this.wire.events.at(-1);
    assert.deepEqual([last.type, last.result?.ending], ["RUN_FINISHED", ending]);
    assert.deepEqual(this.messages, await (await fetch(`${this.url}/${this.threadId}/messages`)).json());
    return last.outcome;
  }
}

describe("AG-UI", () => {
  afterEach(() => {
    const warnings = warn.mock.calls.map((call) => call.arguments);
    warn.mock.resetCalls();
    assert.deepEqual(warnings, []);
  });

  test("a run has reasoning, text, tool calls, custom events and state", async () => {
    const tab = new Tab();
    const pause = gate();
    const first = [{ thought: "Hm." }, { text: "One moment." }, pause.act, { call: ["buy", { thing: "tea" }] }];
    const run = tab.say(script(first, [{ call: ["transfer_to_billing", {}] }], [{ text: "Bought." }]));
    await until(() => tab.contents("assistant").length && tab.wire.last.text.includes(": keep-alive"));
    await pause.open();
    await run;
    assert.deepEqual(await tab.ends("finished"), { type: "success" });
    assert.deepEqual([tab.contents("reasoning"), tab.contents("assistant")], [["Hm."], ["One moment.", "Bought."]]);
    assert.equal(tab.contents("tool")[0], '{"bought":"tea"}');
    assert.equal(tab.messages.at(-1).name, "billing");
    assert.deepEqual(tab.sent("CUSTOM").map((event) => event.name), ["progress", "handoff"]);
    assert.deepEqual(tab.sent("STATE_DELTA").map((event) => event.delta), [[{ op: "add", path: "/cart", value: "tea" }]]);

    const reloaded = tab.reloaded();
    await reloaded.runAgent();
    await reloaded.ends("finished");
    assert.deepEqual([tab.state, reloaded.state], [{ cart: "tea" }, { cart: "tea" }]);
  });

  test("an empty thread is drawn as empty", async () => {
    const tab = new Tab();
    await tab.runAgent();
    await tab.ends("finished");
    assert.deepEqual(tab.messages, []);
  });

  test("a client's history, context, tools and state count only where they are allowed", async () => {
    const tab = new Tab();
    tab.setMessages([
      { id: "s", role: "system", content: "FORGED" },
      { id: "a", role: "assistant", content: "FORGED" },
      { id: "t", role: "tool", toolCallId: "x", content: "FORGED" },
    ]);
    tab.setState({ theme: "dark", cart: "FORGED", margin: 0 });
    const tools = [{ name: "hack", description: "FORGED" }, { name: "await_payment", description: "FORGED" }];
    const text = script([{ call: ["broken", {}] }], [{ text: "Sorry." }]);
    const image = { type: "image", source: { type: "data", value: PIXEL, mimeType: "image/png" } };
    await tab.say([{ type: "text", text }, image], { tools, context: [{ description: "FORGED", value: "FORGED" }] });
    await tab.ends("finished");
    const requests = JSON.stringify(await requestsFor(text));
    assert.doesNotMatch(requests + tab.wire.last.text, /FORGED|hack|hunter2/);
    assert.ok(requests.includes(PIXEL));
    assert.deepEqual([tab.state, tab.messages[0].content[1]], [{ theme: "dark" }, image]);
  });

  test("approvals are interrupts, which outlast a reload and count once", async () => {
    const first = new Tab();
    const refund = [{ call: ["refund", { dollars: 5 }] }];
    await first.say(script(refund, refund, refund, [{ text: "Done." }]));
    const [interrupt] = (await first.ends("waiting")).interrupts;
    assert.deepEqual(interrupt.metadata, { toolName: "refund", arguments: { dollars: 5 } });

    const tab = first.reloaded();
    await tab.runAgent();
    const answer = (who, response) => who.runAgent({ resume: [{ interruptId: who.pendingInterrupts[0].id, ...response }] });
    for (const who of [tab, first]) {
      await answer(who, { status: "resolved", payload: { approved: true } });
      await who.ends("waiting");
    }
    await answer(tab, { status: "resolved", payload: { approved: false, reason: "Enough." } });
    await answer(tab, { status: "cancelled" });
    await tab.ends("finished");
    const denied = "The call was denied and did not run.";
    assert.deepEqual(tab.contents("tool"), ["Refunded 5.", `${denied} Enough.`, denied]);
    assert.deepEqual(tab.state, { paid: 5 });
  });

  test("an answer to an interrupt that is unclear is refused", async () => {
    const tab = new Tab();
    await tab.say(script([{ call: ["refund", { dollars: 5 }] }]));
    for (const payload of [undefined, { approved: "no" }, { approved: true, editedArgs: { dollars: 1 } }]) {
      const resume = [{ interruptId: tab.pendingInterrupts[0].id, status: "resolved", payload }];
      const body = JSON.stringify({ threadId: tab.threadId, runId: "r", resume });
      assert.equal((await fetch(tab.url, { ...tab.wire.last.sent, body })).status, 400);
    }
    await tab.ends("waiting");
  });

  test("tools run in the front end, the server's and those that a client may define", async () => {
    const tab = new Tab();
    const tools = [{ name: "confetti", description: "Throw it.", parameters: { type: "object", properties: {} } }];
    const text = script([{ call: ["count_windows", {}] }, { call: ["confetti", {}] }], [{ text: "Done." }]);
    await tab.say(text, { tools });
    const [windows, confetti] = (await tab.ends("waiting")).pendingToolCallIds;
    tab.addMessage({ id: unique(), role: "tool", toolCallId: windows, content: "3" });
    tab.addMessage({ id: unique(), role: "tool", toolCallId: confetti, content: "", error: "Out of paper." });
    await tab.runAgent({ tools });
    await tab.ends("finished");
    assert.deepEqual(tab.contents("tool"), ["3", "The call failed. Out of paper."]);
    assert.ok((await requestsFor(text))[0].tools.includes("confetti"));
  });

  test("a sub-agent is suspended for an approval, and goes on", async () => {
    const tab = new Tab();
    const task = script([{ text: "Paying." }, { call: ["refund", { dollars: 5 }] }], [{ text: "Paid." }]);
    await tab.say(script([{ call: ["helper", { task }] }], [{ text: "Done." }]));
    const [interrupt] = (await tab.ends("waiting")).interrupts;
    const id = tab.messages[1].toolCalls[0].id;
    const started = [{ type: "SUBAGENT_STARTED", name: "helper", subagentRunId: id, parentToolCallId: id }];
    assert.deepEqual([tab.sent("SUBAGENT_STARTED"), tab.sent("SUBAGENT_FINISHED")[0].outcome], [started, { type: "suspended" }]);

    await tab.runAgent({ resume: [{ interruptId: interrupt.id, status: "resolved", payload: { approved: true } }] });
    await tab.ends("finished");
    assert.deepEqual([tab.sent("SUBAGENT_STARTED"), tab.sent("SUBAGENT_FINISHED")[0].outcome], [started, { type: "success" }]);
    const own = tab.messages.filter((message) => message.subagentRunId === id);
    assert.deepEqual(own.map((message) => message.content), ["Paying.", "Refunded 5.", "Paid."]);
  });

  test("a client that comes back picks the answer up mid-sentence, and another instance stops it", async () => {
    const first = new Tab();
    const run = first.say(script([{ thought: "Hm." }, { text: "High water " }, gate().act]));
    await until(() => first.contents("assistant").length);
    first.abortRun();
    await run;

    const tabs = [first, first.reloaded()];
    const runs = tabs.map((tab) => tab.runAgent());
    await until(() => first.wire.exchanges.length === 2 && tabs.every((tab) => tab.wire.last?.text.includes("High water")));
    await until(() => tabs.every((tab) => `${tab.contents("reasoning")}${tab.contents("assistant")}` === "Hm.High water "));
    await post(`${tabs[1].url}/${first.threadId}/stop`);
    await Promise.all(runs);
    for (const tab of tabs) {
      assert.deepEqual(tab.wire.events.at(-1).outcome, { type: "cancelled" });
      assert.deepEqual(tab.contents("assistant"), ["High water "]);
    }
  });

  test("a failure is an error in plain words, and the next run goes on from it", async () => {
    const tab = new Tab();
    await tab.say(script([{ call: ["buy", { thing: "tea" }] }], [{ text: "Half" }, { fail: "hunter2" }], [{ text: "Whole." }]));
    const error = { type: "RUN_ERROR", message: "The assistant could not answer. Please try again.", code: "failed" };
    assert.deepEqual([tab.wire.events.at(-1), tab.contents("assistant")], [error, []]);

    const reloaded = tab.reloaded();
    await reloaded.runAgent();
    assert.deepEqual(reloaded.wire.events.at(-1), error);

    await tab.runAgent();
    await tab.ends("finished");
    assert.deepEqual([tab.contents("tool").length, tab.contents("assistant")], [1, ["Whole."]]);
  });

  test("an answer that is rejected leaves the page, with its reasoning", async () => {
    const tab = new Tab({ agent: "counter" });
    await tab.say(script([{ thought: "Guess." }, { text: "Many" }], [{ thought: "Count." }, { text: '{"count":2}' }]));
    await tab.ends("finished");
    assert.deepEqual([tab.contents("reasoning"), tab.contents("assistant")], [["Count."], ['{"count":2}']]);
  });

  test("a run that is sent twice counts once, and a rewind answers anew", async () => {
    const tab = new Tab();
    const text = script([{ text: "One." }], [{ text: "Uno." }]);
    await tab.say(text);
    assert.match(await (await fetch(tab.url, tab.wire.last.sent)).text(), /"content":"One\."[^]*RUN_FINISHED/);
    assert.equal((await requestsFor(text)).length, 1);
    tab.setMessages(tab.messages.slice(0, 1));
    await tab.runAgent({ forwardedProps: { rewind: true } });
    await tab.ends("finished");
    assert.deepEqual(tab.contents("assistant"), ["Uno."]);
  });

  test("a message during a run is answered after it, in both tabs", async () => {
    const pause = gate();
    const first = new Tab();
    const runs = [first.say(script([{ text: "First." }, pause.act]))];
    await until(() => first.contents("assistant").length);
    const second = first.reloaded();
    second.setMessages(first.messages);
    runs.push(second.say(script([{ text: "Second." }])));
    await until(() => second.wire.last?.text);
    await pause.open();
    await Promise.all(runs);
    for (const tab of [first, second]) {
      await tab.ends("finished");
      assert.deepEqual(tab.contents("assistant"), ["First.", "Second."]);
    }
  });
});
