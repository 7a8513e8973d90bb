"""Remove each rule of the merge gate in turn, and see a test fail: `python -m tests.mutation`.

The rules are found in the syntax tree. Each is removed in a forked process, from the function in
memory, so no file changes. Property tests do not count: every rule needs an example of its own.
"""

import ast
import copy
import gc
import importlib
import inspect
import os
import resource
import sys
from collections import Counter, defaultdict
from dataclasses import dataclass
from types import CodeType, FunctionType

import pytest
from _pytest.runner import runtestprotocol

GATE = {
    "policies.gate": None,
    "policies.trust": None,
    "policies.landing.candidates": None,
    "policies.landing.admission": (
        *("candidates", "reasons", "admit", "_customary", "_blockers"),
        *("_is_urgent", "_may_fix_the_base", "_only_follows", "_passes"),
    ),
    "policies.landing.batches": ("outstanding", "_judge"),
    "policies.landing.moves": ("is_sound",),
    "policies.jobs.queue": ("may_land",),
    "policies.jobs.adoption": ("_approves",),
    "policies.review.adoption": ("is_overtaken",),
}
"""By module: the functions that hold rules, or None for all."""
TESTS = ("gate", "trust", "candidates", "admission", "adoption", "card", "landing")
CPU_SECONDS = 5
"""After that long, a mutant counts as caught in a loop."""


@dataclass
class Mutant:
    function: FunctionType
    code: CodeType
    description: str


def removals(node):
    """Each way of taking one rule out of this node: the rule, and what is left of the node."""
    match node:
        case ast.Yield() | ast.YieldFrom():
            yield node, ast.YieldFrom(ast.Tuple([], ast.Load()))
        case ast.BoolOp(_, values):
            for value, rest in _each_without(values):
                yield value, _but(node, values=rest) if rest[1:] else rest[0]
        case ast.If(test) | ast.IfExp(test):
            # The test still runs, since it may bind a name.
            yield test, _but(node, test=ast.BoolOp(ast.Or(), [test, ast.Constant(True)]))
            yield node, _but(node, test=ast.BoolOp(ast.And(), [test, ast.Constant(False)]))
        case ast.comprehension(ifs=filters):
            yield from ((each, _but(node, ifs=rest)) for each, rest in _each_without(filters))
        case ast.BinOp(left, ast.BitOr() | ast.Sub() as operator, right):
            yield right, left
            yield from [(left, right)] if isinstance(operator, ast.BitOr) else ()
        case ast.Set(items) | ast.Tuple([ast.Starred(), *_] as items) if items[1:]:
            yield from ((each, _but(node, elts=rest)) for each, rest in _each_without(items))
        case ast.Call(ast.Attribute(attr="but"), keywords=changes):
            yield from ((each, _but(node, keywords=rest)) for each, rest in _each_without(changes))


def mutants():
    for name, wanted in GATE.items():
        module = importlib.import_module(name)
        found = dict(_functions(module, ast.parse(inspect.getsource(module))))
        missing = set(wanted or ()) - {tree.name for tree in found.values()}
        assert not missing, f"{name} has no {missing}."
        for function, tree in found.items():
            if wanted is None or tree.name in wanted:
                yield from _mutants_of(function, tree)


def _functions(owner, tree):
    for node in tree.body:
        if isinstance(node, ast.ClassDef):
            yield from _functions(getattr(owner, node.name), node)
        elif isinstance(node, ast.FunctionDef):
            yield getattr(owner, node.name), node


def _mutants_of(function, tree):
    path = os.path.relpath(function.__code__.co_filename)
    for node in (each for statement in tree.body for each in ast.walk(statement)):
        for rule, rest in removals(node):
            changed = copy.deepcopy(tree, {id(node): rest})  # The memo puts `rest` in its place.
            module = compile(ast.fix_missing_locations(ast.Module([changed], [])), path, "exec")
            (code,) = (each for each in module.co_consts if isinstance(each, CodeType))
            text = ast.unparse(rule).partition("\n")[0]
            yield Mutant(function, code, f"{path}:{rule.lineno}: {text}")


def _each_without(items):
    return [(item, [other for other in items if other is not item]) for item in items]


def _but(node, **changes):
    return type(node)(**vars(node) | changes)


class Hunt:
    """A pytest plugin that collects once, and gives each mutant to the tests that call it."""

    survivors = None

    def pytest_runtestloop(self, session):
        if session.testsfailed:
            return None
        callers = _callers(session.items)
        everyone = list(mutants())
        gc.freeze()  # Or each child would copy all of the memory.
        self.survivors = [m for m in everyone if _survives(m, callers[m.function.__code__])]
        for mutant in self.survivors:
            print("No test misses", mutant.description)
        print(f"{len(everyone)} rules removed, {len(self.survivors)} unnoticed.")
        return True


def _callers(tests):
    """For each function's code, the tests that run it, those with the fewest calls first."""
    calls = {test: Counter() for test in tests}
    for test, counts in calls.items():
        sys.settrace(lambda frame, *_, counts=counts: counts.update([frame.f_code]))
        passed = _passes(test)
        sys.settrace(None)
        if not passed:
            pytest.exit(f"{test.nodeid} fails with every rule in place.")
    callers = defaultdict(list)
    for test in sorted(tests, key=lambda test: calls[test].total()):
        for code in calls[test]:
            callers[code].append(test)
    return callers


def _survives(mutant, tests):
    if child := os.fork():
        return os.waitpid(child, 0)[1] == 0
    try:
        resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
        mutant.function.__code__ = mutant.code
        os._exit(not all(map(_passes, tests)))
    finally:
        os._exit(2)


def _passes(test):
    return not any(report.failed for report in runtestprotocol(test, log=False))


if __name__ == "__main__":
    files = [f"tests/policies/test_{name}.py" for name in TESTS]
    options = ["-qqs", "--tb=no", "--noconftest", "-p", "no:cacheprovider", "-m", "not hypothesis"]
    pytest.main([*options, *files], plugins=[hunt := Hunt()])
    sys.exit(hunt.survivors != [])
