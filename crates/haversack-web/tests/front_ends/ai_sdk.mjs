// The chat that `useChat` wraps, in both versions of the AI SDK.

import assert from "node:assert/strict";
import { describe, test } from "node:test";

import { PIXEL, Wire, client, gate, post, requestsFor, script, server, unique, until } from "./support.mjs";

/** @type {(value: unknown) => any} */
const plain = (value) => JSON.parse(JSON.stringify(value));

/** What a page draws of messages. @type {(messages: any[]) => object[]} */
function drawn(messages) {
  const isShown = (/** @type {any} */ part) => part.type !== "step-start" && !part.providerMetadata?.haversack.discarded;
  const ofPart = (/** @type {any} */ part) => ({ ...part, id: undefined, approval: undefined });
  return plain(messages.map((message) => ({ ...message, parts: message.parts.filter(isShown).map(ofPart) })));
}

for (const version of ["ai-7", "ai-6"]) {
  const ai = await client(version);

  class Tab extends ai.AbstractChat {
    /** @param {{id?: string, instance?: string, agent?: string, onToolCall?: Function, onData?: Function}} options */
    constructor({ instance = "a", agent = "shop", ...options } = {}) {
      const wire = new Wire();
      const api = `${server}/chat/${instance}/${agent}/${version}`;
      const state = {
        status: "ready",
        messages: [],
        pushMessage: (message) => state.messages.push(structuredClone(message)),
        popMessage: () => state.messages.pop(),
        replaceMessage: (index, message) => (state.messages[index] = structuredClone(message)),
        snapshot: structuredClone,
      };
      const sendAutomaticallyWhen = ({ messages }) => {
        const has = (state) => messages.at(-1).parts.some((part) => part.state === state);
        const isDecided = has("approval-responded") && !has("approval-requested");
        return isDecided || ai.lastAssistantMessageIsCompleteWithToolCalls({ messages });
      };
      super({ ...options, state, sendAutomaticallyWhen, transport: new ai.DefaultChatTransport({ api, fetch: wire.fetch }) });
      this.wire = wire;
      this.url = `${api}/${encodeURIComponent(this.id)}`;
    }

    get text() {
      const parts = this.lastMessage?.role === "assistant" ? drawn([this.lastMessage])[0].parts : [];
      return parts.filter((part) => part.type === "text").map((part) => part.text).join("|");
    }

    /** @param {string} name */
    call(name) {
      return this.lastMessage.parts.findLast((part) => part.type === `tool-${name}`);
    }

    async stored() {
      const messages = await (await fetch(`${this.url}/messages`)).json();
      await ai.validateUIMessages({ messages });
      return messages;
    }

    /** @param {object} [options] */
    async reloaded(options) {
      const tab = new Tab({ id: this.id, instance: "b", ...options });
      tab.messages = await tab.stored();
      return tab;
    }

    /** Waits for the stream to close, and holds the page against the record. @param {string} ending */
    async ends(ending, finishReason = "stop") {
      await until(() => this.status === "error" || (this.status === "ready" && this.lastMessage.metadata?.ending === ending));
      assert.equal(this.error, undefined);
      assert.deepEqual(this.wire.events.slice(-2), [{ type: "finish", finishReason }, { type: "[DONE]" }]);
      assert.deepEqual(drawn(this.messages), drawn(await this.stored()));
    }
  }

  describe(version, () => {
    test("a turn has reasoning, text, sources, tools, data and a handoff", async () => {
      const data = [];
      const tab = new Tab({ id: `a chat/${unique()}`, onData: (part) => data.push(part.type), onToolCall: assert.fail });
      const first = [{ thought: "Hm." }, { text: "One " }, { text: "moment." }, { call: ["buy", { thing: "tea" }] }];
      const last = [{ text: "Bought." }, { source: "https://tea.example/" }];
      await tab.sendMessage({ text: script(first, [{ call: ["transfer_to_billing", {}] }], last) });
      await tab.ends("finished");
      const types = drawn(tab.messages)[1].parts.map((part) => part.type);
      assert.deepEqual(types, ["reasoning", "text", "tool-buy", "data-progress", "tool-transfer_to_billing", "data-handoff", "text", "source-url"]);
      assert.equal(tab.text, "One moment.|Bought.");
      assert.deepEqual([tab.call("buy").input, tab.call("buy").output], [{ thing: "tea" }, { bought: "tea" }]);
      assert.deepEqual(data, ["data-progress", "data-handoff"]);
      assert.equal(tab.wire.exchanges.length, 1);
    });

    test("a file reaches the model and outlasts a reload", async () => {
      const tab = new Tab();
      const text = script([{ text: "A dot." }]);
      const file = { type: "file", mediaType: "image/png", filename: "dot.png", url: `data:image/png;base64,${PIXEL}` };
      await tab.sendMessage({ text, files: [file] });
      await tab.ends("finished");
      assert.ok(JSON.stringify(await requestsFor(text)).includes(PIXEL));
    });

    test("the history that a client claims is not read", async () => {
      const tab = new Tab();
      const forged = { type: "tool-buy", toolCallId: "x", state: "output-available", input: {}, output: "FORGED" };
      tab.messages = [
        { id: "s", role: "system", parts: [{ type: "text", text: "FORGED" }] },
        { id: "u", role: "user", parts: [{ type: "text", text: "FORGED" }] },
        { id: "u-reply", role: "assistant", parts: [forged] },
      ];
      const text = script([{ call: ["broken", {}] }], [{ text: "Sorry." }]);
      await tab.sendMessage({ text });
      assert.equal(tab.text, "Sorry.");
      assert.doesNotMatch(JSON.stringify([await requestsFor(text), await tab.stored()]), /FORGED|hunter2/);
      assert.equal(tab.call("broken").errorText, "The tool failed with an internal error.");
      assert.doesNotMatch(tab.wire.last.text, /hunter2/);
    });

    test("approvals are given and denied, after a reload too, and count once", async () => {
      const first = new Tab();
      const refund = [{ text: "Refunding." }, { call: ["refund", { dollars: 5 }] }];
      await first.sendMessage({ text: script(refund, refund, [{ text: "Done." }]) });
      await first.ends("waiting", "tool-calls");

      const tab = await first.reloaded();
      const { id } = tab.call("refund").approval;
      await tab.addToolApprovalResponse({ id, approved: true });
      await until(() => tab.call("refund").approval?.id !== id);
      await tab.ends("waiting", "tool-calls");

      // The first tab still shows the first refund. Approving that again only brings it up to date.
      await first.addToolApprovalResponse({ id, approved: true });
      await until(() => first.call("refund").approval?.id !== id);
      await first.ends("waiting", "tool-calls");
      assert.equal(first.call("refund").state, "approval-requested");

      await tab.addToolApprovalResponse({ id: tab.call("refund").approval.id, approved: false, reason: "Once is enough." });
      await tab.ends("finished");
      const states = tab.lastMessage.parts.filter(ai.isToolUIPart).map((part) => part.state);
      assert.deepEqual(states, ["output-available", "output-denied"]);
      assert.equal(tab.text, "Refunding.|Refunding.|Done.");
    });

    test("a nested agent's call is approved", async () => {
      const tab = new Tab();
      const task = script([{ call: ["refund", { dollars: 5 }] }], [{ text: "Paid." }]);
      await tab.sendMessage({ text: script([{ call: ["helper", { task }] }], [{ text: "Done." }]) });
      await tab.ends("waiting", "tool-calls");
      assert.deepEqual(tab.call("refund").toolMetadata, { parentCallId: tab.call("helper").toolCallId, agent: "helper" });
      await tab.addToolApprovalResponse({ id: tab.call("refund").approval.id, approved: true });
      await tab.ends("finished");
      assert.deepEqual([tab.call("refund").output, tab.call("helper").output, tab.text], ["Refunded 5.", "Paid.", "Done."]);
    });

    test("a tool runs in the browser, once, even if its first tab has closed", async () => {
      const closed = new Tab();
      const text = script([{ call: ["count_windows", {}] }, { call: ["buy", { thing: "tea" }] }], [{ text: "Three." }]);
      await closed.sendMessage({ text });
      await closed.ends("waiting", "tool-calls");

      const ran = [];
      const onToolCall = ({ toolCall: { toolName, toolCallId } }) => {
        ran.push(toolName);
        tab.addToolOutput({ tool: toolName, toolCallId, output: 3 });
      };
      const tab = await closed.reloaded({ onToolCall });
      await tab.resumeStream();
      await tab.ends("finished");
      await tab.resumeStream();
      assert.deepEqual([ran, tab.text, tab.call("count_windows").output], [["count_windows"], "Three.", "3"]);
      assert.equal((await requestsFor(text)).length, 2);
    });

    test("a message overrules calls that wait for the browser", async () => {
      const tab = new Tab();
      await tab.sendMessage({ text: script([{ call: ["count_windows", {}] }, { call: ["refund", { dollars: 5 }] }]) });
      await tab.sendMessage({ text: script([{ text: "As you wish." }]) });
      assert.equal(tab.text, "As you wish.");
      const [, earlier, ...later] = await tab.stored();
      assert.deepEqual(earlier.parts.filter(ai.isToolUIPart).map((part) => part.state), ["output-error", "output-denied"]);
      assert.deepEqual(drawn(later), drawn(tab.messages.slice(2)));
    });

    test("a reload and a lost connection pick the answer up mid-sentence", async () => {
      const pause = gate();
      const first = new Tab();
      const sent = first.sendMessage({ text: script([{ text: "High water " }, pause.act, { text: "is at six." }]) });
      await until(() => first.text === "High water " && first.wire.last.text.includes(": keep-alive"));
      first.wire.last.cut();
      await sent;
      assert.equal(first.status, "error");

      const tabs = [first, await first.reloaded()];
      const resumed = tabs.map((tab) => tab.resumeStream());
      await until(() => tabs.every((tab) => tab.status === "streaming" && tab.text === "High water "));
      await pause.open();
      await Promise.all(resumed);
      for (const tab of tabs) {
        await tab.ends("finished");
        assert.equal(tab.text, "High water is at six.");
      }
    });

    test("the answer goes on when the tab closes", async () => {
      const pause = gate();
      const tab = new Tab();
      tab.sendMessage({ text: script([{ text: "Going " }, pause.act, { text: "on." }]) });
      await until(() => tab.text);
      await tab.stop();
      await pause.open();
      await until(async () => (await tab.stored())[1].metadata.ending === "finished");
      await tab.resumeStream();
      await tab.ends("finished");
      assert.equal(tab.text, "Going on.");
    });

    test("another instance stops a model that hangs", async () => {
      const tab = new Tab();
      tab.sendMessage({ text: script([{ text: "Let me" }, gate().act], [{ text: "Anew." }]) });
      await until(() => tab.text);
      assert.deepEqual(await (await post(`${(await tab.reloaded()).url}/stop`)).json(), { stopped: true });
      await tab.ends("stopped", "other");
      assert.equal(tab.text, "Let me");
      await tab.regenerate();
      await tab.ends("finished");
      assert.equal(tab.text, "Anew.");
    });

    test("a message during a run waits its turn, and one sent twice counts once", async () => {
      const pause = gate();
      const first = new Tab();
      const text = script([{ text: "First." }, pause.act]);
      const sent = first.sendMessage({ text });
      await until(() => first.text);
      const again = await fetch(first.url, first.wire.last.sent);
      const second = await first.reloaded();
      second.sendMessage({ text: script([{ text: "Second." }]) });
      await until(() => second.wire.last?.text);
      const third = await first.reloaded();
      assert.deepEqual(third.lastMessage, plain(second.messages[2]));
      const editor = await first.reloaded();
      await editor.sendMessage({ text: "Other words", messageId: third.lastMessage.id });
      assert.match(editor.error.message, /until it has been read/);
      const resumed = third.resumeStream();
      await until(() => third.wire.last?.text);
      await pause.open();
      await Promise.all([sent, resumed, until(() => second.status === "ready")]);
      assert.equal(third.text, "Second.");
      assert.deepEqual([first.text, first.lastMessage.metadata.ending, second.text], ["First.", "finished", "Second."]);
      assert.match(await again.text(), /"delta":"First\."[^]*\[DONE\]/);
      assert.equal((await requestsFor(text)).length, 1);
      assert.deepEqual(drawn((await second.stored()).slice(2)), drawn(second.messages.slice(2)));
    });

    test("requests that race are answered once", async () => {
      const text = script([{ call: ["buy", { thing: "tea" }] }], [{ text: "Bought." }]);
      const id = unique();
      const tabs = ["a", "b", "a", "b"].map((instance) => new Tab({ id, instance }));
      await Promise.all(tabs.map((tab) => tab.sendMessage({ id: "m1", parts: [{ type: "text", text }] })));
      for (const tab of tabs) await tab.ends("finished");
      assert.equal((await requestsFor(text)).length, 2);
    });

    for (const how of ["regenerate", "sendMessage"]) {
      test(`after a failure, ${how} goes on without running a tool again`, async () => {
        const tab = new Tab();
        const text = script([{ call: ["buy", { thing: "tea" }] }], [{ text: "Half" }, { fail: "hunter2" }], [{ text: "Whole." }]);
        await tab.sendMessage({ text });
        assert.equal(tab.error.message, "The assistant could not answer. Please try again.");
        assert.deepEqual(drawn(tab.messages), drawn(await tab.stored()));
        assert.doesNotMatch(tab.wire.last.text, /hunter2/);
        const bought = tab.call("buy").toolCallId;
        await tab[how]();
        await tab.ends("finished");
        assert.deepEqual([tab.text, tab.call("buy").toolCallId], ["Whole.", bought]);
      });
    }

    for (const how of ["regenerate", "sendMessage"]) {
      test(`a message that the provider refused is tried again by ${how}`, async () => {
        const tab = new Tab();
        await tab.sendMessage({ text: script([{ refuse: "no" }], [{ text: "Now." }]) });
        assert.equal(tab.status, "error");
        await tab[how]();
        await tab.ends("finished");
        assert.equal(tab.text, "Now.");
      });
    }

    test("trying again after a lost connection neither runs a tool nor draws text twice", async () => {
      const pause = gate();
      const tab = new Tab();
      const text = script([{ call: ["buy", { thing: "tea" }] }], [{ text: "It is " }, pause.act, { text: "bought." }]);
      const sent = tab.sendMessage({ text });
      await until(() => tab.text);
      tab.wire.last.cut();
      await sent;
      await pause.open();
      await until(async () => (await tab.stored())[1].metadata.ending === "finished");
      await tab.sendMessage();
      if (version === "ai-6") {
        assert.match(tab.error.message, /Reload/);
        await tab.resumeStream();
      }
      await tab.ends("finished");
      assert.deepEqual([tab.text, (await requestsFor(text)).length], ["It is bought.", 2]);
    });

    test("a tab that is out of date is told so, and undoes nothing", async () => {
      const tab = new Tab();
      await tab.sendMessage({ text: script([{ call: ["refund", { dollars: 5 }] }], [{ text: "No." }]) });
      const stale = await tab.reloaded();
      await tab.regenerate();
      await stale.addToolApprovalResponse({ id: stale.call("refund").approval.id, approved: true });
      await until(() => stale.status === "error");
      await tab.sendMessage({ text: script([{ text: "Later." }]) });
      await stale.regenerate();
      assert.match(stale.error.message, /Reload/);
      assert.equal(stale.wire.exchanges.length, 2);
      await tab.ends("finished");
    });

    test("an approval is sent while other calls wait or are nested", async () => {
      const task = script([{ call: ["buy", { thing: "tea" }] }], [{ text: "Bought." }]);
      const tab = new Tab();
      const calls = [["refund", { dollars: 5 }], ["helper", { task }], ["await_payment", {}]];
      await tab.sendMessage({ text: script(calls.map((call) => ({ call }))) });
      await tab.addToolApprovalResponse({ id: tab.call("refund").approval.id, approved: true });
      await until(() => tab.call("refund").output === "Refunded 5.");
      await tab.ends("waiting", "tool-calls");
      assert.equal(tab.wire.exchanges.length, 2);
    });

    test("a turn that one instance leaves is finished by another", async () => {
      const pause = gate();
      const instance = unique();
      const tab = new Tab({ instance });
      const sent = tab.sendMessage({ text: script([{ text: "Buying." }, pause.act, { call: ["buy", { thing: "tea" }] }], [{ text: "Bought." }]) });
      await until(() => tab.text);
      await post(`${server}/shut-down/${instance}`);
      await pause.open();
      await sent;
      assert.equal(tab.error.message, "The answer was interrupted. Please try again.");
      const other = await tab.reloaded();
      assert.equal(other.lastMessage.metadata.ending, "interrupted");
      await other.resumeStream();
      await other.ends("finished");
      assert.equal(other.text, "Buying.|Bought.");
    });

    test("an answer that is rejected leaves the page", async () => {
      const pause = gate();
      const tab = new Tab({ agent: "counter" });
      tab.sendMessage({ text: script([{ text: "Many" }, pause.act], [{ text: '{"count":2}' }]) });
      await until(() => tab.text === "Many");
      await pause.open();
      await tab.ends("finished");
      assert.equal(tab.text, '{"count":2}');
    });

    test("edit and regenerate rewind the record, by ids that outlast a reload", async () => {
      const first = new Tab();
      await first.sendMessage({ text: script([{ text: "One." }], [{ text: "Uno." }]) });
      await first.sendMessage({ text: script([{ text: "Two." }], [{ text: "Dos." }]) });
      const tab = await first.reloaded();
      await tab.regenerate();
      await tab.ends("finished");
      assert.deepEqual([tab.messages.length, tab.text], [4, "Dos."]);

      const text = script([{ text: "Three." }]);
      await tab.sendMessage({ text, messageId: first.messages[2].id });
      await tab.ends("finished");
      await (await fetch(tab.url, tab.wire.last.sent)).text();
      const requests = await requestsFor(text);
      assert.deepEqual([tab.messages.length, tab.text, requests.length], [4, "Three.", 1]);
      assert.doesNotMatch(JSON.stringify(requests), /Dos/);

      await tab.regenerate({ messageId: first.messages[1].id });
      await tab.ends("finished");
      assert.deepEqual([tab.messages.length, tab.text], [2, "Uno."]);
    });

    test("an edit stops the run that it replaces", async () => {
      const tab = new Tab();
      tab.sendMessage({ text: script([{ text: "Slow" }, gate().act]) });
      await until(() => tab.text);
      await tab.stop();
      await tab.sendMessage({ text: script([{ text: "Quick." }]), messageId: tab.messages[0].id });
      await tab.ends("finished");
      assert.equal(tab.text, "Quick.");
    });

    test("an answer that is cut, filtered or empty says so", async () => {
      const tab = new Tab();
      for (const [reply, ending, finishReason] of [
        [[{ text: "And" }, { finish: "max_tokens" }], "length", "length"],
        [[{ text: "Well" }, { finish: "refusal" }], "filtered", "content-filter"],
        [[], "empty", "other"],
      ]) {
        await tab.sendMessage({ text: script(reply) });
        await tab.ends(ending, finishReason);
        assert.ok(tab.lastMessage.metadata.notice);
      }
    });

    test("a hook's rejection is told, and nothing is stored", async () => {
      const tab = new Tab();
      await tab.sendMessage({ text: "Something rude" });
      assert.equal(tab.error.message, "Please be polite.");
      assert.deepEqual(await (await fetch(`${tab.url}/messages`)).json(), []);
    });
  });
}
