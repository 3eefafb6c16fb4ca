"""What each `#VVT:` command means. Those that run code are in `vvt_computed.py`."""

import re
import shlex
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, cast

from assay import ALWAYS, FAILED, WHEN_GOOD, Artifact, AssayError, Status, suggestion
from assay.compare.expressions import parse_expression
from assay.files.durations import parse_duration
from assay.formats.canary.declarations import (
    EXACT_NAME,
    Asset,
    Baseline,
    Composite,
    DependencyPattern,
    Directive,
    ParameterTable,
)
from assay.formats.canary.reading.vvt_syntax import (
    CONDITIONS,
    TYPES,
    Statement,
    split_options,
    split_table,
    split_words,
    unquote,
    without_quotes,
    written_table,
)

# vvtest's words, then Canary's outcomes and categories.
_RESULTS: dict[str, Iterable[Status]] = {
    **{status.value: [status] for status in Status},
    "notdone": [Status.CANCELLED],
    "success": [Status.PASS],
    "diffed": [Status.DIFF],
    "failed": [Status.FAIL],
    "skipped": [Status.SKIP],
    "broken": [Status.ERROR],
    "invalid": [Status.ERROR],
    "interrupted": [Status.CANCELLED],
    "aborted": [Status.CANCELLED],
    "notrun": [Status.SKIP, Status.BLOCKED],
    "on_success": WHEN_GOOD,
    "on_failure": FAILED,
    "always": ALWAYS,
    "*": ALWAYS,
}


class CommandRule(NamedTuple):
    kind: str
    values: Callable[[Statement], Iterable[Any]]
    options: tuple[str, ...] = ()
    needs_argument: bool = True


def check(statement: Statement) -> None:
    """Refuse a command or an option that does not exist, and a missing argument."""
    name = statement.command
    if name not in COMMANDS:
        known = [*COMMANDS, "include"]
        for meant in known:
            if name.startswith(f"{meant} "):
                raise statement.error(f"expected `:` or `=` after {meant!r}", f"write `#VVT: {meant} : ...`")
        raise statement.error(f"there is no directive {name!r}", suggestion(name.lower(), known, "see docs/vvt.md"))
    command = COMMANDS[name]
    for option in statement.options:
        if option not in command.options:
            known = [*command.options, *CONDITIONS]
            remedy = suggestion(option, known, f"it takes {', '.join(known)}")
            raise statement.error(f"{name} has no option {option!r}", remedy)
    if command.needs_argument and not statement.argument:
        raise statement.error(f"{name} has no argument", f"write `#VVT: {name} : ...`, or remove the line")


def directives_of(statement: Statement) -> Iterator[Directive]:
    command = COMMANDS[statement.command]
    if command.kind == "name":
        yield from _family(statement)
        return
    if command.kind in ("copy", "link", "sources", "baseline"):
        statement = statement._replace(argument=_with_plain_placeholders(statement.argument))
    for value in command.values(statement):
        yield Directive(command.kind, value, statement.when, statement.place)
        if command.kind == "baseline" and value.flag and not value.flag.startswith("-"):
            yield Directive("link", Asset(value.flag), statement.when, statement.place)
        if command.kind == "parameterize" and _types_differ(statement, value):
            yield Directive("types_differ", True, statement.when, statement.place)


def _with_plain_placeholders(text: str) -> str:
    """vvtest also writes `{$n}` for a parameter, and `\\$` for the sign itself."""
    return re.sub(r"\{\$(\w+)\}", r"${\1}", text).replace("\\$", "$$")


def _types_differ(statement: Statement, table: ParameterTable) -> bool:
    other = written_table(statement._replace(as_vvtest=not statement.as_vvtest))
    return repr(other.rows) != repr(table.rows)


def default_accepts(statement: Statement) -> tuple[Status, ...]:
    return (*WHEN_GOOD, Status.DIFF) if statement.as_vvtest else WHEN_GOOD


def _family(statement: Statement) -> Iterator[Directive]:
    name, parenthesis, rest = statement.argument.partition("(")
    name = unquote(name.strip())
    if statement.as_vvtest and len(name.split()) > 1:
        raise statement.error(f"the name {name!r} has a blank", "write one word, and give each name a line")
    options = dict(statement.options)
    if parenthesis:
        options.update(split_options(parenthesis + rest, statement.place)[0])
    statement = statement._replace(options=options)
    check(statement)
    yield Directive("name", name, (), statement.place)
    if pattern := options.get("depends on"):
        for wanted in _dependencies(statement._replace(argument=pattern)):
            yield Directive("depends_on", wanted, ((EXACT_NAME, name),), statement.place)


def _text(statement: Statement) -> list[str]:
    return [unquote(statement.argument)]


def _boolean(statement: Statement) -> list[bool]:
    word = statement.argument.lower()
    if word not in ("", "true", "false"):
        raise statement.error(f"{statement.command} is {statement.argument!r}", "write true or false, or nothing")
    return [word != "false"]


def _whole_number(statement: Statement, text: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 19):
        raise statement.error(f"{statement.command} needs a whole number, not {text!r}", "write one such as 2")
    return int(text)


def _count(statement: Statement) -> list[int]:
    return [_whole_number(statement, statement.argument)]


def _timeout(statement: Statement) -> list[float]:
    try:
        seconds = parse_duration(unquote(statement.argument))
    except ValueError as error:
        raise statement.error(str(error), "write seconds, or something like `1h 30m`") from None
    return [seconds]


def _pairs(statement: Statement) -> Iterator[tuple[str, str]]:
    for row in split_table(statement.argument, statement):
        if len(row) != 2:
            raise statement.error(f"{','.join(row)!r} is no pair of files", "write each as `source,destination`")
        yield without_quotes(row[0]), without_quotes(row[1])


