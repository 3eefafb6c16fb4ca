"""What a test says of its server and its config, laid over what its file says."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from assay import AssayError
from assay.files.json_text import dump_json
from assay.files.located import Map
from assay.files.validation import Record, ValidationError
from assay.files.words import split_words
from assay.formats.mcp.grammar import CONFIG_KEYS, FIXTURE, SERVER, SERVER_TYPES, seconds
from assay.formats.mcp.host_config import host_server
from assay.formats.mcp.reading import SuiteReader

_PORT = re.compile(r"(?<!\$)\$\{port\}")
_SHELL_WORDS = {"&&", "||", "|", ";", "&", ">", ">>", "<", "2>", "2>&1"}


def server_settings(layers: tuple[Map, ...], reader: SuiteReader) -> dict[str, Any]:
    """All that decides how a server is started. `layers` is the file, and then perhaps a test."""
    settings: dict[str, Any] = {"server": merged_server(_descriptions(layers, reader))}
    for layer in layers:
        if "isolation" in layer:
            settings["isolation"] = layer["isolation"]
        for key, convert in (("checks", _as_given), ("files", _file_text), ("client", _as_list)):
            if key in layer:
                settings.setdefault(key, {}).update({name: convert(value) for name, value in layer[key].items()})
    settings |= _config(layers[0], layers[-1], reader)
    if "client" in settings:
        own = layers[1].get("client", ()) if len(layers) > 1 else ()
        settings["client_from_file"] = [kind for kind in settings["client"] if kind not in own]
    if is_external(settings["server"]):
        for layer in layers:
            for key in layer:
                if key in ("fixture", *CONFIG_KEYS) or (key == "isolation" and settings[key] == "container"):
                    raise needs_a_command(layer, key)
    return settings


def is_external(server: Mapping[str, Any]) -> bool:
    """Whether assay only connects to it. One with neither a command nor a URL is left for a target to name."""
    return "url" in server and "command" not in server and not _PORT.search(server["url"])


def needs_a_command(holder: Map, key: str) -> AssayError:
    message = f"`{key}` cannot apply to a server that assay does not start"
    return holder.error(key, message, "give the server a `command`, or take this out")


def _as_given(value: Any) -> Any:
    return value


def _as_list(value: Any) -> tuple[Any, ...]:
    return value if isinstance(value, tuple) else (value,)


def _word(value: Any) -> str:
    return value if type(value) is str else dump_json(value)


def _file_text(value: Any) -> str:
    return value if type(value) is str else dump_json(value, indent="  ") + "\n"


def _record(holder: Map, key: str, shape: Record, reader: SuiteReader) -> Map:
    """A mapping that is written in place, or in the file that is named there."""
    value: Map = holder[key]
    if type(holder[key]) is str:
        if key == "server" and not re.search(r"\.(?:json|ya?ml)(?:#|$)", holder[key], re.IGNORECASE):
            remedy = "write {command: ...} or {url: ...}"
            raise holder.error(key, "as text, `server` is the path of a JSON or YAML file", remedy)
        value = reader.shared(holder, key)
        try:
            shape.check(value)
        except ValidationError as error:
            raise holder.error(key, f"what is in {holder[key]} {error.complaint}", error.remedy) from None
    return value


def _descriptions(layers: tuple[Map, ...], reader: SuiteReader) -> Iterator[Map]:
    """Each `server`, after the one in a host's config that it is laid over."""
    for layer in layers:
        if "server" not in layer:
            continue
        given = _record(layer, "server", SERVER, reader)
        if "host_config" in given:
            file = reader.find(given, "host_config", os.path.expanduser(given["host_config"]))
            yield host_server(file, reader.shown(file), given["name"])
        yield given


def merged_server(descriptions: Iterable[Map]) -> dict[str, Any]:
    """The settings of a server, from descriptions of which each is laid over those before."""
    server: dict[str, Any] = {}
    said_in: dict[str, Map] = {}
    for given in descriptions:
        said_in |= dict.fromkeys(given, given)
        if "command" in given:
            server |= {"command": _command(given), "args": []}
        if "args" in given:
            server["args"] = list(map(_word, given["args"]))
        server |= {f"{key}_s": seconds(given[key]) for key in ("startup_timeout", "exit_timeout") if key in given}
        if "type" in given:
            server["type"] = SERVER_TYPES[given["type"]]
        if "oauth" in given:
            server["oauth"] = given["oauth"] and checked_oauth(given["oauth"])
        server |= {key: given[key] for key in ("url", "cwd") if key in given}
        for key in ("env", "headers"):
            if key in given:
                server.setdefault(key, {}).update({name: _word(value) for name, value in given[key].items()})
    if "command" in server:
        server["command"] += server.pop("args")
    elif "args" in server:
        raise needs_a_command(said_in["args"], "args")
    for key in ("env", "cwd"):
        if key in server and is_external(server):
            raise needs_a_command(said_in[key], key)
    if "exit_timeout_s" in server and is_external(server):
        raise needs_a_command(said_in["exit_timeout"], "exit_timeout")
    _check_transport(server, said_in)
    return server


