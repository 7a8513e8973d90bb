"""A scripted stand-in for the model, on loopback. One script drives Claude Code and Codex alike."""

import json
import threading
import time
import traceback
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from ops.demo.dialects import Json, Messages, Responses

_ASIDES = ("<system-reminder>", "<environment_context>", "# AGENTS.md instructions", "<skill>")
"""What the engines themselves add to a conversation in the user's name."""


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
        self.dialect = Messages() if "messages" in self.body else Responses()
        for kind, text in self.dialect.read(self.body):
            if kind == "output":
                self.outputs.append(text)
                self.step += 1
            elif kind == "image":
                self.images += 1
            elif kind == "system" or text.lstrip().startswith(_ASIDES):
                self.system += f"{text}\n"
            elif not text.startswith("[Image"):
                self.prompts.append(text)
                self.step = 0

    @property
    def engine(self) -> str:
        return self.dialect.engine

    @property
    def model(self) -> str:
        return str(self.body["model"])

    @property
    def prompt(self) -> str:
        return self.prompts[-1]

    @property
    def conversation(self) -> str:
        return self.headers[self.dialect.conversation_header]

    def holds(self, text: str) -> bool:
        """Whether `text` is anywhere in the request."""
        return json.dumps(text)[1:-1] in json.dumps(self.body)


@dataclass(frozen=True)
class Text:
    text: str


@dataclass(frozen=True)
class Tool:
    """By Claude Code's name for it. `Bash` and `StructuredOutput` work on Codex too."""

    name: str
    input: Json
    halfway: Callable[[], object] | None = None
    """Called when half of the reply has been sent."""


@dataclass(frozen=True)
class Error:
    status: int
    message: str = "scripted error"
    headers: Mapping[str, str] = field(default_factory=dict)
    kind: str = "api_error"


@dataclass(frozen=True)
class UsageLimit:
    """A subscription's window is used up until this moment, in seconds since the epoch."""

    resets_at: int


Reply = Text | Tool | Error | UsageLimit
Script = Callable[[Request], Reply]


def shell(command: str) -> Tool:
    return Tool("Bash", {"command": command})


def structured(**value: Any) -> Tool:
    return Tool("StructuredOutput", value)


def result(outcome: str, title: str, message: str, **more: Any) -> Tool:
    return structured(outcome=outcome, title=title, message=message, **more)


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
        dialect = request.dialect
        try:
            reply = self.server.script(request)
        except Exception:
            self.server.faults.append(traceback.format_exc())
            reply = Error(400, "The script failed.")
        if isinstance(reply, UsageLimit):
            headers = dialect.used_up(reply.resets_at)
            reply = Error(429, "The usage limit is reached.", headers, "usage_limit_reached")
        if isinstance(reply, Error):
            error = {"type": reply.kind, "code": reply.kind, "message": reply.message}
            return self._send_json(reply.status, {"type": "error", "error": error}, reply.headers)
        if isinstance(reply, Text):
            part, halfway = dialect.text(reply.text), None
        else:
            part, halfway = dialect.call(reply.name, reply.input), reply.halfway
        if not body.get("stream"):
            return self._send_json(200, dialect.whole(request.model, part), request.reply_headers)
        self._begin(200, {"content-type": "text/event-stream", **request.reply_headers})
        for n, event in enumerate(dialect.events(request.model, part)):
            if n == 2 and halfway:
                halfway()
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
