"""Reading `[targets.NAME]` in assay.toml."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from assay.files.toml import Table
from assay.model.problems import Problem
from assay.plugins.formats import Format, Key

PORT = "port"


class Declared(NamedTuple):
    """A target as written, checked but not expanded."""

    name: str
    values: Mapping[str, Any]
    """`env`, `settings` and `service`."""
    reference: bool
    known_failures: str | None
    secrets: Sequence[str]
    place: Problem
    without_settings: frozenset[str]
    """The formats of which it has no key."""
    own_variables: Mapping[str, Sequence[str]]
    """By key, the names in `${...}` that its format fills in."""


def read_target(name: str, targets: Table, formats: Sequence[Format]) -> Declared:
    if name == "all" or not re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_.+-]*", name):
        raise targets.error(name, "cannot be a target's name", "use letters, digits and _ . + -, and not `all`")
    table = targets.table(name)
    env = table.table("env")
    by_format = {format.name: _read_keys(table, format.target_keys) for format in formats}
    values = {
        "env": {variable: env.text(variable) for variable in env.names()},
        "settings": {key: value for own in by_format.values() for key, value in own.items()},
    }
    values["service"] = _read_service(table, values)
    declared = Declared(
        name,
        values,
        table.flag("reference"),
        table.text("known_failures"),
        table.texts("secrets"),
        targets.error(name, "").problem,
        frozenset(form for form, own in by_format.items() if not own),
        {name: key.own_variables for format in formats for name, key in format.target_keys.items()},
    )
    table.refuse_the_rest()
    return declared


def _read_keys(target: Table, keys: Mapping[str, Key]) -> dict[str, Any]:
    """Those of one format's keys that are set."""
    values = {name: _read_key(target, name, key.type) for name, key in keys.items()}
    for name, key in keys.items():
        if key.check and name in target.names():
            key.check(target)
    return {name: value for name, value in values.items() if value}


def _read_key(target: Table, name: str, kind: Any) -> Any:
    if kind is dict:
        table = target.table(name)
        return {key: table.text(key) for key in table.names()}
    readers = {str: target.text, bool: target.flag, list: target.texts, str | list: target.text_or_texts}
    return readers[kind](name)


def _read_service(target: Table, other_values: Mapping[str, Any]) -> dict[str, Any]:
    table = target.table("service")
    service: dict[str, Any] = {key: table.texts(key) for key in ("command", "stop", "ready_command")}
    service |= {key: table.text(key) for key in ("ready_url", "ready_output")}
    service = {key: value for key, value in {**service, "timeout_s": table.duration("timeout")}.items() if value}
    table.refuse_the_rest()
    if "ready_url" in service and not re.match(r"(https?|tcp)://.|\$\{", service["ready_url"]):
        raise table.error("ready_url", "must begin with http://, https:// or tcp://")
    for key in ("ready_output", "stop"):
        if key in service and "command" not in service:
            raise table.error(key, "needs a command beside it")
    if service and not any(key.startswith("ready_") for key in service):
        if not uses_port([service, other_values]):
            remedy = "give ready_url, ready_output or ready_command, or have it listen on ${port}"
            raise target.error("service", "has no way to tell when it is ready", remedy)
        service["ready_url"] = f"tcp://127.0.0.1:${{{PORT}}}"
    return service


def uses_port(values: Any) -> bool:
    return any(f"${{{PORT}}}" in text for text in texts_in(values))


def texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, (Mapping, list)):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from texts_in(item)
