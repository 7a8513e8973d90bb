"""Codex, driven through its app server.

Unlike `codex exec`, that takes messages during a turn, reports tokens after every call to the
model, and says what kind of error ended a turn.
"""

import base64
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from containers.protocol import WORKSPACE
from containers.route import GATEWAY_URL, ModelRoute
from policies.holds import Hold, Reason
from policies.sessions import Cause, Ending, Failed, Interrupted, Limited
from runner.engines import provider
from runner.engines.protocol import Command, Order, Progress, Prompt
from runner.engines.provider import Guard, Json, Provider

FOLDER = "/opt/cardcrew/codex"
BINARY = f"{FOLDER}/bin/codex"

_SETTINGS = (
    'model_provider="gateway"',
    # About 8 s of retries, which outlasts a restart of the worker.
    f'model_providers.gateway={{name="gateway",base_url="{GATEWAY_URL}",env_key="MODEL_KEY",'
    'wire_api="responses",request_max_retries=1,stream_max_retries=5,'
    "supports_standalone_web_search=true}",
    # Nothing of the branch's own: no .codex, no AGENTS.md and no list of skills.
    f'projects={{"{WORKSPACE}"={{trust_level="untrusted"}}}}',
    "project_doc_max_bytes=0",
    "skills.include_instructions=false",
    "skills.bundled.enabled=false",
    "allow_login_shell=false",  # A login shell would reset the image's PATH.
    "agents.enabled=false",
    "tools.experimental_request_user_input.enabled=false",
    "analytics.enabled=false",
    "check_for_update_on_startup=false",
)
_FEATURES_OFF = (
    *("apps", "plugins", "hooks", "goals", "multi_agent", "image_generation", "sleep_tool"),
    *("shell_snapshot", "api_key_model_discovery", "unbounded_connection_retries"),
)
_PAUSES: dict[str | int, Reason] = {
    **dict.fromkeys(("unauthorized", 401, 403), Reason.BAD_KEY),
    **dict.fromkeys(("rateLimitExceeded", "usageLimitExceeded", 429), Reason.THROTTLED),
    **{f"{of}SpendLimitExceeded": Reason.NO_CREDIT for of in ("apiKey", "project", "organization")},
    **dict.fromkeys(
        ("serverOverloaded", "internalServerError", *range(500, 600)), Reason.MODEL_DOWN
    ),
}
_SMALLEST = "gpt-6-luna"
_CLIENT_TOOLS = ("function", "custom", "namespace", "tool_search")


def find_binary() -> Path:
    """With the programs beside it, without which its commands fail."""
    fix = "Codex is not installed. Install cardcrew with the extra `codex`."
    return provider.packaged("codex_cli_bin", "bin/codex", fix).parents[1]


