"""A server on the official SDK: `server.py stdio|http|http-sessions`.

Over HTTP it prints its URL.
"""

import os
import socket
import sys
from typing import Annotated

import anyio
import uvicorn
from mcp.server.mcpserver import Context, Elicit, Image, MCPServer, Resolve
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import BaseModel
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

server = MCPServer("weather", instructions="Ask about the weather.")
waiters: set[object] = set()


class Place(BaseModel):
    city: str
    country: str | None = None


class Forecast(BaseModel):
    city: str
    days: int


@server.tool(name="weather.forecast")
def forecast(place: Place, days: int = 3) -> Forecast:
    """The forecast for a place."""
    return Forecast(city=place.city, days=days)


@server.tool()
def cities() -> list[str]:
    """The cities that have a forecast."""
    return ["Oslo", "Bergen"]


@server.tool()
def radar() -> Image:
    """The radar's picture."""
    return Image(data=b"\x89PNG\r\n\x1a\nand so on", format="png")


@server.tool()
def warnings() -> str:
    """Always fails."""
    raise ToolError("No warnings today.")


@server.tool()
async def wait() -> None:
    """Never answers."""
    waiters.add(waiter := object())
    try:
        await anyio.sleep_forever()
    finally:
        waiters.remove(waiter)


@server.tool()
def waiting() -> int:
    """How many calls of `wait` are under way."""
    return len(waiters)


@server.resource("weather://stations/{city}")
def station(city: str) -> str:
    """The station of a city."""
    return f"The station of {city}."


@server.prompt()
def pack(city: str) -> str:
    """What to pack."""
    return f"What should I pack for {city}?"


@server.tool()
async def survey(ctx: Context) -> str:
    """Tells its progress, and adds a tool."""
    await ctx.report_progress(1, 2, "Halfway")
    server.add_tool(cities, name="towns")
    await ctx.notify_tools_changed()
    await ctx.session.send_tool_list_changed()
    return "Surveyed."


def ask_for_place() -> Elicit[Place]:
    return Elicit("Where are you?", Place)


@server.tool()
def here(place: Annotated[Place, Resolve(ask_for_place)]) -> str:
    """Asks the user."""
    return f"Sun in {place.city}."


@server.tool(name="exit")
def exit_now() -> None:
    """Ends the process."""
    os._exit(1)


def without_discovery(app: ASGIApp) -> ASGIApp:
    """Refuses the newest protocol as an older server does, so that clients open a session."""

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        is_probe = (b"mcp-method", b"server/discover") in scope.get("headers", [])
        await (Response(status_code=400) if is_probe else app)(scope, receive, send)

    return guarded


def main(transport: str) -> None:
    if transport == "stdio":
        server.run()
        return
    app: ASGIApp = server.streamable_http_app()
    if transport == "http-sessions":
        app = without_discovery(app)
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])


if __name__ == "__main__":
    main(sys.argv[1])
