"""The base branch's skills. The rules list them, so that they work alike on every engine."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

import structlog

from runner.git.mirror import Mirror

log = structlog.get_logger()

FOLDERS = (".agents/skills", ".claude/skills", ".codex/skills")
COPY = ".cardcrew/base"
SIZE_LIMIT = 16 * 2**20
SKILLS = 100
SUMMARY_LIMIT = 1200


@dataclass(frozen=True)
class Skills:
    summaries: Mapping[str, str] = field(default_factory=dict)
    """The front matter of each SKILL.md, by its path below the agent's home."""
    files: Mapping[str, bytes] = field(default_factory=dict)


async def of(mirror: Mirror, base: str) -> Skills:
    listing = (await mirror.git("ls-tree", "-r", "-l", "-z", base, "--", *FOLDERS)).text
    sizes = {path: int(n) for n, path in re.findall(r"blob \w+ +(\d+)\t([^\0]+)", listing)}
    paths = [path for path in sizes if path.endswith("/SKILL.md")][:SKILLS]
    if not paths:
        return Skills()
    if sum(sizes.values()) > SIZE_LIMIT:
        log.warning("the skills are left out", reason=f"They pass {SIZE_LIMIT // 2**20} MiB.")
        return Skills()
    summaries = {}
    for path in paths:
        text = await mirror.read(base, path) or ""
        summaries[f"{COPY}/{path}"] = text.lstrip("-\r\n").partition("\n---")[0][:SUMMARY_LIMIT]
    present = [folder for folder in FOLDERS if any(path.startswith(folder) for path in paths)]
    # The mirror has no working tree, so no `export-ignore` applies.
    options = ("--worktree-attributes", f"--prefix={COPY}/")
    archive = await mirror.git("archive", *options, base, "--", *present)
    return Skills(summaries, {".cardcrew/skills.tar": archive.raw})
