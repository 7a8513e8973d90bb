"""The two model APIs, as far as the scripted model speaks them."""

import json
import uuid
from collections.abc import Iterator
from typing import Any, Literal

Json = dict[str, Any]
Piece = tuple[Literal["system", "prompt", "output", "image"], str]

USAGE = {"input_tokens": 1000, "output_tokens": 100}
"""Of every reply."""


class Messages:
    """Anthropic's."""

    engine = "claude"
    conversation_header = "x-claude-code-session-id"

    def read(self, body: Json) -> Iterator[Piece]:
        yield "system", _text(body.get("system"))
        for message in body["messages"]:
            content = message["content"]
            blocks = [{"text": content}] if isinstance(content, str) else content
            for block in blocks if message["role"] == "user" else ():
                if block.get("type") == "tool_result":
                    yield "output", _text(block.get("content"))
                else:
                    yield "image" if block.get("type") == "image" else "prompt", _text([block])

    def used_up(self, until: int) -> dict[str, str]:
        limit = {"status": "rejected", "reset": str(until), "representative-claim": "five_hour"}
        return {f"anthropic-ratelimit-unified-{name}": value for name, value in limit.items()}

    def text(self, text: str) -> Json:
        return {"type": "text", "text": text}

    def call(self, name: str, input: Json) -> Json:
        return {"type": "tool_use", "id": _id("toolu"), "name": name, "input": input}

    def whole(self, model: str, block: Json) -> Json:
        return {
            "id": _id("msg"),
            "type": "message",
            "role": "assistant",
            "model": model,
            "content": [block],
            "stop_reason": "end_turn" if block["type"] == "text" else "tool_use",
            "usage": USAGE,
        }

    def events(self, model: str, block: Json) -> Iterator[Json]:
        if block["type"] == "text":
            empty, delta = block | {"text": ""}, {"type": "text_delta", "text": block["text"]}
        else:
            empty = block | {"input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        message = self.whole(model, block)
        stop = {"stop_reason": message["stop_reason"]}
        yield {"type": "message_start", "message": message | {"content": [], "stop_reason": None}}
        yield {"type": "content_block_start", "index": 0, "content_block": empty}
        yield {"type": "content_block_delta", "index": 0, "delta": delta}
        yield {"type": "content_block_stop", "index": 0}
        yield {"type": "message_delta", "delta": stop, "usage": USAGE}
        yield {"type": "message_stop"}


class Responses:
    """OpenAI's."""

    engine = "codex"
    conversation_header = "session-id"

    def read(self, body: Json) -> Iterator[Piece]:
        for item in body["input"]:
            if item.get("type", "").endswith("call_output"):
                yield "output", _text(item["output"]).partition("Output:\n")[2].strip()
            elif item.get("role") == "developer":
                yield "system", _text(item.get("content"))
            elif item.get("role") == "user":
                blocks = item["content"]
                yield "prompt", "".join(block.get("text", "") for block in blocks)
                yield from (("image", "") for block in blocks if block["type"] == "input_image")

    def used_up(self, until: int) -> dict[str, str]:
        limit = {"used-percent": "100", "window-minutes": "300", "reset-at": str(until)}
        return {f"x-codex-primary-{name}": value for name, value in limit.items()}

    def text(self, text: str) -> Json:
        content = [{"type": "output_text", "text": text}]
        return {"type": "message", "id": _id("msg"), "role": "assistant", "content": content}

    def call(self, name: str, input: Json) -> Json:
        if name == "StructuredOutput":
            return self.text(json.dumps(input))
        # Codex offers its shell only to JavaScript, and returns from a long command early.
        script = f"""// @exec: {{"yield_time_ms": 900000}}
            const cmd = {json.dumps(input["command"])}, yield_time_ms = 30000;
            let run = await tools.exec_command({{cmd, yield_time_ms}}), output = run.output;
            while (run.session_id) {{
              run = await tools.write_stdin({{session_id: run.session_id, yield_time_ms}});
              output += run.output;
            }}
            text(output);"""
        return {"type": "custom_tool_call", "call_id": _id("call"), "name": "exec", "input": script}

    def whole(self, model: str, item: Json) -> Json:
        usage = USAGE | {"total_tokens": sum(USAGE.values())}
        return {"id": _id("resp"), "model": model, "output": [item], "usage": usage}

    def events(self, model: str, item: Json) -> Iterator[Json]:
        response = self.whole(model, item)
        yield {"type": "response.created", "response": {"id": response["id"]}}
        yield {"type": "response.in_progress", "response": {"id": response["id"]}}
        yield {"type": "response.output_item.done", "output_index": 0, "item": item}
        yield {"type": "response.completed", "response": response}


def _id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex}"


def _text(content: str | list[Json] | None) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(block.get("text", "") for block in content or ())
