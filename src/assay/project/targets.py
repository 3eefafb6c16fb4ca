"""Targets: reading `[targets.NAME]`, choosing those of a run, expanding their variables and finding their secrets."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import os
import re
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from assay.files.paths import from_here, refuse_misnamed
from assay.files.search_paths import added_entries
from assay.files.text import read_text
from assay.files.variables import UnsetVariable, expand, mapped
from assay.model.problems import AssayError, Problem, suggestion
from assay.model.records import freeze
from assay.model.request import KnownFailures, Service, Target
from assay.model.secrets import Secrets, named_arguments
from assay.plugins.formats import Format, Key

if TYPE_CHECKING:
    from assay.files.toml import Table

PORT = "port"
ROOT = "root"


class DeclaredTarget(NamedTuple):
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


def read_target(name: str, targets: Table, formats: Sequence[Format]) -> DeclaredTarget:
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
    declared = DeclaredTarget(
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
    elif isinstance(value, Mapping):
        yield from texts_in(list(value.values()))
    elif isinstance(value, list):
        for item in value:
            yield from texts_in(item)


def choose(known: Mapping[str, DeclaredTarget], names: Sequence[str], *, update: bool) -> list[DeclaredTarget]:
    names = [name.strip() for text in names for name in text.split(",")]
    for name in names:
        if name not in known and not (name == "all" and known):
            raise AssayError(
                f"there is no target named {name!r}",
                help=suggestion(name, known, "define [targets.NAME] in assay.toml"),
            )
    chosen = list(known.values()) if "all" in names else [known[name] for name in dict.fromkeys(names)]
    if not update:
        return chosen
    references = [target for target in known.values() if target.reference]
    if not references:
        recorded = chosen
    elif names:
        recorded = [target for target in chosen if target.reference]
    else:
        recorded = references
    if len(recorded) > 1 or (references and not recorded):
        remedy = "name one target: the one marked `reference = true`, where there is one"
        raise AssayError("--update records from one target only", help=remedy)
    return recorded


def bind(chosen: Sequence[DeclaredTarget], root: str, known: Iterable[DeclaredTarget] = ()) -> list[Target]:
    """Expand variables and read files. A target that cannot be has a `problem`, which fails only its own cases."""
    # Ports are held until every target has its own, and no longer: a service may want its number for UDP too.
    with contextlib.ExitStack() as reserved:
        targets = [_bind(declared, root, reserved) for declared in chosen]
    is_alone = len(chosen) == 1 and not any(declared.reference for declared in known)
    return [
        dataclasses.replace(target, declared=as_far_as_set(declared), may_record=declared.reference or is_alone)
        for target, declared in zip(targets, chosen, strict=True)
    ]


def _bind(declared: DeclaredTarget, root: str, reserved: contextlib.ExitStack) -> Target:
    variables = ChainMap[str, str]({ROOT: root}, os.environ)
    if uses_port(declared.values):
        from assay.process.servers import reserve_port

        variables[PORT] = str(reserved.enter_context(reserve_port()))
    place = declared.place
    try:
        values = mapped({**declared.values, "settings": {}}, lambda text: expand(text, variables))
        for key, value in declared.values["settings"].items():
            # The format fills these in for each case. But a service's port is the service's.
            kept = {
                name: f"${{{name}}}" for name in declared.own_variables[key] if name != PORT or not values["service"]
            }
            values["settings"][key] = mapped(value, functools.partial(expand, variables=variables.new_child(kept)))
        known = _known_failures(declared, root)
        _refuse_missing_folders(declared, values["env"], root)
    except UnsetVariable as unset:
        message = f"the target {declared.name} needs ${{{unset.args[0]}}}, which is not set"
        remedy = f"set it, or give a default: ${{{unset.args[0]}:-VALUE}}"
        return Target(declared.name, problem=Problem(message, place.path, place.line, help=remedy))
    except AssayError as error:
        return Target(declared.name, problem=error.problem)
    service = Service(**freeze(values["service"])) if values["service"] else None
    return Target(declared.name, freeze(_in_system_encoding(values["env"])), freeze(values["settings"]), service, known)


def _refuse_missing_folders(declared: DeclaredTarget, env: Mapping[str, str], root: str) -> None:
    """The search would go on, and an installed copy would pass in place of the build."""
    for name, entry in added_entries(env, os.environ):
        # A folder outside the project may exist only on a cluster's workers.
        is_the_projects = not os.path.isabs(entry) or entry.startswith(f"{root}/")
        # Python and Java also take an archive, and Java takes `lib/*` for the archives in a folder.
        exists = os.path.isdir if name == "PATH" else os.path.exists
        if is_the_projects and not exists(os.path.join(root, entry.removesuffix("*"))):
            message = f"the target {declared.name} has {entry} on its {name}, and there is no such folder"
            remedy = "build the program first, or correct the name, which starts at the project root"
            raise AssayError(message, declared.place.path, declared.place.line, help=remedy)


def _in_system_encoding(env: Mapping[str, str]) -> dict[str, str]:
    """TOML is UTF-8, and a program gets those bytes whatever the locale."""
    return {name: os.fsdecode(value.encode(errors="surrogateescape")) for name, value in env.items()}


def known_failures_path(declared: DeclaredTarget, root: str) -> str | None:
    return declared.known_failures and os.path.normpath(os.path.join(root, declared.known_failures))


def _known_failures(declared: DeclaredTarget, root: str) -> KnownFailures | None:
    path = known_failures_path(declared, root)
    if not path:
        return None
    # A file that is not there yet excuses nothing, which is safe.
    if not os.path.lexists(path):
        refuse_misnamed(path, from_here(path))
        return None
    from assay.project.known_failures import parse_known_failures

    return parse_known_failures(read_text(path, from_here(path)), declared.known_failures or path)


def as_far_as_set(declared: DeclaredTarget) -> Any:
    """Its values without a port. A variable that is not set is empty, so that the rest of its text can be read."""
    # The stand-in is a path, and is the same in every checkout.
    variables = {**os.environ, ROOT: f"/${{{ROOT}}}"}
    return mapped(declared.values, lambda text: expand(text, variables, unset=""))


def learn_targets(secrets: Secrets, known: Mapping[str, DeclaredTarget]) -> None:
    """With the environment, in which the targets may name further variables."""
    secrets.list_names(name for declared in known.values() for name in declared.secrets)
    secrets.learn(os.environ)
    for declared in known.values():
        values = as_far_as_set(declared)
        secrets.learn(values)
        for command in (*values["settings"].values(), values["service"].get("command")):
            if isinstance(command, list):
                secrets.learn(named_arguments(command))
