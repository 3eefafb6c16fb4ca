"""Telling whether a script entered its tests, where its text does not show that it must.

A script may check something else in their place, as an analysis does. So it is at fault only if it does neither.
"""

import ast
import contextlib
import os
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from assay import BrokenTest, TestCase
from assay.formats.canary.constants import RUNTIME
from assay.formats.canary.running.vacuous import Definition, as_main, is_helper, is_test, parse_quietly

_WATCHER = os.path.join(RUNTIME, "entry_watch")
_EXITS = ("exit", "quit", "sys.exit", "os._exit", "SystemExit")
_SKIP_CODES = (63, 80)
_NAME_OF_A_CHECK = re.compile(r"(?i)assert|check|compar|diff|verif|validat")
_NEVER_LEAVES = re.compile(r"print|sys\.path\.\w+|(\w+\.)*directives\.\w+")
# In a file with an analysis or with stages, some cases may rightly have nothing to check.
_HAS_PARTS = re.compile(
    r"(?m)^\s*#\s*VVT\s*:.*\b(analyze|staged)\b|\.(analyze|aggregate|generate_composite_base_case)\("
)


class Gate(NamedTuple):
    """Where a script may turn away from its tests, and the functions and lines that show it checked something."""

    line: int
    functions: list[str]
    lines: list[int]


@contextlib.contextmanager
def requiring_a_test(case: TestCase, source: bytes | str, skip_code: int) -> Iterator[None]:
    """Around the script's run. Raises BrokenTest if it exits with 0, and has passed its tests by."""
    gate = find_gate(source)
    if gate is None:
        yield
        return
    mark = os.path.join(case.workspace.scratch(), "checked nothing")
    lines = " ".join(map(str, gate.lines))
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
        remedy = f"have it call a test, or exit with {skip_code} to be skipped"
        raise BrokenTest(message, case.spec.path, gate.line, help=remedy)


@lru_cache(maxsize=16)
def find_gate(source: bytes | str) -> Gate | None:
    """None if the script has no tests, or if nothing stands in their way."""
    if _HAS_PARTS.search(os.fsdecode(source)):
        return None
    try:
        return _Script(parse_quietly(source)).gate()
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


class _Script:
    def __init__(self, tree: ast.Module) -> None:
        self._top_level = list(as_main(tree.body))
        self._definitions = {one.name: one for one in self._top_level if isinstance(one, Definition)}
        tests = {name for name, one in self._definitions.items() if is_test(one)}
        # Beside other tests, `main` is only a way to them.
        self._tests = tests - {"main"} or tests
        self._leads = set(self._tests)
        """The tests, and the functions that lead to them."""
        while found := {name for name, one in self._definitions.items() if self._leads_on(one)} - self._leads:
            self._leads |= found

    def gate(self) -> Gate | None:
        has_a_sure_test = not all(is_helper(self._definitions[name]) for name in self._tests)
        if not (has_a_sure_test or any(map(self._leads_on, _running(self._top_level)))):
            return None
        obstacle = self._obstacle_in(self._top_level, frozenset())
        if obstacle is None:
            return None
        bodies = [self._top_level, *(self._definitions[name].body for name in self._leads - self._tests)]
        on_the_way = [statement for body in bodies for statement in _running(body)]
        lines = {check.lineno for statement in on_the_way for check in self._checks_in(statement)}
        return Gate(obstacle.lineno, sorted(self._checking_functions(on_the_way)), sorted(lines))

    def _leads_on(self, code: ast.AST) -> bool:
        """Whether it names a test, a function that leads to one, or unittest's runner."""
        for node in ast.walk(code):
            match node:
                case ast.Name(name) if name in self._leads:
                    return True
                case ast.Attribute(ast.Name("unittest"), "main"):
                    return True
        return False

    def _obstacle_in(self, body: list[ast.stmt], entered: frozenset[str]) -> ast.stmt | None:
        """The first statement that may keep the code from a test. None if it goes straight to one."""
        for statement in _running(body):
            if not self._leads_on(statement):
                if _may_leave(statement):
                    return statement
                continue
            function = self._definitions.get(_function_called_by(statement))
            if not isinstance(function, ast.FunctionDef) or function.name in entered:
                return statement
            if function.name in self._tests:
                return None
            return self._obstacle_in(function.body, entered | {function.name})
        return body[-1]

    def _checking_functions(self, on_the_way: Iterable[ast.stmt]) -> Iterator[str]:
        """The tests, whatever else may fail the script, and what a branch runs in the tests' place."""
        in_branches = {name for statement in on_the_way for name in _names_in_branches(statement)}
        for name, definition in self._definitions.items():
            if isinstance(definition, ast.ClassDef):
                methods = (one for one in definition.body if isinstance(one, Definition))
                yield from (method.name for method in methods if is_test(method) or any(_assertions(method)))
                continue
            may_check = name in in_branches or any(_assertions(definition))
            if name in self._tests or (may_check and name not in self._leads):
                yield name

    def _checks_in(self, statement: ast.stmt) -> Iterator[ast.expr]:
        """A bare assertion on the way to the tests is a precondition. One in a branch may stand in for them."""
        for check in _assertions(statement):
            if check is getattr(statement, "test", None):
                continue
            if not (isinstance(check, ast.Call) and ast.unparse(check.func) in self._definitions):
                yield check