def _assets(statement: Statement) -> list[Asset]:
    if "rename" in statement.options:
        return [Asset(*pair) for pair in _pairs(statement)]
    return [Asset(word) for word in split_words(statement)]


def _baselines(statement: Statement) -> list[Baseline]:
    if statement.argument.startswith("-"):
        return [Baseline(flag=statement.argument)]
    words = split_words(statement)
    if len(words) == 1 and "," not in statement.argument:
        return [Baseline(flag=words[0])]
    return [Baseline(*pair) for pair in _pairs(statement)]


def _composite(statement: Statement) -> list[Composite]:
    argument, options = unquote(statement.argument), statement.options
    flag = options.get("flag") or None
    script = options.get("script") or None
    if argument.startswith("-"):
        flag = flag or argument
    elif argument:
        script = script or argument
    if statement.command == "analyze" and not (flag or script):
        flag = "--analyze"
    requires = options.get("requires") or ("pass or diff" if statement.as_vvtest else "success")
    return [Composite(flag, script, _accepted(statement, requires))]


def _accepted(statement: Statement, text: str) -> tuple[Status, ...]:
    def known(word: str) -> None:
        if word.lower() not in _RESULTS:
            remedy = suggestion(word.lower(), _RESULTS, "use pass, diff, fail, skip, timeout or *")
            raise AssayError(f"there is no result {word!r}", help=remedy)

    def accepts(status: Status) -> bool:
        return expression(lambda word: status in _RESULTS[word.lower()])

    try:
        expression = parse_expression(text, check=known)
    except AssayError as error:
        raise statement.error(error.problem.message, error.problem.help or "") from None
    return tuple(filter(accepts, Status))


def _dependencies(statement: Statement) -> list[DependencyPattern]:
    expect = statement.options.get("expect") or "+"
    if expect not in ("+", "*", "?") and not (expect.isascii() and expect.isdigit()):
        raise statement.error(f"expect is {expect!r}", "write +, *, ? or a whole number")
    result = statement.options.get("result")
    accepts = _accepted(statement, result) if result else default_accepts(statement)
    expects = _whole_number(statement, expect) if expect.isdigit() else expect
    words = split_words(statement)
    patterns = map(shlex.quote, words) if statement.as_vvtest else [shlex.join(words)]
    return [DependencyPattern(pattern, accepts, expects) for pattern in patterns]


def _expected_exit(statement: Statement) -> list[int]:
    code = statement.options.get("code") or statement.argument or "-1"
    return [-1 if code == "-1" else _whole_number(statement, code)]


def _artifacts(statement: Statement) -> list[Artifact]:
    when = statement.options.get("save_on") or "always"
    if when not in ("always", "success", "failure"):
        raise statement.error(f"save_on is {when!r}", "write always, success or failure")
    return [Artifact(glob, cast(Any, when)) for glob in split_words(statement)]


def _attributes(statement: Statement) -> list[dict[str, str]]:
    pairs = [without_quotes(cell).partition("=") for row in split_table(statement.argument, statement) for cell in row]
    if not all(key and sign for key, sign, _ in pairs):
        raise statement.error(f"{statement.argument!r} is no list of attributes", "write each as `key=value`")
    return [{key: value for key, _, value in pairs}]


def _modules(statement: Statement) -> list[tuple[str, str | None]]:
    return [(name, statement.options.get("use")) for name in split_words(statement)]


_NAME = CommandRule("name", _text, ("depends on", "result", "expect"))
_COMPOSITE = CommandRule("composite", _composite, ("flag", "script", "requires"), needs_argument=False)
_DEPENDS_ON = CommandRule("depends_on", _dependencies, ("result", "expect"))

COMMANDS = {
    **dict.fromkeys(("name", "testname"), _NAME),
    **dict.fromkeys(("analyze", "aggregate", "generate_composite_base_case"), _COMPOSITE),
    **dict.fromkeys(("depends on", "depends_on"), _DEPENDS_ON),
    **dict.fromkeys(("owner", "owners"), CommandRule("owner", split_words)),
    **{kind: CommandRule(kind, _assets, ("rename",)) for kind in ("copy", "link", "sources")},
    **{kind: CommandRule(kind, _count) for kind in ("cpus", "gpus", "nodes")},
    **{kind: CommandRule(kind, _text) for kind in ("set_id", "execution_path", "description")},
    "preload": CommandRule("preload", _text, needs_argument=False),
    "parameterize": CommandRule("parameterize", lambda s: [written_table(s)], (*TYPES, "staged", "generator")),
    "keywords": CommandRule("keyword", split_words, needs_argument=False),
    "timeout": CommandRule("timeout", _timeout),
    "baseline": CommandRule("baseline", _baselines),
    "enable": CommandRule("enable", _boolean, needs_argument=False),
    "skipif": CommandRule("skip", _text, ("reason",)),
    "exclusive": CommandRule("exclusive", lambda statement: filter(None, _boolean(statement)), needs_argument=False),
    "xfail": CommandRule("expect_exit", _expected_exit, ("code",), needs_argument=False),
    "xdiff": CommandRule("expect_exit", lambda statement: [64], needs_argument=False),
    "artifact": CommandRule("artifact", _artifacts, ("save_on",)),
    "source": CommandRule("source_file", split_words),
    "load_module": CommandRule("load_module", _modules, ("use",)),
    "set_attribute": CommandRule("attributes", _attributes),
    "filter_warnings": CommandRule("filter_warnings", lambda statement: (), needs_argument=False),
}