def _check_transport(server: Mapping[str, Any], said_in: Mapping[str, Map]) -> None:
    kind = server.get("type")
    if kind == "stdio" and "url" in server:
        raise said_in["url"].error("url", "a server of `type: stdio` has no `url`", "take one of them out")
    listens = any(map(_PORT.search, [*server.get("command", ()), *server.get("env", {}).values()]))
    is_stdio = kind == "stdio" or ("command" in server and not ("url" in server or listens))
    if not is_stdio:
        return
    if kind in ("http", "sse"):
        raise said_in["type"].error("type", f"a server of `type: {kind}` needs a `url`", "give it one")
    remedy = "give the server a `url`, or pass this in `env`"
    if server.get("headers"):
        raise said_in["headers"].error("headers", "`headers` have no effect on a stdio server", remedy)
    if server.get("oauth"):
        raise said_in["oauth"].error("oauth", "`oauth` has no effect on a stdio server", remedy)


def checked_oauth(given: Map) -> dict[str, Any]:
    if given["grant"] == "client_credentials":
        if "client_secret" not in given:
            raise given.error("grant", "`client_credentials` needs a `client_id` and a `client_secret`", "add them")
        for key in given.keys() & {"login", "redirect_uri"}:
            raise given.error(key, f"`{key}` has no effect on `client_credentials`", "take it out")
    return dict(given)


def _command(server: Map) -> list[str]:
    command = server["command"]
    try:
        words = split_words(command) if type(command) is str else list(map(_word, command))
    except ValueError as error:
        remedy = "write it as a list of words"
        raise server.error("command", f"`command` cannot be split: {error}", remedy) from None
    if not (words and words[0]):
        raise server.error("command", "`command` names no program", "write [PROGRAM, ARGUMENT]")
    if type(command) is str and _SHELL_WORDS.intersection(words):
        raise server.error("command", "`command` is not run by a shell", 'write [sh, -c, "..."]')
    return words


def _config_text(holder: Map, reader: SuiteReader) -> dict[str, Any]:
    if "config" in holder:
        return {"config_text": _file_text(holder["config"])}
    if "config_file" in holder:
        return {"config_text": reader.raw(holder, "config_file")}
    return {"config_text": holder["config_text"]} if "config_text" in holder else {}


def _config(top: Map, test: Map, reader: SuiteReader) -> dict[str, Any]:
    fixture = _record(test, "fixture", FIXTURE, reader) if "fixture" in test else test
    settings = _config_text(fixture, reader)
    if not settings and fixture is not test:
        raise fixture.error(None, "a fixture must have a config", f"add one of {', '.join(CONFIG_KEYS)}")
    settings = settings or _config_text(top, reader)
    of_behavior = test if "expectedBehavior" in test else fixture
    of_pattern = test if "errorPattern" in test else fixture
    pattern = of_pattern.get("errorPattern")
    behavior = of_behavior.get("expectedBehavior", "error" if pattern else None)
    if behavior == "success" and pattern:
        remedy = "expect `error`, or set `errorPattern` to null"
        raise of_pattern.error("errorPattern", "`errorPattern` cannot go with `expectedBehavior: success`", remedy)
    if behavior == "error" and not pattern:
        remedy = "say what the message must match: without that, any mishap would pass"
        raise of_behavior.error("expectedBehavior", "`expectedBehavior: error` needs an `errorPattern`", remedy)
    if behavior and not settings:
        key = "errorPattern" if pattern else "expectedBehavior"
        remedy = "add a `config` or `fixture`; for any other server, write `expect: {startup_error: TEXT}`"
        raise test.error(key, f"`{key}` is about a config, and this test has none", remedy)
    if behavior:
        settings["expected_behavior"] = behavior
    if pattern:
        settings["error_pattern"] = pattern
    return settings
