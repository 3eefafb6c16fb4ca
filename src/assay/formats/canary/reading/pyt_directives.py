"""The directives of a `.pyt` file: each one's signature, and what a call of it declares."""

import ast
import inspect
import math
import os
import random
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from assay import Artifact, AssayError
from assay.files.durations import parse_duration
from assay.formats.canary.declarations import (
    Asset,
    Baseline,
    Composite,
    DependencyPattern,
    Directive,
    DirectivePlace,
    ParameterTable,
    accepted_statuses,
    parse_when,
)
from assay.formats.canary.expanding.parameters import MAX_VARIANTS

# Kinds and values, as `Directive` lists them.
_Declared = Iterator[tuple[str, Any]]

_UNCONDITIONAL = ("testname", "name", "owners", "owner", "skipif", "setup", "teardown", "description")


def record(
    name: str, arguments: Sequence[Any], named: Mapping[str, Any], place: DirectivePlace, so_far: Sequence[Directive]
) -> list[Directive]:
    """What one call declares. Raises AssayError without a place."""
    named = dict(named)
    when = () if name in _UNCONDITIONAL else parse_when(named.pop("when", None))
    if name in ("setup", "teardown") and any(one.kind == name for one in so_far):
        raise AssayError(f"a file may have only one @{name} function")
    try:
        declared = _READERS[name](*arguments, **named)
    except TypeError as error:
        signature = inspect.signature(_READERS[name])
        bare = [one.replace(annotation=one.empty) for one in signature.parameters.values()]
        raise AssayError(str(error).partition("() ")[2], help=f"call it as {name}{inspect.Signature(bare)}") from None
    try:
        return [Directive(kind, value, when, place) for kind, value in declared]
    except (TypeError, ValueError) as error:
        raise AssayError(str(error)) from None


def _text(value: Any) -> str:
    if not isinstance(value, str | os.PathLike):
        raise AssayError(f"expected text, not {value!r}")
    return str(os.fspath(value))


def _listed(value: Any) -> Sequence[Any]:
    return value if isinstance(value, list | tuple) else [value]


def _each(kind: str, convert: Callable[[Any], Any] = _text) -> Callable[..., _Declared]:
    def read(*args: Any) -> _Declared:
        for given in args:
            for one in _listed(given):
                yield kind, convert(one)

    return read


def _one(kind: str, convert: Callable[[Any], Any] = _text) -> Callable[..., _Declared]:
    def read(arg: Any) -> _Declared:
        yield kind, convert(arg)

    return read


def _count(least: int) -> Callable[[Any], int]:
    def convert(value: Any) -> int:
        number = plain(value)
        if type(number) is not int or number < least:
            raise AssayError(f"expected a whole number of at least {least}, not {value!r}")
        return number

    return convert


def _seconds(value: Any) -> float:
    seconds = parse_duration(value) if isinstance(value, str) else float(value)
    if not 0 <= seconds < math.inf:
        raise AssayError(f"{value!r} is not a time limit")
    return seconds


def _parameterize(
    names: Any, values: Any, *, type: Any = "list", samples: int = 10, random_seed: float = 1234.0
) -> _Declared:
    yield "parameterize", _table(names, values, type, samples, random_seed)


def _assets(kind: str) -> Callable[..., _Declared]:
    def read(*files: Any, src: Any = None, dst: Any = None) -> _Declared:
        if bool(files) == (src is not None) or (files and dst is not None):
            raise AssayError("give either files, or src and perhaps dst")
        name = None if dst is None else _text(dst)
        for given in files or [src]:
            for path in _listed(given):
                yield kind, Asset(_text(path), name)

    return read


def _depends_on(arg: Any, expect: Any = None, result: Any = None) -> _Declared:
    if not isinstance(arg, str) and (expect is not None or result is not None):
        raise AssayError("expect= and result= go only with a single pattern", help="give each pattern as a dict")
    for given in _listed(arg):
        fields = given if isinstance(given, Mapping) else {"job": given, "when": result, "expects": expect}
        if "job" not in fields or fields.keys() - {"job", "when", "expects"}:
            raise AssayError(f"the keys of a dependency are job, when and expects, not {', '.join(fields)}")
        expects = "+" if fields.get("expects") is None else fields["expects"]
        if expects not in ("+", "?", "*") and not (type(expects) is int and expects > 0):
            raise AssayError(f"{expects!r} is not a count", help='use "+", "?", "*" or a whole number above 0')
        yield (
            "depends_on",
            DependencyPattern(_text(fields["job"]), accepted_statuses(fields.get("when") or "on_success"), expects),
        )


