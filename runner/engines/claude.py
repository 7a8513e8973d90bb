"""Claude Code, driven through its stream-json interface."""

import base64
import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from containers.protocol import HOME
from containers.route import GATEWAY_URL, ModelRoute
from policies.holds import Hold, Reason
from policies.sessions import Cause, Ending, Failed, Interrupted, Limited
from policies.spending import Tokens
from runner.engines import provider
from runner.engines.protocol import Command, Order, Progress, Prompt
from runner.engines.provider import Guard, Json, Provider

BINARY = "/opt/cardcrew/claude"
_RULES = ".cardcrew/rules.md"
_SMALLEST = "claude-haiku-5-5"
_PAUSES = {
    "authentication_failed": Reason.BAD_KEY,
    "billing_error": Reason.NO_CREDIT,
    "rate_limit": Reason.THROTTLED,
    "server_error": Reason.MODEL_DOWN,
}


def find_binary() -> Path:
    fix = "Claude Code's binary is missing. Reinstall cardcrew on a glibc Linux."
    return provider.packaged("claude_agent_sdk", "_bundled/claude", fix)


@dataclass(frozen=True)
class Claude(Provider):
    subscription: bool = False

    name = "claude"
    transcript_paths = (".claude/projects",)
    version_command = (BINARY, "--version")
    shakes_hands = False

    @property
    def tools(self) -> Mapping[str, Path]:
        return {BINARY: self.binary}

    @property
    def model_route(self) -> ModelRoute:
        bearer = {"authorization": f"Bearer {self.key}"}
        guard = Guard(
            paths=("/v1/messages", "/v1/messages/count_tokens"),
            barred_keys=("mcp_servers", "container"),
            passes_tool=lambda kind: (
                kind == "custom" or (self.web_search and kind.startswith("web_search_"))
            ),
            fetches=_fetches,
        )
        credentials = bearer if self.subscription else {"x-api-key": self.key}
        return ModelRoute(self.upstream, credentials, guard)

    @property
    def key_trial(self) -> tuple[str, Mapping[str, str], Json]:
        headers = {"anthropic-version": "2023-06-01"}
        headers |= {"anthropic-beta": "oauth-2025-04-20"} if self.subscription else {}
        hello = [{"role": "user", "content": "Hi"}]
        return "/v1/messages", headers, {"model": _SMALLEST, "max_tokens": 1, "messages": hello}

    def launch(self, order: Order) -> Command:
        tools = "Bash,Read,Edit,Write" + (",WebSearch" if self.web_search else "")
        argv = [BINARY, "--print", "--verbose", "--replay-user-messages"]
        argv += ["--input-format=stream-json", "--output-format=stream-json"]
        argv += ["--permission-mode=bypassPermissions", f"--tools={tools}"]
        # A branch's own settings could run hooks and redirect the model's address.
        argv += ["--setting-sources=user", "--strict-mcp-config"]
        argv += [f"--append-system-prompt-file={HOME}/{_RULES}", "--system-prompt-snapshot=off"]
        argv += [f"--json-schema={json.dumps(order.result_model.model_json_schema())}"]
        argv += [f"--max-budget-usd={order.allowance_usd}", f"--model={order.model}"]
        argv += [f"--resume={order.resume}"] if order.resume else []
        # The stand-in must be of the real credential's kind, or the wrong headers are sent.
        stand_in = "CLAUDE_CODE_OAUTH_TOKEN" if self.subscription else "ANTHROPIC_API_KEY"
        env = {
            stand_in: provider.STAND_IN_KEY,
            "ANTHROPIC_BASE_URL": GATEWAY_URL,
            "CLAUDE_CODE_MAX_RETRIES": "4",  # About 8 s, which outlasts a restart of the worker.
            "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
            # Its advice on pull requests is wrong here, and comes with a slow `git status`.
            "CLAUDE_CODE_DISABLE_GIT_INSTRUCTIONS": "1",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
        }
        return Command(argv, env, {_RULES: order.rules.encode()})

    def encode(self, id: str, prompt: Prompt, progress: Progress) -> bytes:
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
        with provider.any_shape():
            match provider.event(line):
                case {"type": "system", "subtype": "init", "session_id": str(conversation)}:
                    progress.conversation = provider.word(conversation)
                case {"type": "user", "isReplay": True, "uuid": str(id)}:
                    progress.heard.add(id)
                    progress.ending = None  # A message during the last answer starts a new turn.
                case {"type": "assistant", "error": str(trouble)}:
                    progress.trouble = trouble
                case {"type": "assistant", "message": dict(message)}:
                    progress.model_replied, progress.trouble = True, ""
                    progress.unbilled[str(message["id"])] = _tokens(message["usage"])
                case {"type": "rate_limit_event", "rate_limit_info": dict(info)}:
                    progress.hold(self._limits(info, now))
                case {"type": "result"} as result:
                    progress.ending = _ending(provider.whole(result), progress, now)
                    _bill(result["model_usage_since_last_result"].values(), progress)
                case _:
                    pass

    def _limits(self, info: Json, now: datetime) -> Iterator[Hold]:
        if info.get("status") == "rejected" and "resetsAt" in info:
            yield Hold(Reason.USAGE_LIMIT, now, provider.reset(info["resetsAt"], now))
        for name, window in info.get("unifiedWindows", {}).items():
            if window.get("utilization", 0) >= self.window_share and "resetsAt" in window:
                until, share = provider.reset(window["resetsAt"], now), f"{self.window_share:.0%}"
                yield Hold(Reason.WINDOW_SHARE, now, until, provider.word(name), share)


