"""Taking a server by name from a host's config file, such as `.mcp.json` or `.vscode/mcp.json`."""

import os
import re
from typing import Any

from assay import AssayError, suggestion
from assay.files.located import Expander, Map, Origin, Seq, new_map, new_seq, read_json
from assay.files.text import read_text
from assay.files.validation import ValidationError
from assay.files.variables import escape
from assay.formats.mcp.grammar import SERVER

_LISTS = ("mcpServers", "servers", "context_servers")
_TAKEN = ("type", "command", "args", "env", "cwd", "url", "headers")
_OTHER_NAMES = {"serverUrl": "url", "httpUrl": "url", "transport": "type", "transportType": "type"}
# Passing over one of these would test another server than the host starts.
_UNSUPPORTED = {"envFile": "set its variables in `env`", "headersHelper": "give what it prints in `headers`"}

# One that is never closed is taken too, or the search would start again at each quote in it.
_STRING = r'("(?:[^"\\\n]|\\.)*+"?)'
_COMMENT = re.compile(rf"{_STRING}|//[^\n]*|/\*(?s:.*?)(?:\*/|\Z)")
_LAST_COMMA = re.compile(rf"{_STRING}|,(?=\s*[\]}}])")
_HOST_VARIABLE = re.compile(r"\$\{(?:(env|input):([^{}]+)|(workspaceFolder|workspaceFolderBasename|userHome))\}")


def host_server(file: str, shown: str, name: str) -> Map:
    """That server, as a test file's `server` would give it. Keys that concern only the host are left out."""
    servers = _servers_in(file, shown)
    entry = servers.get(name)
    if type(entry) is not Map:
        remedy = suggestion(name, servers, f"it has {', '.join(servers) or 'none'}")
        raise servers.error(None, f"there is no server named {name!r}", remedy)
    project = _project_of(file)
    items: dict[str, Any] = {}
    lines: dict[str, int] = {}
    for written, value in entry.items():
        if written in _UNSUPPORTED:
            raise entry.error(written, f"assay does not use `{written}`", f"take it out, and {_UNSUPPORTED[written]}")
        key = _OTHER_NAMES.get(written, written)
        if key in _TAKEN and value not in (None, {}, ()):
            items[key], lines[key] = _translated(value, project), entry.lines[written]
    if isinstance(items.get("command"), str):
        # To a host this is one word, even with a space in it.
        items["command"] = new_seq([items["command"]], entry.origin, [lines["command"]])
        if isinstance(items.setdefault("cwd", "."), str) and not items["cwd"].startswith("${"):
            items["cwd"] = os.path.normpath(os.path.join(escape(project), items["cwd"]))
        lines.setdefault("cwd", entry.line)
    if not items.keys() & {"command", "url"}:
        raise entry.error(None, f"the server {name!r} has neither a `command` nor a `url`", "give it one")
    server = new_map(items, entry.origin, entry.line, lines)
    try:
        SERVER.check(server)
    except ValidationError as error:
        raise entry.error(None, f"the server {name!r} {error.complaint}", error.remedy) from None
    return server


def _servers_in(file: str, shown: str) -> Map:
    text = read_text(file, shown)
    # Editors allow comments and a last comma. Line breaks stay, so that errors have their lines.
    text = _COMMENT.sub(lambda match: match[1] or " " + "\n" * match[0].count("\n"), text)
    text = _LAST_COMMA.sub(lambda match: match[1] or " ", text)
    top = read_json(text, Origin(file, shown), Expander())
    if type(top) is Map:
        for holder in (top, top.get("mcp")):
            for key in _LISTS:
                if type(holder) is Map and type(holder.get(key)) is Map:
                    servers: Map = holder[key]
                    return servers
    raise AssayError("lists no servers", shown, 1, help="a host's config has them under `mcpServers` or `servers`")


def _project_of(file: str) -> str:
    """The folder that a host has open when it reads the file, which may be in a folder such as `.vscode`."""
    folder = os.path.dirname(os.path.abspath(file))
    return os.path.dirname(folder) if os.path.basename(folder).startswith(".") else folder


def _translated(value: Any, project: str) -> Any:
    """With the hosts' ways to write a variable turned into ours."""
    if type(value) is Map:
        items = {key: _translated(item, project) for key, item in value.items()}
        return new_map(items, value.origin, value.line, value.lines)
    if type(value) is Seq:
        return new_seq([_translated(item, project) for item in value], value.origin, value.lines)
    if isinstance(value, str):
        return _HOST_VARIABLE.sub(lambda match: _our_variable(match, project), value)
    return value


def _our_variable(match: re.Match[str], project: str) -> str:
    kind, name, plain = match.groups()
    if kind == "env":
        return f"${{{name}}}"
    if kind == "input":
        # A host would ask for it, and most are passwords. The name's ending has it hidden.
        return "${" + re.sub(r"\W", "_", name, flags=re.ASCII).upper() + "_SECRET}"
    if plain == "userHome":
        return "${HOME}"
    return escape(project if plain == "workspaceFolder" else os.path.basename(project))
