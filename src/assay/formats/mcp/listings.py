"""What a server offers, by name: asked of the server, or read from a saved listing or a snapshot."""

import contextlib
import dataclasses
import time
from dataclasses import dataclass, field, replace
from typing import Any

from assay import AssayError, Secrets
from assay.files.json_text import dump_json, parse_json
from assay.files.terminal import in_brief
from assay.files.text import read_text
from assay.files.variables import mapped
from assay.process.isolated import run_guarded
from assay.process.processes import Processes
from assay.process.supervisor import Supervisor
from assay.protocols.mcp.client import Answers, Client
from assay.protocols.mcp.faults import Checks, McpFault
from assay.protocols.mcp.protocol import LIST_KEYS, METHOD_NOT_FOUND, Json
from assay.protocols.mcp.server import Launch, Server

VERSION = 1
# By a list's key in its result: the field by which a client asks for an item, and what an item is called.
NAME_FIELDS = {"tools": "name", "resources": "uri", "resourceTemplates": "uriTemplate", "prompts": "name"}
NOUNS = {"tools": "tool", "resources": "resource", "resourceTemplates": "template", "prompts": "prompt"}

_HOW_TO_SAVE = "save one with `assay mcp list`, or give a snapshot file with a `list` step"
_STDERR_LINES = 5
# Some servers offer a tool only to a client that can answer its questions.
_ANSWERS = Answers(
    elicitation=lambda params: {"action": "decline"},
    sampling=lambda params: {"role": "assistant", "model": "none", "content": {"type": "text", "text": ""}},
    roots=lambda params: {"roots": []},
)


@dataclass(slots=True)
class Listing:
    """What one server offers. What a file does not say is absent or None, which is not the same as empty."""

    lists: dict[str, dict[str, Json]] = field(default_factory=dict)
    capabilities: Json | None = None
    revision: str | None = None
    is_negotiated: bool = False
    """Whether the server chose the revision, after the offer of a handshake."""


def by_name(key: str, items: Any) -> dict[str, Json] | None:
    """A list's items by name. None unless each has a name of its own."""
    if not isinstance(items, list):
        return None
    named = {}
    for item in items:
        name = item.get(NAME_FIELDS[key]) if isinstance(item, dict) else None
        if not isinstance(name, str) or name in named:
            return None
        named[name] = item
    return named


def ask_server(launch: Launch, revision: str | None, shown: str | None) -> Json:
    """All that a server lists, as a saved listing has it. Its start-up time also limits each list."""
    secrets = Secrets(launch.secrets())
    launch = replace(launch, on_issue=secrets.add)

    def job(supervisor: Supervisor) -> Json | str:
        with contextlib.closing(Processes(supervisor)) as processes:
            # Whether it keeps the protocol's rules is for `check` to say.
            checks = Checks(stdout=False, eof=False, leaks=False, collects=True)
            server = Server(dataclasses.replace(launch, on_issue=secrets.add), processes, checks)
            try:
                client = server.connect(revision, _ANSWERS)
                document: Json = {"version": VERSION, "protocol": client.revision, "negotiated": revision is None}
                document["capabilities"] = client.capabilities
                for method, key in LIST_KEYS.items():
                    processes.deadline = time.monotonic() + launch.startup_timeout_s
                    document[key] = _listed(client, method)
            except McpFault as fault:
                server.stop()
                return secrets.hide("\n".join([fault.message, *server.stderr().splitlines()[-_STDERR_LINES:]]))
            server.stop()
            hidden: Json = mapped(document, secrets.hide_whole, secrets.hide_whole)
            return hidden

    outcome = run_guarded(job)
    if isinstance(outcome, str):
        raise AssayError(outcome, shown, help="`assay mcp check` says more about a server")
    return outcome


def _listed(client: Client, method: str) -> list[Json]:
    if method.partition("/")[0] not in client.capabilities:
        return []
    # No capability tells whether a server has templates.
    error = client.request(method).error if method == "resources/templates/list" else None
    if error and error.get("code") == METHOD_NOT_FOUND:
        return []
    return client.list_all(method)


def read_listing(path: str, test: str | None) -> Listing:
    """From a saved listing, a list's result or reply, or a snapshot file, of which `test` picks one test."""
    match parse_json(read_text(path, path), path, unique_keys=True):
        case [{"version": int(version)}] if version > VERSION:
            raise AssayError(f"has version {version}, and this assay reads {VERSION}", path, help="upgrade assay")
        case [{"tests": dict(tests)}]:
            return listing_of(_snapshot_lists(tests, test, path), path)
        case _ if test is not None:
            raise AssayError(f"is not a snapshot file, so it has no test {test!r}", path, help="leave out the #")
        case [{"result": dict(document)}] | [dict(document)]:
            return listing_of(document, path)
    raise AssayError("is not a listing", path, help=_HOW_TO_SAVE)


def listing_of(document: Json, shown: str) -> Listing:
    if document.get("nextCursor"):
        raise AssayError("holds only one page of a list", shown, help=_HOW_TO_SAVE)
    listing = Listing(is_negotiated=document.get("negotiated") is True)
    for key in NAME_FIELDS:
        if key in document:
            named = by_name(key, document[key])
            if named is None:
                complaint = f"its {key} are not a list in which each has a {NAME_FIELDS[key]} of its own"
                raise AssayError(complaint, shown, help="`assay mcp check` says what is wrong with a server's lists")
            listing.lists[key] = named
    if not listing.lists:
        raise AssayError("lists no tools, resources, templates or prompts", shown, help=_HOW_TO_SAVE)
    if isinstance(document.get("capabilities"), dict):
        listing.capabilities = document["capabilities"]
    if isinstance(document.get("protocol"), str):
        listing.revision = document["protocol"]
    return listing


def listed_key(result: Any) -> str | None:
    """The key of the list, if this is the result of a listing."""
    keys = result.keys() - {"nextCursor", "_meta"} if isinstance(result, dict) else set()
    return keys.pop() if len(keys) == 1 and keys <= NAME_FIELDS.keys() else None


def _snapshot_lists(tests: Json, test: str | None, path: str) -> Json:
    remedy = f"name a test with one listing of each kind, as {path}#TEST; it has {in_brief(list(tests), 10)}"
    if test is not None and test not in tests:
        raise AssayError(f"has no test {test!r}", path, help=remedy)
    document: Json = {}
    for name, entry in tests.items():
        if test not in (None, name) or not isinstance(entry, dict):
            continue
        for result in entry.values():
            key = listed_key(result)
            if key in document and dump_json(document[key]) != dump_json(result[key]):
                raise AssayError(f"has different lists of {key}", path, help=remedy)
            if key:
                document |= result
    return document
