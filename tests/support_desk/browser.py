"""Uses the support desk in headless Chromium, with a scripted model.

Usage: browser.py PROGRAM [SCREENSHOT FOLDER]
"""

import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>'
model_requests = []
may_finish = threading.Event()


def reply_to(messages):
    """Text, and a call or None."""
    last = messages[-1]["content"]
    if last == MARKUP:
        return f"You wrote {MARKUP}", None
    if messages[-1]["role"] == "user" and messages[0]["content"].startswith("You help"):
        return "Let me read the ticket.", ("support_ticket", {"question": last})
    if "evidence_id" in last:
        return "", ("transfer_to_billing", {})
    if last.startswith("Transferred"):
        return "I will refund the second charge.", ("refund", {"dollars": 30})
    return ("The refund is on its way." if last.startswith("Refunded") else "No refund was made."), None


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"])).decode()
        model_requests.append(body)
        text, call = reply_to(json.loads(body)["messages"])
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        for word in re.findall(r"\S+ ?", text):
            self.send({"delta": {"content": word}})
            assert may_finish.wait(120)
        if call:
            function = {"name": call[0], "arguments": json.dumps(call[1])}
            self.send({"delta": {"tool_calls": [{"index": 0, "id": "c1", "function": function}]}})
        self.send({"delta": {}, "finish_reason": "tool_calls" if call else "stop"})
        self.wfile.write(b"data: [DONE]\n\n")

    def send(self, choice):
        self.wfile.write(f"data: {json.dumps({'choices': [choice]})}\n\n".encode())

    def log_message(self, *_):
        pass


class Desk:
    def __init__(self, program, database, model_port):
        self.command, self.database, self.port = program, database, "0"
        self.environment = os.environ | {
            "HAVERSACK_MODEL": "openai/scripted:completions",
            "OPENAI_BASE_URL": f"http://127.0.0.1:{model_port}/v1",
            "OPENAI_API_KEY": "test",
            "NO_PROXY": "127.0.0.1",
        }
        self.start()

    def start(self):
        command = [self.command, self.port, self.database]
        self.process = subprocess.Popen(command, env=self.environment, stdout=subprocess.PIPE, text=True)
        self.url, self.port = re.search(r"(http://127\.0\.0\.1:(\d+))", self.process.stdout.readline()).groups()
        assert "demo" in self.process.stdout.readline()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def refunds(self):
        return sqlite3.connect(self.database).execute("SELECT ticket_id, dollars FROM refunds").fetchall()


def say(page, text):
    page.get_by_label("Message").fill(text)
    page.get_by_role("button", name="Send").click()


def wait_until_idle(page):
    expect(page.get_by_role("button", name="Send")).to_be_enabled()


def use(page, desk, shoot):
    page.goto(desk.url)
    expect(page.get_by_text("The sign-in is a demo")).to_be_visible()
    expect(page.locator("#ticket option")).to_have_text(["Charged twice in March", "The printer shows E-4012"])

    # The first word shows while the model is still writing.
    say(page, "I was charged twice. Can I get a refund?")
    expect(page.locator(".text")).to_have_text("Let")
    may_finish.set()
    expect(page.locator(".approval")).to_contain_text('refund({"dollars": 30})')
    expect(page.locator(".handoff")).to_have_text("billing takes over")
    expect(page.locator(".evidence")).to_contain_text(["Charged twice in March", "refund the second charge"])
    wait_until_idle(page)
    shoot("approval")
    assert desk.refunds() == []
    assert not any("north" in body or "Damaged goods" in body for body in model_requests)

    say(page, "Never mind.")
    expect(page.locator(".error")).to_contain_text("is pending")
    expect(page.get_by_label("Message")).to_have_value("Never mind.")

    # Another tenant can neither read the ticket nor decide on its refund.
    approval = {"decision": {"call_id": page.locator(".tool").last.get_attribute("id"), "approved": True}}

    def status(tenant, ticket, data=None):
        method, headers = "POST" if data else "GET", {"x-demo-tenant": tenant}
        return page.request.fetch(f"{desk.url}/tickets/{ticket}", method=method, headers=headers, data=data).status

    assert [status("south", 1), status("south", 1, approval), status("south", 3, approval)] == [404] * 3

    desk.kill()
    desk.start()
    page.reload()
    expect(page.locator(".evidence")).to_have_count(2)

    # The server dies again, with the refund made and its answer half written.
    may_finish.clear()
    page.get_by_role("button", name="Approve").click()
    expect(page.locator(".text").last).to_have_text("The")
    desk.kill()
    may_finish.set()
    desk.start()
    page.reload()
    for _ in range(60):
        page.get_by_role("button", name="Go on").click()
        wait_until_idle(page)
        if not page.locator(".error").count():
            break
        expect(page.locator(".error").last).to_contain_text("when its lease has run out")
        page.wait_for_timeout(1000)
    expect(page.locator(".text").last).to_have_text("The refund is on its way.")
    expect(page.locator(".approval")).to_have_count(0)
    wait_until_idle(page)
    shoot("refunded")
    assert status("north", 1, approval) == 404
    assert desk.refunds() == [(1, 30)]

    page.get_by_label("Tenant").select_option("south")
    expect(page.locator("#ticket option")).to_have_text(["The kettle arrived dented"])
    expect(page.locator("#log > *")).to_have_count(0)
    say(page, "I want a refund.")
    page.get_by_role("button", name="Deny").click()
    expect(page.locator(".text").last).to_have_text("No refund was made.")
    assert desk.refunds() == [(1, 30)]

    say(page, MARKUP)
    for _ in ("streamed", "reloaded"):
        expect(page.locator(".user").last).to_have_text(MARKUP)
        expect(page.locator(".text").last).to_have_text(f"You wrote {MARKUP}")
        expect(page.locator("#log img, #log b")).to_have_count(0)
        wait_until_idle(page)
        shoot("markup")
        page.reload()


def main():
    model = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    model.handle_error = lambda *_: None  # The desk is killed in the middle of a reply.
    threading.Thread(target=model.serve_forever, daemon=True).start()
    expect.set_options(timeout=60_000)
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        shots = Path(sys.argv[2] if len(sys.argv) > 2 else folder)
        chromium = shutil.which("chromium") or sys.exit("chromium is not on PATH")
        page = playwright.chromium.launch(executable_path=chromium).new_page(viewport={"width": 780, "height": 560})
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        desk = Desk(sys.argv[1], f"{folder}/desk.db", model.server_port)
        try:
            use(page, desk, lambda name: page.screenshot(path=shots / f"{name}.png", full_page=True))
        finally:
            desk.kill()
        assert errors == []
    print("support desk: passed")


if __name__ == "__main__":
    main()