def _composite(default_flag: str | None) -> Callable[..., _Declared]:
    def read(*, flag: Any = None, script: Any = None, requires: str = "success") -> _Declared:
        if flag:
            flag = _text(flag)
        elif script:
            flag = None
        else:
            flag = default_flag
        yield "composite", Composite(flag, script and _text(script), accepted_statuses(requires))

    return read


def _exclusive() -> _Declared:
    yield "exclusive", True


def _enable(value: Any = True) -> _Declared:
    yield "enable", bool(value)


def _skipif(arg: Any, *, reason: str) -> _Declared:
    if arg:
        yield "skip", str(reason)


def _xfail(*, code: int = -1) -> _Declared:
    if type(code) is not int or not (code == -1 or 0 < code < 256):
        raise AssayError(f"{code!r} is not the exit status of a failure", help="use 1 to 255, or leave it out")
    yield "expect_exit", code


def _xdiff() -> _Declared:
    yield "expect_exit", 64


def _baseline(*, src: Any = None, dst: Any = None, flag: Any = None) -> _Declared:
    if bool(src) != bool(dst) or bool(src) == bool(flag):
        raise AssayError("give either src and dst, or flag")
    if flag:
        yield "baseline", Baseline(flag=_text(flag))
    else:
        yield "baseline", Baseline(_text(src), _text(dst))


def _artifact(file: Any, *, save_on: Any = "always") -> _Declared:
    if save_on not in ("always", "success", "failure"):
        raise AssayError(f"save_on is always, success or failure, not {save_on!r}")
    yield "artifact", Artifact(_text(file), save_on)


def _set_attribute(**attributes: Any) -> _Declared:
    yield "attributes", plain(attributes)


def _load_module(name: Any, *, use: Any = None) -> _Declared:
    yield "load_module", (_text(name), use and _text(use))


def _without_effect(arg: Any = None, *, source: Any = None) -> _Declared:
    yield from ()


_READERS: dict[str, Callable[..., _Declared]] = {
    **dict.fromkeys(("testname", "name"), _one("name")),
    **dict.fromkeys(("owners", "owner"), _each("owner")),
    **dict.fromkeys(("aggregate", "generate_composite_base_case"), _composite(None)),
    **dict.fromkeys(("filter_warnings", "preload"), _without_effect),
    **{kind: _one(kind) for kind in ("set_id", "execution_path", "description")},
    **{kind: _one(kind, _count(least)) for kind, least in (("cpus", 1), ("gpus", 0), ("nodes", 1))},
    **{kind: _one(kind, lambda function: getattr(function, "__name__", "")) for kind in ("setup", "teardown")},
    **{kind: _assets(kind) for kind in ("copy", "link")},
    "analyze": _composite("--analyze"),
    "artifact": _artifact,
    "baseline": _baseline,
    "depends_on": _depends_on,
    "enable": _enable,
    "exclusive": _exclusive,
    "keywords": _each("keyword"),
    "load_module": _load_module,
    "parameterize": _parameterize,
    "set_attribute": _set_attribute,
    "skipif": _skipif,
    "source": _one("source_file"),
    "sources": _each("sources", lambda path: Asset(_text(path))),
    "timeout": _one("timeout", _seconds),
    "xdiff": _xdiff,
    "xfail": _xfail,
}


_Rows = list[tuple[Any, ...]]


