"""Claude Code, driven through its stream-json interface."""

import base64
import importlib.util
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from containers.route import GATEWAY_FOLDER, SOCKET_NAME, ModelRoute
from policies.errors import Missing
from policies.holds import Hold, Reason
from policies.result import Result
from policies.sessions import Cause, Ending, Failed, Finished, Interrupted, Limited
from runner.engines.protocol import Command, Progress, Prompt

Json = dict[str, Any]

BINARY = "/opt/cardcrew/claude"
_MODEL_PATHS = ("/v1/messages", "/v1/messages/count_tokens")
_PAUSES = {
    "authentication_failed": Reason.BAD_KEY,
    "billing_error": Reason.NO_CREDIT,
    "rate_limit": Reason.THROTTLED,
    "server_error": Reason.MODEL_DOWN,
}


def find_binary() -> Path:
    """The SDK's package is only the source of a pinned binary, and is never imported."""
    package = importlib.util.find_spec("claude_agent_sdk")
    binary = Path(package.origin).parent / "_bundled/claude" if package and package.origin else None
    if binary is None or not binary.is_file():
        raise Missing("Claude Code's binary is missing. Reinstall cardcrew on a glibc Linux.")
    return binary


@dataclass(frozen=True)
class Claude:
    binary: Path
    upstream: str
    key: str = field(repr=False)
    subscription: bool = False
    model: str | None = None
    max_cost_usd: float = 25
    window_share: float = 0.8

    @property
    def account(self) -> str:
        return sha256(f"{self.upstream} {self.key}".encode()).hexdigest()[:16]

    @property
    def tools(self) -> Mapping[str, Path]:
        return {BINARY: self.binary}

    @property
    def model_route(self) -> ModelRoute:
        bearer = {"authorization": f"Bearer {self.key}"}
        credentials = bearer if self.subscription else {"x-api-key": self.key}
        return ModelRoute(self.upstream, credentials, _refusal)

    @property
    def transcript_paths(self) -> Sequence[str]:
        return (".claude/projects",)

    @property
    def version_command(self) -> Sequence[str]:
        return (BINARY, "--version")

    def launch(self, rules_file: str, resume: str | None) -> Command:
        argv = [BINARY, "--print", "--verbose", "--replay-user-messages"]
        argv += ["--input-format=stream-json", "--output-format=stream-json"]
        argv += ["--permission-mode=bypassPermissions", "--tools=Bash,Read,Edit,Write"]
        # A branch's own settings could run hooks and redirect the model's address.
        argv += ["--setting-sources=user", "--strict-mcp-config"]
        argv += [f"--append-system-prompt-file={rules_file}", "--system-prompt-snapshot=off"]
        argv += [f"--json-schema={json.dumps(Result.model_json_schema())}"]
        argv += [f"--max-budget-usd={self.max_cost_usd}"]
        argv += [f"--model={self.model}"] if self.model else []
        argv += [f"--resume={resume}"] if resume else []
        # The stand-in must be of the real credential's kind, or the wrong headers are sent.
        stand_in = "CLAUDE_CODE_OAUTH_TOKEN" if self.subscription else "ANTHROPIC_API_KEY"
        env = {
            stand_in: "added-by-the-gateway",
            "ANTHROPIC_BASE_URL": "http://localhost",
            "ANTHROPIC_UNIX_SOCKET": f"{GATEWAY_FOLDER}/{SOCKET_NAME}",
            "CLAUDE_CODE_MAX_RETRIES": "4",  # About 8 s, which outlasts a restart of the worker.
            "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
            "LANG": "C.UTF-8",
        }
        return Command(argv, env)

    def encode(self, id: str, prompt: Prompt) -> bytes:
        content: list[Json] = [{"type": "text", "text": prompt.text}]
        for image in prompt.images:
            data = base64.b64encode(image.content).decode()
            source = {"type": "base64", "media_type": image.media_type, "data": data}
            content.append({"type": "image", "source": source})
        # Without `client_composed`, a leading slash is a command and @/path inlines a file.
        message = {"role": "user", "content": content}
        line = {"type": "user", "uuid": id, "client_composed": True, "message": message}
        return json.dumps(line).encode() + b"\n"

    def parse(self, line: bytes, progress: Progress, now: datetime) -> None:
        # The agent can write to this stream too, so a line may have any shape.
        with suppress(
            ValueError, TypeError, AttributeError, OverflowError, OSError, RecursionError
        ):
            match json.loads(line):
                case {"type": "system", "subtype": "init", "session_id": str(conversation)}:
                    progress.conversation = conversation
                case {"type": "user", "isReplay": True, "uuid": str(id)}:
                    progress.heard.add(id)
                    progress.ending = None  # A message during the last answer starts a new turn.
                case {"type": "assistant", "error": str(trouble)}:
                    progress.trouble = trouble
                case {"type": "assistant"}:
                    progress.model_replied, progress.trouble = True, ""
                case {"type": "rate_limit_event", "rate_limit_info": dict(info)}:
                    progress.holds |= {hold.key: hold for hold in self._limits(info, now)}
                case {"type": "result"} as result:
                    # JSON can spell half a character, which no file or service would take.
                    whole = json.dumps(result, ensure_ascii=False).encode(errors="replace")
                    progress.ending = _ending(json.loads(whole), progress, now)
                    spent = (result.get("model_usage_since_last_result") or {}).values()
                    progress.cost_usd += sum(float(each.get("costUSD", 0)) for each in spent)
                case _:
                    pass

    def _limits(self, info: Json, now: datetime) -> Iterator[Hold]:
        if info.get("status") == "rejected" and "resetsAt" in info:
            yield Hold(Reason.USAGE_LIMIT, now, datetime.fromtimestamp(info["resetsAt"], UTC))
        for name, window in info.get("unifiedWindows", {}).items():
            if window.get("utilization", 0) >= self.window_share and "resetsAt" in window:
                until = datetime.fromtimestamp(window["resetsAt"], UTC)
                yield Hold(Reason.WINDOW_SHARE, now, until, name, f"{self.window_share:.0%}")