@dataclass(frozen=True)
class Codex(Provider):
    name = "codex"
    transcript_paths = (".codex/sessions",)
    version_command = (BINARY, "--version")
    shakes_hands = True

    @property
    def tools(self) -> Mapping[str, Path]:
        return {FOLDER: self.binary}

    @property
    def model_route(self) -> ModelRoute:
        guard = Guard(
            paths=("/responses", "/alpha/search") if self.web_search else ("/responses",),
            barred_keys=("previous_response_id", "conversation", "prompt", "background"),
            passes_tool=lambda kind: (
                kind in _CLIENT_TOOLS or (self.web_search and kind == "web_search")
            ),
            fetches=_fetches,
        )
        return ModelRoute(self.upstream, {"authorization": f"Bearer {self.key}"}, guard)

    @property
    def key_trial(self) -> tuple[str, Mapping[str, str], Json]:
        hello = [{"role": "user", "content": [{"type": "input_text", "text": "Hi"}]}]
        return "/responses", {}, {"model": _SMALLEST, "max_output_tokens": 16, "input": hello}

    def launch(self, order: Order) -> Command:
        argv = [BINARY, "app-server", *(f"--config={setting}" for setting in _SETTINGS)]
        argv += [f"--config=web_search={'live' if self.web_search else 'disabled'}"]
        argv += [f"--disable={feature}" for feature in _FEATURES_OFF]
        thread = {"cwd": WORKSPACE, "model": order.model, "approvalPolicy": "never"}
        thread |= {"sandbox": "danger-full-access"}  # The container is the sandbox.
        greeting = _call("hello", "initialize", clientInfo={"name": "cardcrew", "version": "1"})
        if order.resume:
            greeting += _call(
                "resume", "thread/resume", threadId=order.resume, excludeTurns=True, **thread
            )
        else:
            greeting += _call("start", "thread/start", **thread)
        # A resumed thread keeps its developer instructions, but takes up changes to this file.
        files = {".codex/AGENTS.md": order.rules.encode()}
        return Command(argv, {"MODEL_KEY": provider.STAND_IN_KEY}, files, greeting)

    def encode(self, id: str, prompt: Prompt, progress: Progress) -> bytes:
        # Within one part, `$name` would load the branch's skill of that name, whatever is set.
        parts = re.split(r"(?<=\$)(?=[\w:-])", prompt.text)
        content: list[Json] = [{"type": "text", "text": part} for part in parts]
        for image in prompt.images:
            data = base64.b64encode(image.content).decode()
            content.append({"type": "image", "url": f"data:{image.media_type};base64,{data}"})
        schema = progress.result_model.model_json_schema()
        return _call(  # During a turn, this steers it.
            id,
            "turn/start",
            threadId=progress.conversation,
            clientUserMessageId=id,
            input=content,
            outputSchema=_strict(schema, schema.pop("$defs", {})),
        )

    def parse(self, line: bytes, progress: Progress, now: datetime) -> None:
        with provider.any_shape():
            match provider.event(line):
                case {"id": "start" | "resume", "result": {"thread": {"id": str(thread)}}}:
                    progress.conversation = provider.word(thread)
                case {"id": "resume", "error": _}:
                    progress.forget, progress.ending = True, Interrupted()
                case {"id": _, "error": {"message": str(said)}} if not progress.heard:
                    progress.ending = _failure({"message": provider.whole(said)}, progress, now)
                case {"method": str(method), "params": dict(params)}:
                    self._note(method, params, progress, now)
                case _:
                    pass

    def _note(self, method: str, params: Json, progress: Progress, now: datetime) -> None:
        if method.startswith("item/"):
            progress.stalled = None
        match method, params:
            case "item/started", {"item": {"type": "userMessage", "clientId": str(id)}}:
                progress.heard.add(id)
                progress.ending, progress.said = None, ""
            case "item/completed", {"item": {"type": "agentMessage", "text": str(text)}}:
                progress.said = provider.whole(text)
            # A resumed thread begins by repeating its last figures.
            case "thread/tokenUsage/updated", {"tokenUsage": usage} if progress.heard:
                last, cached = usage["last"], usage["last"]["cachedInputTokens"]
                call = provider.counted(last["inputTokens"] - cached, cached, last["outputTokens"])
                # The same total comes again after compacting, with a last call of nothing.
                progress.unbilled.setdefault(str(usage["total"]["totalTokens"]), call)
                progress.model_replied, progress.trouble = True, ""
            case "account/rateLimits/updated", {"rateLimits": dict(limits)}:
                progress.hold(self._limits(limits, now))
            case "error", {"willRetry": True, "error": dict(error)}:
                # It sits out any Retry-After, however long, and says nothing more.
                ending = _failure(provider.whole(error), progress, now)
                progress.stalled = ending if isinstance(ending, Limited) else None
            case "turn/completed", {"turn": {"status": "completed"}}:
                output = provider.whole(provider.event(progress.said.strip().encode()))
                progress.ending = provider.finished(output, progress, progress.said)
            case "turn/completed", {"turn": dict(turn)}:
                error = turn.get("error") or {"message": "The turn was interrupted."}
                progress.ending = _failure(provider.whole(error), progress, now)
            case _:
                pass

    def _limits(self, limits: Json, now: datetime) -> Iterator[Hold]:
        for name in ("primary", "secondary"):  # The second is the longer, and so has the last word.
            if (window := limits.get(name)) and window["resetsAt"]:
                until = provider.reset(window["resetsAt"], now)
                if window["usedPercent"] >= 100:
                    yield Hold(Reason.USAGE_LIMIT, now, until)
                elif window["usedPercent"] >= self.window_share * 100:
                    yield Hold(Reason.WINDOW_SHARE, now, until, name, f"{self.window_share:.0%}")


def _call(id: str, method: str, **params: Any) -> bytes:
    return json.dumps({"id": id, "method": method, "params": params}).encode() + b"\n"


def _kind(info: object) -> str | int:
    """A name, or the provider's status."""
    match list(info.values()) if isinstance(info, dict) else info:
        case str(name):
            return name
        case [{"httpStatusCode": int(status)}]:
            return status
        case [dict()]:
            return "unreachable"
        case _:
            return ""


def _failure(error: Json, progress: Progress, now: datetime) -> Ending:
    said = str(error["message"])[: provider.EVIDENCE_LIMIT]
    kind = _kind(error.get("codexErrorInfo"))
    if kind == "unreachable" or said.startswith("stream disconnected"):
        progress.trouble = said
        return Interrupted()  # The gateway was away.
    if kind == "usageLimitExceeded":
        if said.startswith("Quota exceeded"):
            return Limited(Hold(Reason.NO_CREDIT, now, detail=said))
        for hold in progress.holds.values():
            if hold.reason is Reason.USAGE_LIMIT:
                return Limited(hold)
    if reason := _PAUSES.get(kind):
        return Limited(Hold(reason, now, detail=said))
    progress.forget |= kind == "contextWindowExceeded"
    return Failed(Cause.ERROR, said)


def _strict(schema: Json, definitions: Json) -> Json:
    """OpenAI wants every property required, no others allowed, and nothing beside a reference."""
    named = definitions.get(schema.get("$ref", "").rpartition("/")[2], {})
    schema = {key: each for key, each in (named | schema).items() if key not in ("$ref", "default")}
    if properties := schema.get("properties"):
        schema["properties"] = {name: _strict(p, definitions) for name, p in properties.items()}
        schema |= {"required": list(properties), "additionalProperties": False}
    if "items" in schema:
        schema["items"] = _strict(schema["items"], definitions)
    if "anyOf" in schema:
        schema["anyOf"] = [_strict(each, definitions) for each in schema["anyOf"]]
    return schema


def _fetches(each: Json) -> bool:
    places = (each.get(key) for key in ("image_url", "audio_url", "file_url", "file_id"))
    elsewhere = any(place and not str(place).startswith("data:") for place in places)
    return elsewhere or each.get("type") == "item_reference"
