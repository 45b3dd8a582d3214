"""Prints, as JSON lines, what the genai-prices package charges.

First for each reply of the corpus in the folder given, and then for every model that it knows.
"""

import json
import sys
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from decimal import ROUND_CEILING
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from genai_prices import Usage, calc_price, types
from genai_prices.data import providers

# Who reads each protocol's usage, whichever vendor speaks it.
READERS = {
    "openai-chat": ("openai", "chat"),
    "openai-responses": ("openai", "responses"),
    "anthropic": ("anthropic", "default"),
    "gemini": ("google", "default"),
    "bedrock": ("aws", "default"),
}
VENDORS = {"gemini": "google", "vertex": "google", "xai": "x-ai", "bedrock": "aws"}
BY_ID = {provider.id: provider for provider in providers}
NOW = datetime.now(UTC)
SAMPLES = [
    {"input_tokens": 1234, "output_tokens": 567, "output_reasoning_tokens": 89},
    {"input_tokens": 200_000, "cache_read_tokens": 150_001, "output_tokens": 7, "web_searches": 3},
    {
        "input_tokens": 600_000,
        "cache_read_tokens": 1000,
        "cache_write_tokens": 30_000,
        "cache_write_1h_tokens": 20_000,
        "output_tokens": 9000,
    },
    {"input_tokens": 900, "input_audio_tokens": 400, "output_tokens": 800, "output_image_tokens": 300},
]


def nanos(usage: Usage, vendor: str, names: list[str]) -> list[int] | None:
    """The cost now and in a while, since some prices go by the time of day."""
    for name in names:
        try:
            prices = [
                calc_price(usage, name, provider_id=vendor, genai_request_timestamp=moment)
                for moment in (NOW, NOW + timedelta(minutes=20))
            ]
        except LookupError:
            continue
        if getattr(prices[0].model_price, "input_mtok", None) is None:
            return None
        return [int((it.total_price * 10**9).to_integral(ROUND_CEILING)) for it in prices]
    return None


def events(body: Any) -> list[Any]:
    try:
        whole = json.loads(body) if isinstance(body, str) else body
    except ValueError:
        data = [line[5:] for line in body.splitlines() if line.startswith("data:")]
        return [json.loads(it) for it in data if it.strip().startswith("{")]
    return whole if isinstance(whole, list) else [whole]


def reported(body: Any) -> dict[str, Any]:
    """A reply's model and usage, also when they are spread over the events of a stream."""
    reply: dict[str, Any] = {}
    for event in events(body):
        for part in (event.get("message"), event.get("response"), event.get("x_groq"), event):
            part = part if isinstance(part, dict) else {}
            for key in ("usage", "usageMetadata"):
                counts = {k: v for k, v in (part.get(key) or {}).items() if v is not None}
                reply[key] = reply.get(key, {}) | counts
            reply |= {key: part[key] for key in ("model", "modelVersion") if part.get(key)}
    return reply


def asked_for(request: dict[str, Any]) -> str:
    path: str = request["path"]
    if path.startswith("/model/"):
        return unquote(path.split("/")[2]).rsplit("/", 1)[-1]
    return str(request["body"].get("model") or path.rsplit("/", 1)[-1].split(":")[0])


def recorded(folder: Path) -> Iterator[dict[str, Any]]:
    for path in sorted(folder.glob("*/*.json")):
        conversation = json.loads(path.read_text(encoding="utf-8"))
        vendor = VENDORS.get(conversation["vendor"], conversation["vendor"])
        if conversation["api"] not in READERS or vendor not in BY_ID:
            continue
        reader, flavor = READERS[conversation["api"]]
        for index, exchange in enumerate(conversation["exchanges"]):
            body = exchange["response"].get("body")
            if not body or not (exchange["expect"] or {}).get("usage"):
                continue
            reply = reported(body)
            try:
                answering, usage = BY_ID[reader].extract_usage(reply, api_flavor=flavor)
            except ValueError:
                continue
            # It has no reader for these vendors' own names for cached tokens.
            cached = exchange["expect"]["usage"]["cache_read"]
            if conversation["api"] == "openai-chat" and cached:
                usage.cache_read_tokens = cached
            named = (answering, asked_for(exchange["request"]))
            names = [name.removeprefix("models/") for name in named if name]
            yield {
                "file": str(path),
                "index": index,
                "vendor": vendor,
                # A reply that reports no tokens has an unknown cost, and not none.
                "nanos": nanos(usage, vendor, names) if usage.input_tokens else None,
                "usage": reply["usage"],
            }


def spellings(rule: types.MatchLogic) -> Iterator[str]:
    match rule:
        case types.ClauseOr():
            for one in rule.or_:
                yield from spellings(one)
        case types.ClauseEquals():
            yield rule.equals
        case types.ClauseStartsWith():
            yield rule.starts_with + "-x"
        case types.ClauseContains():
            yield rule.contains


def listed() -> Iterator[dict[str, Any]]:
    for provider in providers:
        for number, model in enumerate(provider.models):
            names = [model.id, f"{model.id}-20260101", *spellings(model.match)]
            # haversack reads what follows `@` as a deployment.
            for offset, name in enumerate(name for name in names if "@" not in name[1:]):
                sample = SAMPLES[(number + offset) % len(SAMPLES)]
                expected = nanos(Usage(**sample), provider.id, [name])
                yield {"id": f"{provider.id}/{name}", "usage": sample, "nanos": expected}


for case in [*recorded(Path(sys.argv[1])), *listed()]:
    print(json.dumps(case))