def _running(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    return (statement for statement in body if not isinstance(statement, Definition))


def _function_called_by(statement: ast.stmt) -> str:
    """`test` for `test()`, `status = test()`, `sys.exit(test())` and the like. Otherwise it is empty."""
    match statement:
        case ast.Expr(value) | ast.Return(value) | ast.Raise(value) | ast.Assign(_, value):
            if isinstance(value, ast.Call) and value.args and ast.unparse(value.func) in _EXITS:
                value = value.args[0]
            return ast.unparse(value.func) if isinstance(value, ast.Call) else ""
    return ""


def _may_leave(statement: ast.stmt) -> bool:
    """Any function that is called for its effect may exit, as `require_gpu()` would."""
    for node in ast.walk(statement):
        if isinstance(node, ast.Return | ast.Raise):
            return True
        match node:
            case ast.Expr(ast.Call(function)) if not _NEVER_LEAVES.fullmatch(ast.unparse(function)):
                return True
    return False


def _names_in_branches(statement: ast.stmt) -> Iterator[str]:
    """Without those that only decide between the branches."""
    choices = [node for node in ast.walk(statement) if isinstance(node, ast.If | ast.IfExp | ast.Match)]
    deciding = {node for choice in choices for node in ast.walk(getattr(choice, "test", ast.Pass()))}
    for choice in choices:
        yield from (node.id for node in ast.walk(choice) if isinstance(node, ast.Name) and node not in deciding)


def _assertions(code: ast.AST) -> Iterator[ast.expr]:
    """The conditions in it that may fail the script, and its calls of what is named like a check."""
    for node in ast.walk(code):
        match node:
            case ast.Assert(condition):
                yield condition
            case ast.If(condition, body, otherwise) if any(map(_fails, (body[-1], *otherwise[-1:]))):
                yield condition
            case ast.Expr(ast.Call(function) as call) if _NAME_OF_A_CHECK.search(ast.unparse(function)):
                yield call


def _fails(statement: ast.stmt) -> bool:
    match statement:
        case ast.Return(ast.Constant(status)):
            return type(status) is int and status not in (0, *_SKIP_CODES)
        case ast.Expr(ast.Call(function, arguments)) | ast.Raise(ast.Call(function, arguments)) if (
            ast.unparse(function) in _EXITS
        ):
            return any(getattr(status, "value", status) not in (None, 0, *_SKIP_CODES) for status in arguments)
    return isinstance(statement, ast.Raise) and not re.search("Skip|SystemExit", ast.unparse(statement))
