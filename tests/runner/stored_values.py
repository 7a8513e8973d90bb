"""What a state file may hold. Run as a module, it records what is new."""

import re
import sys
from itertools import groupby
from pathlib import Path

from pydantic import TypeAdapter
from sqlmodel import SQLModel

from policies.health.disk import DiskSample
from policies.health.findings import Checkup
from policies.history import Happening
from policies.overview import Survey
from runner.store.reading import FORMATS
from runner.store.tables import Json

RECORD = Path(__file__).parent / "formats/values.txt"
IN_PLAIN_COLUMNS = {"seen.value": Survey | Checkup | DiskSample, "history.detail": Happening}


def present():
    """Pairs of a place and what it may hold, or of a class and a field that it needs."""
    columns = (column for table in SQLModel.metadata.tables.values() for column in table.columns)
    roots = {str(c): c.type.kind for c in columns if isinstance(c.type, Json)} | IN_PLAIN_COLUMNS
    schema = TypeAdapter(tuple[*roots.values()]).json_schema()
    places, needs = list(zip(roots, schema["prefixItems"], strict=True)), set()
    for reference, shape in schema["$defs"].items():
        name, fields = _class(reference), shape.get("properties", {})
        places += [(name, shape)] if "enum" in shape else []
        places += [(f"{name}.{field}", kind) for field, kind in fields.items() if field != "tag"]
        needs |= {(f"{name} needs", field) for field in shape.get("required", ())}
    return needs | {(place, str(kind)) for place, shape in places for kind in _kinds(shape)}


def _class(reference):
    """Without its module, which is not stored."""
    return re.split(r"/|__", reference)[-1]


def _kinds(shape):
    match shape:
        case {"$ref": name}:
            return [_class(name)]
        case {"enum": values}:
            return values
        case {"const": value}:
            return [value]
        case {"anyOf": shapes}:
            return [kind for each in shapes for kind in _kinds(each)]
        case {"prefixItems": shapes}:
            return [f"[{n}={kind}]" for n, each in enumerate(shapes) for kind in _kinds(each)]
        case {"items": each} | {"additionalProperties": dict(each)}:
            return [f"[{kind}]" for kind in _kinds(each)]
        case _:
            return [shape.get("format") or shape.get("type", "anything")]


def recorded():
    """Nothing, once there is a newer format: its migration answers for every change."""
    format, *lines = RECORD.read_text().splitlines()
    entries = (line.split(": ") for line in lines if format == FORMATS[-1])
    return {(place, kind) for place, kinds in entries for kind in kinds.split(" | ")}


def breaking(old, new):
    """What was renamed or removed, and what a stored class now needs and old rows lack."""
    needs = {f"{name} needs" for _, kind in old for name in re.findall(r"\w+", kind)}
    gone = {fact for fact in old - new if fact[0] not in needs}
    return sorted(gone | {fact for fact in new - old if fact[0] in needs})


if __name__ == "__main__":
    if changes := breaking(recorded(), present()):
        sys.exit(f"These need a migration: {changes}")
    grouped = groupby(sorted(present()), key=lambda fact: fact[0])
    lines = [f"{place}: {' | '.join(kind for _, kind in facts)}" for place, facts in grouped]
    RECORD.write_text("\n".join([FORMATS[-1], *lines, ""]))