def _table(names: Any, values: Any, kind: Any, samples: Any, seed: Any) -> ParameterTable:
    """The rows that one `parameterize` call stands for."""
    if isinstance(names, str):
        words = [name.strip() for name in names.split(",")]
        keys = tuple(word for word in words if word)
    else:
        keys = tuple(names)
    if not keys or not all(isinstance(key, str) and key for key in keys):
        raise AssayError(f"{names!r} are not names of parameters", help='write them like "a,b"')
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise AssayError(f"the values must be a list, not {values!r}")
    if isinstance(values, set | frozenset):
        # A set's order, and so the order of the cases, would change from run to run.
        values = sorted(values, key=repr)
    given: list[Any] = []
    for value in values:
        given.append(plain(value))
        _check_size(len(given))
    if kind == "list":
        return ParameterTable(keys, [_row(keys, value) for value in given])
    if kind not in ("centered", "random"):
        raise AssayError(f"{kind!r} is not a parameter space", help="use one of canary's *_parameter_space constants")
    shape = ("centre", "step", "steps") if kind == "centered" else ("low", "high")
    if len(keys) < 2:
        raise AssayError(f"a {kind} space needs at least two names")
    if len(given) != len(keys) or not all(_are_numbers(one, len(shape)) for one in given):
        raise AssayError(f"a {kind} space takes one ({', '.join(shape)}) of numbers for each of its {len(keys)} names")
    if kind == "centered":
        return ParameterTable(keys, _centered(given))
    return ParameterTable(keys, _random(given, samples, seed))


def plain(value: Any) -> Any:
    """The value as data that a spec can hold."""
    if value is None or type(value) in (str, int, float, bool):
        return value
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [plain(item) for item in value]
    if isinstance(value, tuple):
        return tuple(plain(item) for item in value)
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    for kind in (str, int, float):
        if isinstance(value, kind):
            return kind(value)
    raise AssayError(
        f"a value of the type {type(value).__name__} cannot be stored", help="use text, numbers, lists and dicts"
    )


def _row(keys: Sequence[str], value: Any) -> tuple[Any, ...]:
    row = tuple(_listed(value))
    if len(row) != len(keys):
        raise AssayError(f"the row {value!r} has {len(row)} values for the {len(keys)} names {','.join(keys)}")
    return row


def _are_numbers(given: Any, count: int) -> bool:
    return isinstance(given, list | tuple) and len(given) == count and all(type(n) in (int, float) for n in given)


def _check_size(size: int) -> None:
    if size > MAX_VARIANTS:
        raise AssayError(f"there are more rows than the limit of {MAX_VARIANTS:,}", help="use fewer values")


def _centered(axes: Sequence[Sequence[Any]]) -> _Rows:
    centre = tuple(axis[0] for axis in axes)
    _check_size(sum(2 * axis[2] for axis in axes))
    rows = [centre]
    for index, (middle, step, steps) in enumerate(axes):
        rows += [(*centre[:index], middle + n * step, *centre[index + 1 :]) for n in range(-steps, steps + 1) if n]
    return rows


def _random(ranges: Sequence[Sequence[Any]], samples: int, seed: float) -> _Rows:
    _check_size(samples)
    draw = random.Random(seed).uniform
    columns = [[draw(low, high) for _ in range(int(samples))] for low, high in ranges]
    return list(zip(*columns, strict=True))


_OURS = ("canary", "canary_pyt")
_PURE_FUNCTIONS = ("dict", "float", "int", "len", "list", "range", "str", "tuple", "zip")


def only_declares(data: bytes) -> bool:
    """Whether a script's text shows that collecting it does nothing but call directives."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return all(map(_is_plain, ast.parse(data).body))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False


def _is_plain(statement: ast.stmt) -> bool:
    match statement:
        case ast.Import(names=names):
            return all(_is_known(name.name) for name in names)
        case ast.ImportFrom(module=str(module), level=0):
            return _is_known(module)
        case ast.Expr(ast.Call(ast.Attribute(ast.Attribute(attr="directives") | ast.Name("directives"))) as call):
            return _is_pure(*call.args, *call.keywords)
        case ast.Expr(value) | ast.Assign([ast.Name()], value):
            return _is_pure(value)
        case ast.FunctionDef(decorator_list=[], name=name, args=arguments):
            return name not in _PURE_FUNCTIONS and _is_pure(arguments)
        case ast.If(ast.Compare(ast.Name("__name__"), [ast.Eq()], [ast.Constant("__main__")]), orelse=[]):
            return True
    return False


def _is_known(module: str) -> bool:
    top = module.partition(".")[0]
    return top in _OURS or top in sys.stdlib_module_names


def _is_pure(*nodes: ast.AST) -> bool:
    calls = (inner for node in nodes for inner in ast.walk(node) if isinstance(inner, ast.Call))
    return all(isinstance(call.func, ast.Name) and call.func.id in _PURE_FUNCTIONS for call in calls)