def _ending(result: Json, progress: Progress, now: datetime) -> Ending:
    said = str(result.get("result") or "\n".join(map(str, result.get("errors") or ())))
    said = said[:2000]
    if result.get("startup_failure_reason") == "resume_target_not_found":
        progress.forget = True
        return Interrupted()
    if result.get("terminal_reason") == "prompt_too_long":
        progress.forget = True
    elif result.get("subtype") == "error_max_budget_usd":
        return Failed(Cause.COST_CAP, said)
    elif result.get("terminal_reason") == "api_error":  # These come with the subtype "success".
        if result.get("api_error") == "usage_limit_reached":
            limits = (h for h in progress.holds.values() if h.reason is Reason.USAGE_LIMIT)
            return Limited(next(limits, Hold(Reason.THROTTLED, now, detail=said)))
        if result.get("api_error_status") is None and progress.trouble == "server_error":
            return Interrupted()  # The gateway was away.
        if reason := _PAUSES.get(progress.trouble):
            return Limited(Hold(reason, now, detail=said))
    if result.get("is_error"):
        return Failed(Cause.ERROR, said)
    try:
        return Finished(Result.model_validate(result.get("structured_output")))
    except ValidationError:
        return Failed(Cause.NO_RESULT, said)


def _refusal(method: str, path: str, body: bytes) -> str | None:
    """Only plain model calls pass. The provider could otherwise fetch any address for the agent."""
    if method != "POST" or path not in _MODEL_PATHS:
        return "The gateway passes only calls to the model."
    fetches = False

    def inspect(pairs: list[tuple[str, Any]]) -> Json:
        nonlocal fetches
        fetches |= len(dict(pairs)) < len(pairs)  # The provider might read the other duplicate.
        source = dict(pairs).get("source")
        fetches |= isinstance(source, dict) and source.get("type") in ("url", "file")
        return dict(pairs)

    try:
        request = json.loads(body, object_pairs_hook=inspect)
        fetches |= any(tool.get("type", "custom") != "custom" for tool in request.get("tools", ()))
        fetches |= bool(request.keys() & {"mcp_servers", "container"})
    except (ValueError, TypeError, AttributeError, RecursionError):
        return "The gateway cannot read this request."
    return "The gateway does not let the provider fetch or run anything." if fetches else None
