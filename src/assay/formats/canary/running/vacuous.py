"""Telling from a script's text that its exit status 0 would prove nothing.

Whatever might lead to a function counts as calling it, so that a real test is never refused.
"""

import ast
import re
import sys
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache

from assay import Problem
from assay.files.text import read_text

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef

_GUARD = 'if __name__ == "__main__":'
_TEST_NAME = re.compile(r"test($|[_A-Z0-9])")
# With one of these a script can reach a function without spelling its name.
_REFLECTION = {"globals", "locals", "vars", "eval", "exec", "modules", "__main__", "__import__", "import_module"}
_REFLECTION |= {"__subclasses__", "getmembers", "f_globals", "__globals__", "runpy"}
_RUNNER_NAME = re.compile(r"(?i)main|run|test|suite|exec|driver|harness")
# None of these looks for a script's functions, but for pytest and unittest, which are known by name.
_KNOWN_MODULES = {"canary", "canary_pyt", "vvtest_util", "script_util", "pytest", "mock", *sys.stdlib_module_names}
_UNITTEST_RUNNERS = {"main", "TestProgram", "TestLoader", "defaultTestLoader", "findTestCases"}


@lru_cache(maxsize=16)
def python_fault(source: bytes | str, path: str, *, may_be_blank: bool = False) -> Problem | None:
    """Why running the script proves nothing."""
    try:
        tree = parse_quietly(source)
        if all(map(_is_blank, tree.body)) and not may_be_blank:
            return blank_script(path)
        return _Script(tree, path).fault()
    except SyntaxError as error:
        return Problem(f"{type(error).__name__}: {error.msg}", path, error.lineno)
    except (ValueError, RecursionError, MemoryError):
        return None


