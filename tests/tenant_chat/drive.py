"""Runs the example tenant_chat over HTTP, against a model on loopback: `drive.py PROGRAM`."""

import json
import os
import re
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPResponse
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any


class Model(ThreadingHTTPServer):
    """It hangs after a reply's first word while `may_finish` is clear."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), ModelHandler)
        self.askers: list[tuple[str, str]] = []
        self.may_finish = threading.Event()
        self.may_finish.set()
        threading.Thread(target=self.serve_forever, daemon=True).start()


class ModelHandler(BaseHTTPRequestHandler):
    server: Model

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.askers.append((self.headers["authorization"], body["model"]))
        last = body["messages"][-1]["content"]
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        with suppress(OSError):
            if last == "refund":
                function = {"name": "refund", "arguments": '{"order": 7}'}
                self.send({"tool_calls": [{"index": 0, "id": "c1", "function": function}]})
            else:
                self.send({"content": "Alpha "})
                self.server.may_finish.wait()
                self.send({"content": "omega."})
            written = body["max_completion_tokens"] if last == "costly" else 10
            usage = {"prompt_tokens": 100, "completion_tokens": written}
            self.send({}, "tool_calls" if last == "refund" else "stop", usage)
            self.wfile.write(b"data: [DONE]\n\n")

    def send(self, delta: dict[str, Any], finish: str | None = None, usage: Any = None) -> None:
        chunk = {"choices": [{"delta": delta, "finish_reason": finish}], "usage": usage}
        self.wfile.write(f"data: {json.dumps(chunk)}\n\n".encode())

    def log_message(self, format: str, *arguments: Any) -> None:
        pass


class Service:
    def __init__(self, program: str, database: str) -> None:
        self.command = [program, "0", database]
        self.database = database
        self.model = Model()
        self.start()

    def start(self) -> None:
        environment = os.environ | {
            "HAVERSACK_MODEL": "openai/ours:completions",
            "OPENAI_BASE_URL": f"http://127.0.0.1:{self.model.server_port}/v1",
            "OPENAI_API_KEY": "our-key",
            "NO_PROXY": "127.0.0.1",
        }
        self.process = subprocess.Popen(self.command, env=environment, stdout=subprocess.PIPE, text=True)
        assert self.process.stdout
        served = re.search(r"127\.0\.0\.1:(\d+)", self.process.stdout.readline())
        assert served
        self.port = int(served[1])

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def query(self, sql: str) -> list[tuple[Any, ...]]:
        with closing(sqlite3.connect(self.database, timeout=60, isolation_level=None)) as database:
            return database.execute(sql).fetchall()

    def ask(self, token: str, method: str, path: str, body: Any = None) -> HTTPResponse:
        connection = HTTPConnection("127.0.0.1", self.port, timeout=60)
        headers = {"authorization": token, "content-type": "application/json"}
        connection.request(method, path, None if body is None else json.dumps(body), headers)
        return connection.getresponse()

    def get(self, token: str, path: str) -> Any:
        return json.load(self.ask(token, "GET", path))

    def say(self, token: str, chat: str, text: str) -> HTTPResponse:
        message = {"id": uuid.uuid4().hex, "role": "user", "parts": [{"type": "text", "text": text}]}
        return self.ask(token, "POST", "/chat", {"id": chat, "messages": [message]})

    def begin_reply(self, token: str, chat: str) -> HTTPResponse:
        self.model.may_finish.clear()
        stream = self.say(token, chat, "hello")
        assert any(b"Alpha" in line for line in stream)
        return stream

    def ending(self, token: str, chat: str) -> Any:
        return self.get(token, f"/chat/{chat}/messages")[-1]["metadata"]["ending"]

    def spent(self, tenant: str) -> float:
        return float(self.get(f"{tenant}-boss", "/spent")["spent"])


def wait_until(is_so: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 120
    while not is_so():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def tenants_are_apart(service: Service) -> None:
    service.query("UPDATE tenants SET model = 'openai/gpt-4o:completions', api_key = 'own' WHERE id = 'north'")
    service.say("north-ann", "same", "a secret").read()
    service.say("south-ann", "same", "hello").read()
    service.say("north-ann", "other", "hello").read()
    assert service.model.askers[:2] == [("Bearer own", "gpt-4o"), ("Bearer our-key", "ours")]
    assert service.get("south-ann", "/chats") == ["same"]
    assert service.get("north-boss", "/chats") == []
    assert "secret" not in str(service.get("south-ann", "/chat/same/messages"))
    assert [service.spent("north"), service.spent("south")] == [0.0007, 0.00045]


def a_reply_survives_a_reconnect(service: Service) -> None:
    service.begin_reply("north-ann", "reconnect").close()
    again = service.ask("north-ann", "GET", "/chat/reconnect/stream")
    service.model.may_finish.set()
    shown = again.read()
    assert [shown.count(b"Alpha"), shown.count(b"omega")] == [1, 1], shown


def a_stop_behind_a_gateway_costs_the_longest_reply(service: Service) -> None:
    before = service.spent("north")
    stream = service.begin_reply("north-ann", "stop")
    assert json.load(service.ask("north-ann", "POST", "/chat/stop/stop", {})) == {"stopped": True}
    assert b'"ending":"stopped"' in stream.read()
    service.model.may_finish.set()
    wait_until(lambda: service.spent("north") > before)
    assert 0.02 < service.spent("north") - before < 0.04


def an_approval_survives_a_restart_and_counts_once(service: Service) -> None:
    service.say("north-ann", "refund", "refund").read()
    service.begin_reply("north-ann", "crash")
    service.kill()
    service.model.may_finish.set()
    service.start()
    assert service.get("south-boss", "/approvals") == []
    [waiting] = service.get("north-boss", "/approvals")
    decision = {"call_id": waiting["approvals"][0]["id"], "approved": True}

    def click(token: str) -> int:
        return service.ask(token, "POST", "/approvals/ann/refund", decision).status

    assert [click("north-ann"), click("south-boss")] == [403, 404]
    with ThreadPoolExecutor() as clicks:
        assert sorted(clicks.map(click, ["north-boss"] * 2)) in ([202, 404], [202, 409])
    wait_until(lambda: service.ending("north-ann", "refund") == "finished")
    assert click("north-boss") == 404
    assert service.query("SELECT tenant, order_id FROM refunds") == [("north", 7)]
    assert service.get("north-boss", "/approvals") == []
    wait_until(lambda: service.ending("north-ann", "crash") == "finished")


def a_budget_runs_out(service: Service) -> None:
    replies = [service.say("south-ann", "same", "costly").read() for _ in range(3)]
    assert b"omega" in replies[0] and b"budget is used up" in replies[-1], replies
    assert 0.03 < service.spent("south") <= 0.05
    assert b"omega" in service.say("north-ann", "same", "hello").read()


def a_user_and_a_tenant_are_erased(service: Service) -> None:
    def rows_with(word: str) -> int:
        tables = service.query("SELECT name FROM sqlite_master WHERE type = 'table'")
        return sum(word in str(row) for (table,) in tables for row in service.query(f"SELECT * FROM {table}"))

    assert rows_with("secret") and rows_with("south")
    assert service.ask("north-boss", "DELETE", "/users/ann").status == 200
    assert not rows_with("secret")
    assert service.get("south-ann", "/chats") == ["same"]
    assert service.ask("south-boss", "DELETE", "/tenant").status == 200
    assert not rows_with("south")
    assert service.spent("north") > 0


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        service = Service(sys.argv[1], f"{folder}/chat.db")
        try:
            for check in (
                tenants_are_apart,
                a_reply_survives_a_reconnect,
                a_stop_behind_a_gateway_costs_the_longest_reply,
                an_approval_survives_a_restart_and_counts_once,
                a_budget_runs_out,
                a_user_and_a_tenant_are_erased,
            ):
                check(service)
                print("ok", check.__name__)
        finally:
            service.kill()


if __name__ == "__main__":
    main()