def _tokens(usage: Json) -> Tokens:
    fresh = usage["input_tokens"] + (usage.get("cache_creation_input_tokens") or 0)
    cached = usage.get("cache_read_input_tokens") or 0
    return provider.counted(fresh, cached, usage["output_tokens"])


def _bill(models: Iterable[Json], progress: Progress) -> None:
    """A turn's own figures take the place of the estimate."""
    for each in models:
        fresh = each["inputTokens"] + each["cacheCreationInputTokens"]
        progress.billed += provider.counted(
            fresh, each["cacheReadInputTokens"], each["outputTokens"]
        )
        progress.billed_usd += min(max(0, each["costUSD"]), 1e6)
        progress.unbilled.clear()


def _ending(result: Json, progress: Progress, now: datetime) -> Ending:
    said = str(result.get("result") or "\n".join(map(str, result.get("errors") or ())))
    said = said[: provider.EVIDENCE_LIMIT]
    if result.get("startup_failure_reason") == "resume_target_not_found":
        progress.forget = True
        return Interrupted()
    if result.get("terminal_reason") == "prompt_too_long":
        progress.forget = True
    elif result.get("subtype") == "error_max_budget_usd":
        return Failed(Cause.COST_CAP)
    elif result.get("terminal_reason") == "api_error":  # These come with the subtype "success".
        if result.get("api_error") == "usage_limit_reached":
            limits = (h for h in progress.holds.values() if h.reason is Reason.USAGE_LIMIT)
            return Limited(next(limits, Hold(Reason.THROTTLED, now, detail=said)))
        if result.get("api_error_status") is None and progress.trouble == "server_error":
            return Interrupted()  # The gateway was away.
        if result.get("api_error_status") == 400 and "API usage limits" in said:
            return Limited(Hold(Reason.NO_CREDIT, now, detail=said))  # The account's own cap.
        if reason := _PAUSES.get(progress.trouble):
            return Limited(Hold(reason, now, detail=said))
    if result.get("is_error"):
        return Failed(Cause.ERROR, said)
    return provider.finished(result.get("structured_output"), progress, said)


def _fetches(each: Json) -> bool:
    source = each.get("source")
    return isinstance(source, dict) and source.get("type") in ("url", "file")
