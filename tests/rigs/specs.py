"""Holds a stand-in's traffic to its service's OpenAPI description.

The descriptions are in the folder that CARDCREW_API_SPECS names. Without it nothing is checked.
Real traffic fails some of their schemas, so those are relaxed, and no stand-in is bent to fit.
"""

import json
import os
import re
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from jsonschema import Draft4Validator
from jsonschema.exceptions import best_match
from referencing import Registry
from referencing.jsonschema import DRAFT4

FOLDER = os.environ.get("CARDCREW_API_SPECS")
_SCALARS = {"integer": r"-?\d+", "boolean": "(?i)true|false"}


def document(name):
    return json.loads((Path(FOLDER) / name).read_text())


def schemas(node):
    """Every object in a description, for a `relax` to change."""
    if isinstance(node, dict):
        yield node
    for child in node.values() if isinstance(node, dict) else node:
        if isinstance(child, dict | list):
            yield from schemas(child)


def allow_extra_keys(description):
    for schema in schemas(description):
        if schema.get("additionalProperties") is False:
            del schema["additionalProperties"]


class Spec:
    """`relax(document)` mends what only this description has wrong. Make one for each module."""

    def __init__(self, name, prefix="", relax=None):
        self._name, self._prefix, self._relax = name, prefix, relax
        self._routes, self._passed = None, set()

    def covers(self, call):
        return bool(FOLDER and self._route(call))

    def faults(self, call, reply):
        """What is wrong with a `proxy.Call` and its (status, headers, content), as sentences."""
        if not FOLDER:
            return []
        seen = hash((call.method, call.target, call.body, reply[0], reply[2]))
        if seen in self._passed:
            return []
        route = self._route(call)
        faults = list(self._faults(call, reply, *route)) if route else ["no such operation"]
        if not faults:
            self._passed.add(seen)
        return [f"{call.method} {call.target}: {fault}" for fault in faults]

    def _route(self, call):
        if self._routes is None:
            self._load()
        for pattern, path, item in self._routes:
            if call.method.lower() in item and pattern.fullmatch(call.path):
                return path, item
        return None

    def _load(self):
        self._document = document(self._name)
        if self._relax:
            self._relax(self._document)
        self._registry = Registry().with_resource("spec", DRAFT4.create_resource(self._document))
        paths = sorted(self._document["paths"].items(), key=lambda each: each[0].count("{"))
        self._routes = [
            (re.compile(re.sub(r"\{.*?\}", "[^/]+", self._prefix + path)), path, item)
            for path, item in paths
        ]

    def _faults(self, call, reply, path, item):
        method, (status, _, content) = call.method.lower(), reply
        operation = item[method]
        declared = [*item.get("parameters", ()), *operation.get("parameters", ())]
        yield from _query_faults(call, {p["name"]: p for p in declared if p.get("in") == "query"})
        where = ["paths", path, method]
        if call.body[:1] in (b"{", b"["):
            yield from self._body_faults("request", [*where, "requestBody"], call.body)
        if str(status) in operation["responses"]:
            yield from self._body_faults("reply", [*where, "responses", str(status)], content)
        elif status < 400:  # Errors such as 429 are mostly undeclared.
            yield f"{status} is not a declared reply"

    def _body_faults(self, side, where, content):
        node = self._document
        for key in where:
            node = node.get(key, {})
        kind = next((kind for kind in node.get("content", ()) if "json" in kind), None)
        if not kind or "schema" not in node["content"][kind] or content[:1] not in (b"{", b"["):
            return
        keys = (key.replace("/", "~1") for key in [*where, "content", kind, "schema"])
        validator = Draft4Validator({"$ref": "spec#/" + "/".join(keys)}, registry=self._registry)
        body = json.loads(content, object_hook=_without_nulls)
        if error := best_match(validator.iter_errors(body)):
            yield f"{side} at {error.json_path}: {error.message[:300]}"


def _query_faults(call, declared):
    given = parse_qsl(urlsplit(call.target).query, keep_blank_values=True)
    for name, value in given:
        if name not in declared:
            yield f"no such parameter: {name}"
            continue
        schema = declared[name].get("schema", {})
        if not re.fullmatch(_SCALARS.get(schema.get("type"), "(?s).*"), value):
            yield f"{name} is no {schema['type']}: {value}"
        elif schema.get("type") == "string" and value not in schema.get("enum", [value]):
            yield f"{name} is not one of {schema['enum']}: {value}"
    for name in {name for name, each in declared.items() if each.get("required")} - {*dict(given)}:
        yield f"{name} is required"


def _without_nulls(node):
    """Real replies carry nulls where none are declared."""
    return {key: value for key, value in node.items() if value is not None}
