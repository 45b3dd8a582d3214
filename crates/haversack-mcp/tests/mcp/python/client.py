"""Checks the shop with the official SDK's client: `client.py URL` or `client.py PROGRAM ARGS...`.

It goes through once for each era of the protocol, and prints the version that was agreed.
"""

import base64
import os
import sys
from typing import Any

import anyio
import httpx2
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client


async def said(client: Client, name: str, **arguments: Any) -> tuple[bool, str]:
    result = await client.call_tool(name, arguments)
    return result.is_error, result.content[0].text


async def until_waiting(client: Client, count: int) -> None:
    while await said(client, "waiting") != (False, str(count)):
        await anyio.sleep(0.02)


async def check(client: Client) -> None:
    assert client.instructions == "Be brief."
    tools = {tool.name: tool for tool in (await client.list_tools()).tools}
    assert tools["who_am_i"].description == "Say who is signed in."
    assert tools["who_am_i"].input_schema["properties"] == {}
    assert list(tools["refund"].input_schema["properties"]) == ["amount"]

    assert await said(client, "who_am_i") == (False, "a1")
    assert await said(client, "echo", text="日本語\n") == (False, "日本語\n")
    assert await said(client, "total", value=[1, 2]) == (False, "3")
    assert (await said(client, "echo", text=[]))[0]
    assert await said(client, "fail", how="openly") == (True, "The shop is closed.")
    hidden = "The tool failed with an internal error."
    assert await said(client, "fail", how="quietly") == (True, hidden)
    unapproved = "The call needs approval and has not run."
    assert await said(client, "refund", amount=500) == (True, unapproved)
    assert await said(client, "refunded") == (False, "0")

    _, image, pdf, csv, link = (await client.call_tool("receipt")).content
    assert base64.b64decode(image.data).startswith(b"\x89PNG")
    assert base64.b64decode(pdf.resource.blob).startswith(b"%PDF")
    assert csv.resource.text == "item,price"
    assert str(link.uri) == "https://example.com/receipt.png"

    try:
        await client.call_tool("absent")
    except MCPError as error:
        assert "Unknown tool" in str(error)
    else:
        raise AssertionError("an unknown tool was called")

    async with anyio.create_task_group() as calls:
        calls.start_soon(client.call_tool, "wait")
        await until_waiting(client, 1)
        calls.cancel_scope.cancel()
    await until_waiting(client, 0)


async def main(target: str, *args: str) -> None:
    for mode in ["legacy", "auto"]:
        with anyio.fail_after(90):
            headers = {"x-account": "a1"}
            async with httpx2.AsyncClient(headers=headers, timeout=None) as http:
                server = (
                    streamable_http_client(target, http_client=http)
                    if target.startswith("http://")
                    else StdioServerParameters(
                        command=target, args=list(args), env=dict(os.environ)
                    )
                )
                async with Client(server, mode=mode) as client:
                    await check(client)
                    print(client.protocol_version)


if __name__ == "__main__":
    anyio.run(main, *sys.argv[1:])
