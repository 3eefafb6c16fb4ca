"""Telling whether a script entered its tests, where its text shows that a condition decides.

A script may do other work in their place, as an analysis does. So it is at fault only if it does neither.
"""

import ast
import contextlib
import os
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from assay import BrokenTest, TestCase
from assay.formats.canary.constants import RUNTIME
from assay.formats.canary.running.vacuous import Definition, as_main, is_test, parse_quietly

_WATCHER = os.path.join(RUNTIME, "entry_watch")
_EXITS = ("exit", "quit", "sys.exit", "os._exit", "SystemExit")
_SKIP_CODES = (63, 80)
_ONLY_SPEAKS = re.compile(r"print\w*|sys\.std(out|err)\.\w+|(\w+\.)*(debug|info|warn|warning)")
# Of a file's cases, some are its analysis or one of its stages. The others may rightly have nothing to do.
_OF_A_PART = re.compile(r"(?i)analy[sz]|stage")
_CHOICES = (ast.BoolOp, ast.IfExp, ast.comprehension)


class Gate(NamedTuple):
    """Where a script may turn away from its tests, and what shows that it did not."""

    line: int
    functions: list[str]
    work_lines: list[int]


@contextlib.contextmanager
def requiring_a_test(case: TestCase, source: bytes | str, skip_code: int) -> Iterator[None]:
    """Around the script's run. Raises BrokenTest if it exits with 0, and has passed its tests by."""
    gate = find_gate(source)
    if gate is None:
        yield
        return
    mark = os.path.join(case.workspace.scratch(), "checked nothing")
    lines = " ".join(map(str, gate.work_lines))
    search_path = case.env["PYTHONPATH"]
    case.env["ASSAY_ENTRY_WATCH"] = "\n".join([mark, " ".join(gate.functions), lines, os.path.basename(case.spec.path)])
    case.env["PYTHONPATH"] = _WATCHER + os.pathsep + search_path
    try:
        yield
    finally:
        del case.env["ASSAY_ENTRY_WATCH"]
        case.env["PYTHONPATH"] = search_path
    if case.exit_code == 0 and os.path.exists(mark):
        message = "it exited with 0 but entered none of its tests, so it checks nothing"
        remedy = f"meet the condition here, or have the script exit with {skip_code} to be skipped"
        raise BrokenTest(message, case.spec.path, gate.line, help=remedy)


@lru_cache(maxsize=16)
def find_gate(source: bytes | str) -> Gate | None:
    """None if the script has no tests, or if nothing stands in their way."""
    try:
        return _Script(parse_quietly(source)).gate()
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


