"""Checks requests to Bedrock with botocore: their parameters, and their signatures.

Usage: check.py FILE, where the tests have written a line of JSON for each request.
It makes no session and no client, so nothing is sent and no credentials are looked for.
"""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from botocore.auth import SigV4Auth  # type: ignore[import-untyped]
from botocore.awsrequest import AWSRequest  # type: ignore[import-untyped]
from botocore.credentials import Credentials  # type: ignore[import-untyped]
from botocore.loaders import Loader  # type: ignore[import-untyped]
from botocore.model import ServiceModel  # type: ignore[import-untyped]
from botocore.validate import ParamValidator  # type: ignore[import-untyped]

Json = dict[str, Any]

SECRET = "secret/for+the/tests"
SERVICE = ServiceModel(Loader().load_service_model("bedrock-runtime", "service-2"))
OPERATIONS = {
    "converse": "Converse",
    "converse-stream": "ConverseStream",
    "count-tokens": "CountTokens",
    "invoke": "InvokeModel",
}


def bounds(value: Any, shape: Any) -> Iterator[str]:
    """The enums, patterns and maxima of the service's model, which the validator leaves out."""
    if shape.type_name == "structure" and not shape.is_document_type:
        for name, member in value.items():
            if name != "modelId":
                yield from bounds(member, shape.members[name])
    elif shape.type_name == "list":
        for item in value:
            yield from bounds(item, shape.member)
    elif shape.type_name == "string":
        limits = shape.metadata
        if (
            value not in limits.get("enum", [value])
            or len(value) > limits.get("max", len(value))
            or not re.fullmatch(limits.get("pattern", "(?s).*"), value)
        ):
            yield f"{value[:80]!r} is no {shape.name}"


def conversation(body: Json) -> Iterator[str]:
    """The rules that only the service itself checks."""
    asked: list[str] = []
    for index, message in enumerate(body["messages"]):
        found: dict[str, list[Any]] = {}
        for block in message["content"]:
            for kind, value in block.items():
                found.setdefault(kind, []).append(value)
        answered = [result["toolUseId"] for result in found.get("toolResult", [])]
        rules = {
            "is out of turn": message["role"] != ("user", "assistant")[index % 2],
            "is empty": not found,
            "has blank text": any(not text.strip() for text in found.get("text", [])),
            "has a document and no text": "document" in found and "text" not in found,
            "has calls and there are no tools": "toolUse" in found and "toolConfig" not in body,
            "does not answer the calls": message["role"] == "user" and answered != asked,
        }
        yield from (f"message {index} {rule}" for rule, broken in rules.items() if broken)
        asked = [
            call["toolUseId"]
            for call in found.get("toolUse", [])
            if call.get("type") != "server_tool_use"
        ]
    text = json.dumps(body)
    names = re.findall(r'"document": \{[^{]*?(?:\{[^}]*\}[^{]*?)?"name": "([^"]*)"', text)
    if len(set(names)) < len(names):
        yield "two documents have one name"
    if text.count('"cachePoint"') > 4:
        yield "it has more than four cache points"


def parameters(request: Json) -> Iterator[str]:
    *_, model, action = urlsplit(request["path"]).path.split("/")
    fields = {"body": request["text"]} if action == "invoke" else request["body"]
    given = {"modelId": unquote(model), **fields}
    shape = SERVICE.operation_model(OPERATIONS[action]).input_shape
    report = ParamValidator().validate(given, shape)
    if report.has_errors():
        yield report.generate_report()
        return
    yield from bounds(given, shape)
    if action.startswith("converse"):
        yield from conversation(fields)


def signature(request: Json) -> Iterator[str]:
    """Has botocore sign the same request at the same time."""
    headers = dict(request["headers"])
    ours = headers["authorization"]
    key_id, _, region = ours.split("Credential=")[1].split("/")[:3]
    url = urlsplit(request["path"])
    theirs = AWSRequest(
        "POST",
        f"http://{headers['host']}{url.path}",
        {name: value for name, value in headers.items() if re.match("x-amz|content-type", name)},
        request["text"].encode(),
        parse_qsl(url.query),
    )
    theirs.context["timestamp"] = headers["x-amz-date"]
    signer = SigV4Auth(Credentials(key_id, SECRET), "bedrock", region)
    to_sign = signer.string_to_sign(theirs, signer.canonical_request(theirs))
    signer._inject_signature_to_request(theirs, signer.signature(to_sign, theirs))
    if theirs.headers["Authorization"] != ours:
        yield f"it is signed {ours}, and by botocore {theirs.headers['Authorization']}"


def main(path: Path) -> None:
    requests = [json.loads(line) for line in path.read_bytes().splitlines()]
    signed = [request for request in requests if "x-amz-date" in dict(request["headers"])]
    faults = [
        f"{request['name']}: {fault}"
        for check, some in [(parameters, requests), (signature, signed)]
        for request in some
        for fault in check(request)
    ]
    print(*faults, sep="\n")
    print(f"botocore: {len(requests)} requests, {len(signed)} signatures, {len(faults)} faults")
    sys.exit(bool(faults) or not signed)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
