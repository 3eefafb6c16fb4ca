"""Each directive's signature, and what a call of it declares."""

import inspect
import math
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from assay import Artifact, AssayError
from assay.files.durations import parse_duration
from assay.formats.canary.conditions import accepted_statuses, parse_when
from assay.formats.canary.declarations import Asset, Baseline, Composite, Directive, Place, Wanted
from assay.formats.canary.pyt.spaces import plain, table

# Kinds and values, as `Directive` lists them.
_Declared = Iterator[tuple[str, Any]]

_UNCONDITIONAL = ("testname", "name", "owners", "owner", "skipif", "setup", "teardown", "description")


def record(
    name: str, arguments: Sequence[Any], named: Mapping[str, Any], place: Place, so_far: Sequence[Directive]
) -> list[Directive]:
    """Raises AssayError without a place."""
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


def _each(kind: str, convert: Callable[[Any], Any] = _text) -> Callable[..., _Declared]:
    def read(*args: Any) -> _Declared:
        for given in args:
            yield from ((kind, convert(one)) for one in (given if isinstance(given, list | tuple) else (given,)))

    return read


def _one(kind: str, convert: Callable[[Any], Any] = _text) -> Callable[..., _Declared]:
    def read(arg: Any) -> _Declared:
        yield kind, convert(arg)

    return read


def _count(least: int) -> Callable[[Any], int]:
    def convert(value: Any) -> int:
        if type(number := plain(value)) is not int or number < least:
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
    yield "parameterize", table(names, values, type, samples, random_seed)


def _staged(kind: str) -> Callable[..., _Declared]:
    def read(*files: Any, src: Any = None, dst: Any = None) -> _Declared:
        if bool(files) == (src is not None) or (files and dst is not None):
            raise AssayError("give either files, or src and perhaps dst")
        for _, path in _each(kind)(*files or (src,)):
            yield kind, Asset(path, None if dst is None else _text(dst))

    return read


def _depends_on(arg: Any, expect: Any = None, result: Any = None) -> _Declared:
    if not isinstance(arg, str) and (expect is not None or result is not None):
        raise AssayError("expect= and result= go only with a single pattern", help="give each pattern as a dict")
    for given in arg if isinstance(arg, list | tuple) else (arg,):
        fields = given if isinstance(given, Mapping) else {"job": given, "when": result, "expects": expect}
        if "job" not in fields or fields.keys() - {"job", "when", "expects"}:
            raise AssayError(f"the keys of a dependency are job, when and expects, not {', '.join(fields)}")
        expects = "+" if fields.get("expects") is None else fields["expects"]
        if expects not in ("+", "?", "*") and not (type(expects) is int and expects > 0):
            raise AssayError(f"{expects!r} is not a count", help='use "+", "?", "*" or a whole number above 0')
        yield "depends_on", Wanted(_text(fields["job"]), accepted_statuses(fields.get("when") or "on_success"), expects)


def _composite(default_flag: str | None) -> Callable[..., _Declared]:
    def read(*, flag: Any = None, script: Any = None, requires: str = "success") -> _Declared:
        flag = _text(flag) if flag else None if script else default_flag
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
        raise AssayError(f"{code!r} is not the exit code of a failure", help="use 1 to 255, or leave it out")
    yield "expect_exit", code


def _xdiff() -> _Declared:
    yield "expect_exit", 64


def _baseline(*, src: Any = None, dst: Any = None, flag: Any = None) -> _Declared:
    if bool(src) != bool(dst) or bool(src) == bool(flag):
        raise AssayError("give either src and dst, or flag")
    yield "baseline", Baseline(flag=_text(flag)) if flag else Baseline(_text(src), _text(dst))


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
    **{kind: _staged(kind) for kind in ("copy", "link")},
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