class _Script:
    def __init__(self, tree: ast.Module) -> None:
        top_level = list(as_main(tree.body))
        definitions = [one for one in top_level if isinstance(one, Definition)]
        tests = [one for one in definitions if is_test(one)]
        # Beside other tests, `main` is only a way to them.
        tests = [one for one in tests if one.name != "main"] or tests
        self._leads = {one.name for one in tests}
        """The names of the tests, and of the functions that lead to them."""
        self._bodies = [top_level]
        """The code that leads to the tests."""
        while found := [one for one in definitions if one.name not in self._leads and self._leads_on(one)]:
            self._leads.update(one.name for one in found)
            self._bodies += [one.body for one in found]
        # A decorator or a class may run its test in another process, where that cannot be seen.
        plain = {one.name for one in definitions if isinstance(one, ast.FunctionDef) and not one.decorator_list}
        self._followed = self._leads & plain
        self._functions = sorted(one.name for one in tests if not isinstance(one, ast.ClassDef))
        self._has_tests = bool(tests)

    def gate(self) -> Gate | None:
        gates = [gate for body in self._bodies if (gate := self._gate_in(body))]
        if not (self._has_tests and gates) or any(map(_is_of_a_part, gates)):
            return None
        work = [statement for body in self._bodies for statement in self._other_work(body)]
        lines = {line for one in work for line in range(one.lineno, (one.end_lineno or one.lineno) + 1)}
        return Gate(gates[0].lineno, self._functions, sorted(lines))

    def _leads_on(self, code: ast.AST) -> bool:
        """Whether it names a test, a function that leads to one, or a runner that finds them."""
        for node in ast.walk(code):
            match node:
                case ast.Name(name) if name in self._leads:
                    return True
                case ast.Attribute(ast.Name("unittest" | "pytest"), "main"):
                    return True
        return False

    def _gate_in(self, body: list[ast.stmt]) -> ast.stmt | None:
        """The first statement that may leave before the tests, or that leads to them only perhaps."""
        exits: list[ast.stmt] = []
        for statement in _running(body):
            if self._leads_on(statement):
                if exits:
                    return exits[0]
                is_a_choice = _blocks(statement) or any(isinstance(node, _CHOICES) for node in ast.walk(statement))
                return statement if is_a_choice else None
            if any(map(_is_exit, _simple_statements([statement]))):
                exits.append(statement)
        return None

    def _other_work(self, body: list[ast.stmt]) -> Iterator[ast.stmt | ast.expr]:
        """What may check something in the tests' place. What only prepares for them does not."""
        is_preparing = True
        for statement in _running(body):
            is_preparing = is_preparing and not self._leads_on(statement)
            yield from _assertions(statement)
            if is_preparing:
                candidates = _simple_statements(_before_exits(statement))
            else:
                candidates = _simple_statements([statement])
            yield from filter(self._does_work, candidates)

    def _does_work(self, statement: ast.stmt) -> bool:
        match statement:
            case ast.Pass() | ast.Break() | ast.Continue() | ast.Import() | ast.ImportFrom():
                return False
            case ast.Expr(value) | ast.Return(value) | ast.Raise(value) | ast.Assign(_, value):
                return self._may_check(value, is_kept=isinstance(statement, ast.Assign))
            case ast.AugAssign(value=value):
                return self._may_check(value, is_kept=True)
        return True

    def _may_check(self, value: ast.expr | None, *, is_kept: bool = False) -> bool:
        """A name that is kept may be that of a function, which is chosen here and called later."""
        match value:
            case None | ast.Constant():
                return False
            case ast.Name():
                return is_kept
            case ast.Call(function, arguments) if ast.unparse(function) in _EXITS:
                return any(map(self._may_check, arguments))
            case ast.Call(function):
                name = ast.unparse(function)
                return not (name in self._followed or _ONLY_SPEAKS.fullmatch(name))
            case ast.BoolOp(values=[_, *branches]):
                return any(map(self._may_check, branches))
            case ast.IfExp(_, chosen, other):
                return self._may_check(chosen) or self._may_check(other)
        return True


def _running(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    return (statement for statement in body if not isinstance(statement, Definition))


def _blocks(statement: ast.stmt) -> list[list[ast.stmt]]:
    """The branches of an `if`, a loop, a `try`, a `with` or a `match`."""
    clauses = [statement, *getattr(statement, "handlers", ()), *getattr(statement, "cases", ())]
    blocks = [getattr(clause, part, []) for clause in clauses for part in ("body", "orelse", "finalbody")]
    return list(filter(None, blocks))


def _simple_statements(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    for statement in _running(body):
        if blocks := _blocks(statement):
            for block in blocks:
                yield from _simple_statements(block)
        else:
            yield statement


def _before_exits(statement: ast.stmt) -> list[ast.stmt]:
    """The statements of those branches that end by leaving."""
    found = []
    for block in _blocks(statement):
        if _is_exit(block[-1]):
            found += block
        else:
            found += [one for inner in _running(block) for one in _before_exits(inner)]
    return found


def _assertions(statement: ast.stmt) -> Iterator[ast.expr]:
    """The conditions in it that may fail the script."""
    for node in ast.walk(statement):
        if isinstance(node, ast.Assert) or (isinstance(node, ast.If) and _fails(node.body[-1])):
            yield node.test


def _fails(statement: ast.stmt) -> bool:
    match statement:
        case ast.Return(ast.Constant(status)) | ast.Expr(ast.Call(_, [ast.Constant(status)])) if _is_exit(statement):
            return status not in (None, 0, *_SKIP_CODES)
    return isinstance(statement, ast.Raise) and not _is_exit(statement) and "Skip" not in ast.unparse(statement)


def _is_exit(statement: ast.stmt) -> bool:
    match statement:
        case ast.Return():
            return True
        case ast.Expr(ast.Call(function)) | ast.Raise(ast.Call(function)) | ast.Raise(ast.Name() as function):
            return ast.unparse(function) in _EXITS
    return False


def _is_of_a_part(gate: ast.stmt) -> bool:
    conditions = [node.test for node in ast.walk(gate) if isinstance(node, ast.If | ast.IfExp)]
    return any(_OF_A_PART.search(ast.unparse(condition)) for condition in conditions)
