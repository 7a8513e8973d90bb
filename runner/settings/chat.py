"""Telegram and Slack."""

import re
from fnmatch import fnmatchcase
from typing import Annotated
from urllib.parse import quote

from pydantic import AfterValidator, Field

from policies.pulls import PullFacts
from runner.settings.section import Login, Name, Section, web_address


def _preview_template(text: str) -> str:
    filled = re.sub(r"\{(pull|branch|commit)\}", "1", text)
    if re.search(r"[{}]", filled):
        raise ValueError("can hold only {pull}, {branch} and {commit}")
    web_address(filled)
    return text


def _like(pattern: str, complaint: str) -> AfterValidator:
    def checked(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(complaint)
        return text

    return AfterValidator(checked)


TelegramUser = Annotated[str, _like(r"[1-9][0-9]*", "must be a user's number, not a name")]
SlackUser = Annotated[str, _like(r"[UW][A-Z0-9]+", "must be a member id, such as U0123ABCD")]
SlackChannel = Annotated[str, _like(r"[CGD][A-Z0-9]+", "must be an id, such as C0123ABCD")]


class Telegram(Section):
    chat_id: int = Field(description="The group or private chat.")
    approvers: dict[TelegramUser, Login] = Field(
        default={}, description="Each user id, with its forge login. These become maintainers."
    )


class Slack(Section):
    channel: SlackChannel = Field(description="The channel's id.")
    approvers: dict[SlackUser, Login] = Field(
        default={}, description="Each member id, with its forge login. These become maintainers."
    )


class Chats(Section):
    telegram: Telegram | None = Field(default=None, description="See [chat](chat.md).")
    slack: Slack | None = Field(default=None, description="See [chat](chat.md).")
    preview_check: Name | None = Field(
        default=None, description="The check whose link is the preview: a name or a glob."
    )
    preview_url: Annotated[str, AfterValidator(_preview_template)] | None = Field(
        default=None, description="Else the preview's address, with {pull}, {branch} or {commit}."
    )
    daily_hour: int = Field(
        default=8, ge=0, le=23, description="When the list of what needs you is sent, in UTC."
    )

    @property
    def approvers(self) -> dict[str, dict[str, str]]:
        """By the name of each chat that is set up."""
        sections = {"Telegram": self.telegram, "Slack": self.slack}
        return {name: section.approvers for name, section in sections.items() if section}

    @property
    def logins(self) -> frozenset[str]:
        return frozenset(login for each in self.approvers.values() for login in each.values())

    def preview(self, facts: PullFacts) -> str:
        pull, pattern = facts.pull, self.preview_check or ""
        for check in facts.checks:
            if check.url and (check.name == pattern or fnmatchcase(check.name, pattern)):
                return check.url
        branch = re.sub(r"[^a-z0-9]+", "-", pull.branch.lower()).strip("-")
        return (self.preview_url or "").format(pull=quote(pull.id), branch=branch, commit=pull.head)
