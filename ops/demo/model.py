"""A scripted stand-in for the model, speaking Anthropic's Messages API on loopback."""

import json
import threading
import time
import traceback
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]


@dataclass
class Request:
    """One call to the model. The lists cover the whole conversation."""

    headers: Mapping[str, str]
    body: Json
    at: float = field(default_factory=time.monotonic)
    system: str = ""
    prompts: list[str] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)
    images: int = 0
    step: int = 0
    """Tool calls since the latest prompt."""
    reply_headers: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.system = _text(self.body.get("system"))
        for message in self.body["messages"]:
            content = message["content"]
            blocks = [{"text": content}] if isinstance(content, str) else content
            for block in blocks if message["role"] == "user" else ():
                if block.get("type") == "tool_result":
                    self.outputs.append(_text(block.get("content")))
                    self.step += 1
                elif block.get("type") == "image":
                    self.images += 1
                elif not block.get("text", "").lstrip().startswith(("<system-reminder>", "[Image")):
                    self.prompts.append(block.get("text", ""))
                    self.step = 0

    @property
    def prompt(self) -> str:
        return self.prompts[-1]

    @property
    def conversation(self) -> str:
        return self.headers["x-claude-code-session-id"]

    def holds(self, text: str) -> bool:
        """Whether `text` is anywhere in the request."""
        return json.dumps(text)[1:-1] in json.dumps(self.body)


@dataclass(frozen=True)
class Text:
    text: str


@dataclass(frozen=True)
class Tool:
    name: str
    input: Json
    halfway: Callable[[], object] | None = None
    """Called when half of the reply has been sent."""


@dataclass(frozen=True)
class Error:
    status: int
    message: str = "scripted error"
    headers: Mapping[str, str] = field(default_factory=dict)


Reply = Text | Tool | Error
Script = Callable[[Request], Reply]


def shell(command: str) -> Tool:
    return Tool("Bash", {"command": command})


def result(outcome: str, title: str, message: str, **more: Any) -> Tool:
    return Tool(
        "StructuredOutput", {"outcome": outcome, "title": title, "message": message, **more}
    )


class ScriptedModel(ThreadingHTTPServer):
    def __init__(self, script: Script) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script = script
        self.requests: list[Request] = []
        self.faults: list[str] = []
        """Tracebacks of the script itself."""
        self.url = f"http://127.0.0.1:{self.server_port}"

    def __enter__(self) -> "ScriptedModel":
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: ScriptedModel

    def log_message(self, *_: Any) -> None:
        pass

    def handle(self) -> None:
        with suppress(ConnectionError):  # The caller was killed.
            super().handle()

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if "count_tokens" in self.path:
            return self._send_json(200, {"input_tokens": 1000}, {})
        request = Request({name.lower(): value for name, value in self.headers.items()}, body)
        self.server.requests.append(request)
        try:
            reply = self.server.script(request)
        except Exception:
            self.server.faults.append(traceback.format_exc())
            reply = Error(400, "The script failed.")
        if isinstance(reply, Error):
            error = {"type": "error", "error": {"type": "api_error", "message": reply.message}}
            return self._send_json(reply.status, error, reply.headers)
        block = _block(reply)
        message = _message(body["model"], block)
        if not body.get("stream"):
            return self._send_json(200, message, request.reply_headers)
        self._begin(200, {"content-type": "text/event-stream", **request.reply_headers})
        for event in _events(message, block):
            if event["type"] == "content_block_delta" and isinstance(reply, Tool) and reply.halfway:
                reply.halfway()
            self.wfile.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())
        return None

    def _begin(self, status: int, headers: Mapping[str, str]) -> None:
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def _send_json(self, status: int, body: Json, headers: Mapping[str, str]) -> None:
        self._begin(status, {"content-type": "application/json", **headers})
        self.wfile.write(json.dumps(body).encode())


def _text(content: str | list[Json] | None) -> str:
    return (
        content if isinstance(content, str) else "\n".join(b.get("text", "") for b in content or ())
    )


def _block(reply: Text | Tool) -> Json:
    if isinstance(reply, Text):
        return {"type": "text", "text": reply.text}
    return {
        "type": "tool_use",
        "id": f"toolu_{uuid.uuid4().hex}",
        "name": reply.name,
        "input": reply.input,
    }


def _message(model: str, block: Json) -> Json:
    return {
        "id": f"msg_{uuid.uuid4().hex}",
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": [block],
        "stop_reason": "end_turn" if block["type"] == "text" else "tool_use",
        "usage": {"input_tokens": 1000, "output_tokens": 100},
    }


def _events(message: Json, block: Json) -> Iterator[Json]:
    if block["type"] == "text":
        empty, delta = block | {"text": ""}, {"type": "text_delta", "text": block["text"]}
    else:
        empty = block | {"input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
    stop = {"stop_reason": message["stop_reason"]}
    yield {"type": "message_start", "message": message | {"content": [], "stop_reason": None}}
    yield {"type": "content_block_start", "index": 0, "content_block": empty}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    yield {"type": "message_delta", "delta": stop, "usage": message["usage"]}
    yield {"type": "message_stop"}
