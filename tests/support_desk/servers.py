"""The support desk, and a model for it that can be slow, fail and hang."""

import json
import os
import re
import sqlite3
import subprocess
import threading
import time
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple

MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>'


class Reply(NamedTuple):
    text: str
    call: tuple[str, dict[str, Any]] | None = None
    finish: str = "stop"


def reply_to(messages: list[dict[str, Any]]) -> Reply:
    last = messages[-1]["content"]
    asked_at = max(at for at, message in enumerate(messages) if message["role"] == "user")
    question = messages[asked_at]["content"]
    refunds = sum(str(message["content"]).startswith("Refunded") for message in messages[asked_at:])
    if question.startswith("Say "):
        return Reply(question.removeprefix("Say "))
    if last == "Refund it again.":
        return Reply("", ("refund", {"dollars": 30}))
    if question == "Count":
        return Reply("".join(f"Line {number}\n" for number in range(60)))
    if question in ("length", "content_filter"):
        return Reply("It began", finish=question)
    if question == "nothing" or (question == "read, then nothing" and last != question):
        return Reply("")
    if last == question and messages[0]["content"].startswith("You help"):
        return Reply("Let me read the ticket.", ("support_ticket", {"question": last}))
    if "evidence_id" in last:
        return Reply("", ("transfer_to_billing", {}))
    if last.startswith("Transferred") or (refunds == 1 and "two refunds" in question and "denied" not in last):
        return Reply("I will refund the second charge.", ("refund", {"dollars": 30}))
    return Reply("The refund is on its way." if last.startswith("Refunded") else "No refund was made.")


class Model(ThreadingHTTPServer):
    """It hangs after a reply's first word while `may_finish` is clear."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), ModelHandler)
        self.requests: list[str] = []
        self.may_finish = threading.Event()
        self.is_failing = False
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, request: Any, client_address: Any) -> None:
        """The desk hangs up in the middle of replies."""


class ModelHandler(BaseHTTPRequestHandler):
    server: Model

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["content-length"])).decode()
        self.server.requests.append(body)
        if self.server.is_failing:
            self.send_response(401)
            self.end_headers()
            self.wfile.write(b'{"error": {"message": "Incorrect API key sk-secret"}}')
            return
        text, call, finish = reply_to(json.loads(body)["messages"])
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        for word in re.findall(r"\S+\s?", text):
            self.send({"delta": {"content": word}})
            time.sleep(0.01)
            self.server.may_finish.wait()
        if call:
            function = {"name": call[0], "arguments": json.dumps(call[1])}
            self.send({"delta": {"tool_calls": [{"index": 0, "id": "c1", "function": function}]}})
        self.send({"delta": {}, "finish_reason": "tool_calls" if call else finish})
        self.wfile.write(b"data: [DONE]\n\n")

    def send(self, choice: dict[str, Any]) -> None:
        self.wfile.write(f"data: {json.dumps({'choices': [choice]})}\n\n".encode())

    def log_message(self, format: str, *arguments: Any) -> None:
        pass


class Desk:
    def __init__(self, program: str, database: str, model: Model) -> None:
        self.program = program
        self.database = database
        self.port = "0"
        self.environment = os.environ | {
            "HAVERSACK_MODEL": "openai/scripted:completions",
            "OPENAI_BASE_URL": f"http://127.0.0.1:{model.server_port}/v1",
            "OPENAI_API_KEY": "test",
            "NO_PROXY": "127.0.0.1",
        }
        self.start()

    def start(self) -> None:
        command = [self.program, self.port, self.database]
        self.process = subprocess.Popen(command, env=self.environment, stdout=subprocess.PIPE, text=True)
        assert self.process.stdout
        served = re.search(r"(http://127\.0\.0\.1:(\d+))", self.process.stdout.readline())
        assert served
        self.url, self.port = served.groups()
        assert "demo" in self.process.stdout.readline()

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def query(self, sql: str) -> list[tuple[Any, ...]]:
        with closing(sqlite3.connect(self.database, timeout=60, isolation_level=None)) as database:
            return database.execute(sql).fetchall()

    def refunds(self) -> list[tuple[Any, ...]]:
        return self.query("SELECT ticket_id, dollars FROM refunds")
