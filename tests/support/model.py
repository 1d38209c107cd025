"""A scripted model on loopback, in the wire format of each kind of provider.

model = await use_model(server, call("search", text="timeout"), conclude("e1"), kind="anthropic")
"""

import json
from dataclasses import dataclass, field

from tests.support.mock_http import MockServer, Reply
from tests.support.server import eventually

KINDS = ["anthropic", "openai", "openai_compatible"]
KEY = "key-of-the-model-5f2a"


@dataclass
class Turn:
    """One reply of the model. A call's arguments are an object, or text sent as it is."""

    text: str = ""
    calls: list = field(default_factory=list)
    tokens: tuple = (100, 20)
    is_cut: bool = False  # by the limit on a reply's tokens

    def __add__(self, other):
        return Turn(self.text + other.text, self.calls + other.calls, self.tokens)

    def costing(self, read, written):
        return Turn(self.text, self.calls, (read, written))


def call(tool, /, **arguments):
    return Turn(calls=[(tool, arguments)])


def conclude(*events, **fields):
    evidence = [{"claim": "Errors began", "events": list(events)}]
    usual = {"cause": "A bad deploy", "confidence": "high", "evidence": evidence}
    return call("conclude", **usual | fields)


class Model(MockServer):
    """Takes whatever MockServer does, and turns, and functions from the request to a turn."""

    def script(self, *replies):
        super().script(*(self._spoken(reply) for reply in replies))

    def _spoken(self, reply):
        def answer(request):
            turn = reply(request) if callable(reply) else reply
            if not isinstance(turn, Turn):
                return turn
            speak = {"messages": _anthropic, "responses": _responses, "completions": _chat}
            name = request.path.partition("?")[0].rpartition("/")[2]
            return speak[name](turn, request.json, f"call_{len(self.requests)}_")

        return answer

    def told(self, index=-1):
        return json.dumps(self.requests[index].json, ensure_ascii=False)

    def tools(self, index=0):
        return {tool.get("function", tool)["name"] for tool in self.requests[index].json["tools"]}

    def provider(self, kind="openai_compatible", **fields):
        url = self.url if kind == "anthropic" else f"{self.url}/v1"
        usual = {"name": "mock", "kind": kind, "base_url": url, "api_key": KEY, "model": "tiny"}
        return usual | fields


async def use_model(server, *replies, kind="openai_compatible", **fields):
    server.mocks.append(model := Model(*replies))
    await server.call("PUT", "/api/settings/model", model.provider(kind, **fields))
    return model


async def add_agent(server, name="sre", **fields):
    spec = {"name": name, "prompt": "Find the cause.", "trigger": "spike", "enabled": True}
    return await server.post("/api/agents/builtin", spec | fields)


async def ended_runs(server, count=1):
    """Oldest first, with their steps, once there are that many and all have ended."""

    async def ended():
        runs = await server.get("/api/runs")
        return len(runs) >= count and all(run["finished_at"] for run in runs) and runs

    return [await server.get(f"/api/runs/{run['id']}") for run in (await eventually(ended))[::-1]]


def _as_text(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def _chat(turn, request, prefix):
    calls = [
        {
            "id": f"{prefix}{i}",
            "type": "function",
            "function": {"name": n, "arguments": _as_text(a)},
        }
        for i, (n, a) in enumerate(turn.calls)
    ]
    message = {"role": "assistant", "content": turn.text or None, "tool_calls": calls or None}
    read, written = turn.tokens
    reason = "length" if turn.is_cut else "tool_calls" if calls else "stop"
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 1772618400,
        "model": request["model"],
        "choices": [{"index": 0, "message": message, "finish_reason": reason}],
        "usage": {
            "prompt_tokens": read,
            "completion_tokens": written,
            "total_tokens": read + written,
        },
    }


def _responses(turn, request, prefix):
    content = [{"type": "output_text", "text": turn.text, "annotations": []}]
    said = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed"}
    calls = [
        {"type": "function_call", "call_id": f"{prefix}{i}", "name": n, "arguments": _as_text(a)}
        for i, (n, a) in enumerate(turn.calls)
    ]
    read, written = turn.tokens
    return {
        "id": "resp_1",
        "object": "response",
        "created_at": 1772618400,
        "model": request["model"],
        "status": "incomplete" if turn.is_cut else "completed",
        "incomplete_details": {"reason": "max_output_tokens"} if turn.is_cut else None,
        "output": [said | {"content": content}] * bool(turn.text) + calls,
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": {"input_tokens": read, "output_tokens": written, "total_tokens": read + written},
    }


def _anthropic(turn, request, prefix):
    blocks = [{"type": "text", "text": turn.text}] * bool(turn.text) + [
        {"type": "tool_use", "id": f"{prefix}{i}", "name": name, "input": arguments}
        for i, (name, arguments) in enumerate(turn.calls)
    ]
    message = {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": request["model"],
        "content": blocks,
        "stop_reason": "max_tokens" if turn.is_cut else "tool_use" if turn.calls else "end_turn",
        "usage": {"input_tokens": turn.tokens[0], "output_tokens": turn.tokens[1]},
    }
    assert not request.get("stream"), "this mock does not stream"
    return Reply(200, message)