def parse_quietly(source: bytes | str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(source)


def blank_script(path: str) -> Problem:
    return Problem("it holds no code and no directive, so it checks nothing", path, help="write its checks")


class _Script:
    """A Python script's top level, and which of its definitions that can lead to."""

    def __init__(self, tree: ast.Module, path: str) -> None:
        self._path = path
        self._imported = dict(_imports(tree))
        self._misspelt = [one for one in tree.body if isinstance(one, ast.If) and _is_misspelt_guard(one.test)]
        self._guarded = any(isinstance(one, ast.If) and _guard_word(one.test) == "__main__" for one in tree.body)
        self._tree = tree
        self._body = list(as_main(tree.body))
        self._definitions = [one for one in self._body if isinstance(one, Definition)]
        self._unreached: dict[str, list[Definition]] = {}
        for definition in self._definitions:
            self._unreached.setdefault(definition.name, []).append(definition)
        self._reached: list[ast.AST] = []
        self._follow(one for one in self._body if not isinstance(one, Definition))
        for definition in self._definitions:
            self._follow(self._run_when_defined(definition))
        self._follow_runners()

    def fault(self) -> Problem | None:
        if self._misspelt and not self._guarded:
            message = "this condition is never true, so what it guards is not run"
            return Problem(message, self._path, self._misspelt[0].lineno, help=f"write `{_GUARD}`")
        for node in self._reached:
            if not isinstance(node, ast.Expr):
                continue
            if runner := self._runner_that_returns(node.value):
                message = f"the result of {runner}() is dropped, so its failures would pass"
                return Problem(message, self._path, node.lineno, help="give sys.exit() a status that follows from it")
        idle = [one for one in self._definitions if one.name in self._unreached]
        if any(map(self._does_work, self._body)):
            idle = [one for one in idle if is_test(one)]
        if any(isinstance(node, ast.Assert | ast.Raise) for node in self._reached):
            idle = [one for one in idle if not is_helper(one)]
        if not idle:
            return None
        first = next(filter(is_test, idle), idle[0])
        if isinstance(first, ast.ClassDef):
            message = f"the class {first.name} is defined but never run, so it checks nothing"
            remedy = f"end the file with `{_GUARD} unittest.main()`, or remove the class"
        elif _is_generator(first):
            message = f"{first.name}() is a generator that nothing goes through, so it checks nothing"
            remedy = "remove its `yield`, or loop over it"
        else:
            message = f"{first.name}() is defined but never called, so it checks nothing"
            remedy = f"call it under `{_GUARD}`, or remove it"
        return Problem(message, self._path, first.lineno, help=remedy)

    def _follow(self, start: Iterable[ast.AST]) -> None:
        """Take this code as run, with every definition that it names."""
        pending = list(start)
        while pending:
            node = pending.pop()
            if isinstance(node, ast.Expr) and self._enters_nothing(node.value):
                continue
            self._reached.append(node)
            pending += ast.iter_child_nodes(node)
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
                pending += self._unreached.pop(node.id, ())

    def _enters_nothing(self, value: ast.expr) -> bool:
        """A name without parentheses, and a coroutine or a generator that is made and dropped."""
        match value:
            case ast.Name():
                return True
            case ast.Call(ast.Name(name)):
                called = [one for one in self._definitions if one.name == name and not one.decorator_list]
                return any(isinstance(one, ast.AsyncFunctionDef) or _is_generator(one) for one in called)
        return False

    def _run_when_defined(self, definition: Definition) -> Iterator[ast.AST]:
        # A decorator, a base class or a metaclass may call what it is given, unless it only marks it.
        given = list(definition.decorator_list)
        if isinstance(definition, ast.ClassDef):
            given += [*definition.bases, *(keyword.value for keyword in definition.keywords)]
        for expression in given:
            name = self._dotted(expression)
            if not (name.startswith(("pytest.", "unittest.", "mock.")) or self._is_plain_class(name)):
                yield ast.Name(definition.name, ast.Load())

    def _is_plain_class(self, name: str) -> bool:
        """Whether deriving from it runs no code."""
        is_ours = any(isinstance(one, ast.ClassDef) for one in self._unreached.get(name, ()))
        return name == "object" or (is_ours and not self._has_class_hooks)

    @cached_property
    def _has_class_hooks(self) -> bool:
        return any(getattr(node, "name", "") == "__init_subclass__" for node in ast.walk(self._tree))

    def _follow_runners(self) -> None:
        # The list grows as it is read.
        for node in self._reached:
            if not self._unreached:
                return
            if self._may_run_any_function(node):
                names = list(self._unreached)
            elif self._runs_unittest(node):
                names = [one.name for one in self._definitions if isinstance(one, ast.ClassDef) or not is_test(one)]
            else:
                continue
            self._follow(ast.Name(name, ast.Load()) for name in names if name in self._unreached)

    def _may_run_any_function(self, node: ast.AST) -> bool:
        match node:
            case ast.Name(word) | ast.Attribute(attr=word) | ast.alias(word) if word in _REFLECTION:
                return True
            case ast.Constant(str(text)):
                return bool(re.fullmatch(r"(\S+ +-m +|\S*/)?(py\.?test|unittest)( .*)?", text))
            case ast.Call(function):
                name = self._dotted(function)
                if name in ("pytest.main", "pytest.console_main") or name.startswith("doctest."):
                    return True
                return self._is_foreign(name) and bool(_RUNNER_NAME.search(name))
        return False

    def _is_foreign(self, name: str) -> bool:
        top = name.partition(".")[0]
        if top in _KNOWN_MODULES:
            return False
        modules = {origin.partition(".")[0] for origin in self._imported.values()} - _KNOWN_MODULES
        has_star = any(key.endswith("*") and self._imported[key].partition(".")[0] in modules for key in self._imported)
        return top in modules or (has_star and all(one.name != top for one in self._definitions))

    def _runs_unittest(self, node: ast.AST) -> bool:
        if not isinstance(node, ast.Name | ast.Attribute):
            return False
        parts = self._dotted(node).split(".")
        uses_unittest = parts[0] == "unittest" or "unittest.*" in self._imported
        return uses_unittest and parts[-1] in _UNITTEST_RUNNERS

    def _runner_that_returns(self, value: ast.expr) -> str | None:
        if not isinstance(value, ast.Call):
            return None
        name = self._dotted(value.func)
        keywords = {one.arg: ast.unparse(one.value) for one in value.keywords}
        if name == "pytest.main" or (name == "unittest.main" and keywords.get("exit") == "False"):
            return name
        if name == "unittest.TextTestRunner.run" or (name == "doctest.testmod" and "raise_on_error" not in keywords):
            return name
        return None

    def _does_work(self, statement: ast.stmt) -> bool:
        """Whether it may do more than import, define and declare."""
        match statement:
            case ast.Import() | ast.ImportFrom():
                return False
            case ast.Expr(ast.Call(function)):
                return "directives" not in self._dotted(function).split(".")
            case ast.Assign(value=value):
                return any(isinstance(node, ast.Call) for node in ast.walk(value))
            case ast.Expr(ast.Name()):
                return False
        if isinstance(statement, Definition):
            return statement.name not in self._unreached
        return not _is_filler(statement)

    def _dotted(self, node: ast.AST) -> str:
        """`pytest.main` for `main` after `from pytest import main`. Calls along the way are left out."""
        match node:
            case ast.Name(name):
                return self._imported.get(name, name)
            case ast.Attribute(value, attribute):
                return f"{self._dotted(value)}.{attribute}"
            case ast.Call(function):
                return self._dotted(function)
        return ""


def _outside_expressions(tree: ast.Module) -> list[ast.AST]:
    """As `ast.walk`, but it enters no expression, which can hold no statement."""
    nodes: list[ast.AST] = [tree]
    # The list grows as it is read.
    for node in nodes:
        nodes += [child for child in ast.iter_child_nodes(node) if not isinstance(child, ast.expr)]
    return nodes


def _imports(tree: ast.Module) -> Iterator[tuple[str, str]]:
    """Each name that an import binds, and what it stands for."""
    for node in _outside_expressions(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                if alias.asname:
                    yield alias.asname, alias.name
                else:
                    top = alias.name.partition(".")[0]
                    yield top, top
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                origin = f"{node.module}.{alias.name}"
                if alias.name == "*":
                    yield origin, origin
                else:
                    yield alias.asname or alias.name, origin


def as_main(statements: list[ast.stmt]) -> Iterator[ast.stmt]:
    """The top level, with each test of `__name__` decided as it is for a script."""
    for statement in statements:
        word = _guard_word(statement.test) if isinstance(statement, ast.If) else None
        if isinstance(statement, ast.If) and word is not None:
            # What runs at collection is run too.
            if word in ("__main__", "__load__"):
                yield from as_main(statement.body)
            yield from as_main(statement.orelse)
        else:
            yield statement


def _guard_word(test: ast.expr) -> str | None:
    match test:
        case ast.Compare(ast.Name("__name__"), [ast.Eq()], [ast.Constant(str(word))]):
            return word
        case ast.Compare(ast.Constant(str(word)), [ast.Eq()], [ast.Name("__name__")]):
            return word
        case ast.Compare(ast.Constant("__name__"), [ast.Eq()], [ast.Constant(str())]):
            return "__name__"
    return None


def _is_misspelt_guard(test: ast.expr) -> bool:
    return _guard_word(test) not in (None, "__main__", "__load__")


def is_test(definition: Definition) -> bool:
    if isinstance(definition, ast.ClassDef):
        is_test_class = "Test" in definition.name or any("Test" in ast.unparse(base) for base in definition.bases)
        methods = (one.name for one in definition.body if isinstance(one, ast.FunctionDef | ast.AsyncFunctionDef))
        return is_test_class and any(name.startswith("test") or name == "runTest" for name in methods)
    return definition.name == "main" or bool(_TEST_NAME.match(definition.name))


def is_helper(definition: Definition) -> bool:
    """Whether it only works out a value, as `test_data_path` might, whatever its name suggests."""
    if definition.name in ("test", "main") or any(isinstance(n, ast.Assert | ast.Raise) for n in ast.walk(definition)):
        return False
    last = definition.body[-1]
    return isinstance(last, ast.Return) and last.value is not None


def _is_generator(definition: Definition) -> bool:
    pending: list[ast.AST] = list(definition.body)
    for node in pending:
        if isinstance(node, ast.Yield | ast.YieldFrom):
            return True
        if not isinstance(node, Definition | ast.Lambda):
            pending += ast.iter_child_nodes(node)
    return False


def _is_blank(statement: ast.stmt) -> bool:
    """Importing any other module may be the test, or run it."""
    match statement:
        case ast.Import(aliases):
            return all(alias.name.partition(".")[0] in _KNOWN_MODULES for alias in aliases)
        case ast.ImportFrom(str(module)):
            return module.partition(".")[0] in _KNOWN_MODULES
    return _is_filler(statement)


def _is_filler(statement: ast.stmt) -> bool:
    match statement:
        case ast.Pass() | ast.Expr(ast.Constant()):
            return True
    return False


_SHELLS = ("sh", "bash", "dash", "ksh", "zsh")
_SHELL_TEST = re.compile(r"(?m)^[ \t]*(?:function[ \t]+(test_\w+)|(test_\w+)[ \t]*\(\))")
# With one of these a shell script can reach a function without spelling its name.
_SHELL_REFLECTION = re.compile(
    r"""(?mx) \b(?:compgen|declare|typeset|eval|functions)\b | \btest_?["']?\$
    | (?:^|[;&|({]|\b(?:then|do|else))[ \t]* (?: "?\$ | (?:source|\.)[ \t]+(?!\S*vvtest_util\.sh) )"""
)


def interpreter_of(script: str) -> tuple[str, ...]:
    """What the `#!` line names, split as the kernel would. Nothing for Python, since the runner's own is used."""
    first_line = script.partition("\n")[0]
    if not first_line.startswith("#!") or any(word.split("/")[-1].startswith("python") for word in first_line.split()):
        return ()
    return tuple(first_line[2:].strip().split(None, 1))


def says_pass(text: str) -> bool:
    """Whether the script has `pass` at its top level, which is how vvtest's users write a test that always passes."""
    return bool(re.search(r"(?m)^pass\b", text))


def vvt_fault(file: str, shown: str, *, as_vvtest: bool = False) -> Problem | None:
    """Why running a `.vvt` script proves nothing."""
    text = read_text(file, shown)
    has_directives = bool(re.search(r"(?m)^[^\S\n]*#\s*VVT\s*:", text))
    interpreter = interpreter_of(text)
    if not interpreter:
        may_be_blank = has_directives or (as_vvtest and says_pass(text))
        return python_fault(text, shown, may_be_blank=may_be_blank)
    code = re.sub(r"(?m)^[^\S\n]*#.*", "", text)
    if not (has_directives or code.strip()):
        return blank_script(shown)
    if any(word.rpartition("/")[2] in _SHELLS for word in interpreter):
        return _uncalled_shell_test(code, shown)
    return None


def _uncalled_shell_test(code: str, shown: str) -> Problem | None:
    # A here-document may hold another script, whose functions are not this one's to call.
    if "<<" in code or _SHELL_REFLECTION.search(code):
        return None
    mentions = Counter(re.findall(r"\w+", code))
    for definition in _SHELL_TEST.finditer(code):
        name = definition[1] or definition[2]
        if mentions[name] == 1:
            line = code.count("\n", 0, definition.start()) + 1
            message = f"{name}() is defined but never called, so it checks nothing"
            return Problem(message, shown, line, help="call it, or remove it")
    return None
