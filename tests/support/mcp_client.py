"""The official MCP client, connected to a Wakeline."""

import json
from contextlib import asynccontextmanager

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from tests.support.process import WAKELINE


class Agent:
    """`replies` keeps all that it was told."""

    def __init__(self, client):
        self.client = client
        self.replies = []

    async def text(self, tool, /, **arguments):
        return await self._call(tool, arguments, is_error=False)

    async def json(self, tool, /, **arguments):
        return json.loads(await self.text(tool, **arguments))

    async def error(self, tool, /, **arguments):
        return await self._call(tool, arguments, is_error=True)

    async def _call(self, tool, arguments, is_error):
        result = await self.client.call_tool(tool, arguments)
        [block] = result.content
        assert result.is_error == is_error, f"{tool}: {block.text}"
        assert result.structured_content == {"result": block.text}
        self.replies.append(block.text)
        return block.text


def bearer(key):
    return {"Authorization": f"Bearer {key}"} if key else {}


@asynccontextmanager
async def over_http(url, key=None, mode="auto"):
    async with (
        httpx2.AsyncClient(headers=bearer(key), trust_env=False, verify=False, timeout=60) as http,
        Client(streamable_http_client(f"{url}/mcp", http_client=http), mode=mode) as client,
    ):
        yield Agent(client)


@asynccontextmanager
async def over_sse(url, key=None):
    async with Client(sse_client(f"{url}/sse", headers=bearer(key)), mode="legacy") as client:
        yield Agent(client)


@asynccontextmanager
async def over_stdio(url, environment, mode="auto"):
    program, *arguments = [*WAKELINE, "mcp", "--url", url]
    command = StdioServerParameters(command=program, args=arguments, env=environment)
    async with Client(command, mode=mode) as client:
        yield Agent(client)
