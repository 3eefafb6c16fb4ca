"""`assay mcp check`: what can be learnt of a server without a test file."""

import re
import textwrap
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from assay import Secrets, suggestion
from assay.files.terminal import Styler, one_line, plural, sanitize
from assay.formats.mcp.outcomes import objects_in
from assay.process.capture import shorten
from assay.process.launch import describe_exit
from assay.process.processes import Processes
from assay.protocols.mcp.client import Client, Reply
from assay.protocols.mcp.faults import Checks, McpFault
from assay.protocols.mcp.protocol import METHOD_NOT_FOUND, STATELESS_REVISIONS
from assay.protocols.mcp.schemas import schema_faults
from assay.protocols.mcp.server import Launch, Server

# Each listing's capability, its method, and what it lists.
_LISTINGS = (
    ("resources", "resources/list", "resource"),
    ("resources", "resources/templates/list", "resource template"),
    ("prompts", "prompts/list", "prompt"),
)
_REQUIRED_TEXT = {"resource": ("uri", "name"), "resource template": ("uriTemplate", "name"), "prompt": ("name",)}

CHECK_TITLES = {
    "stdout": "only protocol on stdout",
    "eof": "exit on end of input",
    "leaks": "no leaked child",
    "output_schema": "output that fits its schema",
    "pagination": "pagination that ends",
    "replies": "well-formed replies",
}
_EXCERPT_LENGTH = 4000

_PORTABLE_NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")
_COMBINATORS = ("oneOf", "anyOf", "allOf")


@dataclass(frozen=True, slots=True, kw_only=True)
class Inspection:
    """What `assay mcp check` was asked to do."""

    launch: Launch
    checks: Checks
    revision: str | None
    calls: Sequence[tuple[str, dict[str, Any]]]
    timeout_s: float


@dataclass(slots=True)
class Findings:
    """What a check found."""

    server: str | None = None
    """Its name, version and revision. None if it never answered."""
    counts: dict[str, int] = field(default_factory=dict)
    called: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    exit_code: int | None = None
    """Of a server that ended before it was told to."""
    stderr: str = ""
    transcript: str = ""

    def add_fault(self, fault: McpFault) -> None:
        if fault.message not in self.errors:
            self.errors.append(fault.message)


def inspect(inspection: Inspection, processes: Processes) -> Findings:
    findings = Findings()
    # Every bad definition is named below, where the watcher would stop at the first.
    definitions = [f"tools/{side}-schema-{what}" for side in ("input", "output") for what in ("object", "valid")]
    checks = inspection.checks._replace(off=frozenset([*definitions, "tools/name-unique"]))
    server = Server(inspection.launch, processes, checks)
    try:
        client = server.connect(inspection.revision)
        inspector = _Inspector(client, findings, processes, inspection.timeout_s)
        inspector.run(inspection.calls)
        server.verify()
    except McpFault as fault:
        findings.add_fault(fault)
        if fault.kind in ("startup", "crash"):
            findings.exit_code = server.exit_code
        findings.transcript = server.transcript.text()
    for late in server.stop():
        findings.add_fault(late)
    findings.stderr = server.stderr()
    return findings


class _Inspector:
    """Asks a connected server for all that it offers, and adds to the findings."""

    def __init__(self, client: Client, findings: Findings, processes: Processes, timeout_s: float) -> None:
        self._client = client
        self._findings = findings
        self._processes = processes
        self._timeout_s = timeout_s

    def run(self, calls: Sequence[tuple[str, dict[str, Any]]]) -> None:
        info, offered = self._client.server_info or {}, self._client.capabilities
        title = f"{info.get('name', 'a nameless server')} {info.get('version', '')}".strip()
        self._findings.server = f"{title}, protocol {self._client.revision}"
        if not offered.keys() & {"tools", "resources", "prompts"}:
            self._findings.warnings.append("it declares no tools, resources or prompts, so hosts will ask for none")
        names = self._check_tools() if "tools" in offered else []
        for capability, method, noun in _LISTINGS:
            if capability in offered:
                self._check_listing(method, noun)
        for name, arguments in calls:
            if name in names:
                self._call(name, arguments)
                # A crash just after the reply would else pass for an exit on end of input.
                self._client.list_all("tools/list", timeout_s=self._timeout_s)
            else:
                remedy = suggestion(name, names, f"it has {', '.join(names) or 'none'}")
                self._findings.errors.append(f"the server lists no tool named {name!r}; {remedy}")

    def _restart_clock(self) -> None:
        self._processes.deadline = time.monotonic() + self._timeout_s

    def _check_tools(self) -> list[str]:
        self._restart_clock()
        tools, errors = self._client.tools(), self._findings.errors
        self._findings.counts["tool"] = len(tools)
        names: list[str] = []
        refused = defaultdict(list)
        for number, tool in enumerate(tools, 1):
            name = tool.get("name")
            if not (isinstance(name, str) and name):
                errors.append(f"tool number {number} has no name")
                continue
            names.append(name)
            errors += [f"tool {name!r}: {fault}" for fault in _tool_faults(tool, self._client.revision)]
            for refusal in host_refusals(tool):
                refused[refusal].append(name)
        errors += [f"{count} tools are named {name!r}" for name, count in Counter(names).items() if count > 1]
        self._findings.warnings += [f"{', '.join(which)}: {refusal}" for refusal, which in refused.items()]
        return names

    def _check_listing(self, method: str, noun: str) -> None:
        self._restart_clock()
        # No capability tells whether a server has templates.
        if noun == "resource template":
            error = self._client.request(method).error
            if error and error.get("code") == METHOD_NOT_FOUND:
                return
        items = self._client.list_all(method)
        self._findings.counts[noun] = len(items)
        for number, item in enumerate(items, 1):
            for key in _REQUIRED_TEXT[noun]:
                if not isinstance(item.get(key), str):
                    self._findings.errors.append(f"{noun} number {number} has no {key}")

    def _call(self, name: str, arguments: dict[str, Any]) -> None:
        self._restart_clock()
        try:
            refusal = _refusal(self._client.call_tool(name, arguments))
        except McpFault as fault:
            if fault.kind != "output_schema":
                raise
            self._findings.add_fault(fault)
            return
        if refusal is None:
            self._findings.called.append(name)
        else:
            self._findings.errors.append(f"the call to {name!r} failed: {shorten(refusal, 1000)}")


def _tool_faults(tool: Mapping[str, Any], revision: str) -> Iterator[str]:
    if "inputSchema" not in tool:
        yield "it has no inputSchema"
    for key in ("inputSchema", "outputSchema"):
        if key not in tool:
            continue
        schema = tool[key]
        if not isinstance(schema, dict):
            yield f"its {key} is not an object"
        elif faults := schema_faults(schema):
            yield from (f"its {key} is not valid: {fault}" for fault in faults)
        elif schema.get("type") != "object" and (key == "inputSchema" or revision not in STATELESS_REVISIONS):
            yield f'its {key} must have "type": "object"'
    for key, kind, noun in (("description", str, "text"), ("title", str, "text"), ("annotations", dict, "an object")):
        if key in tool and not isinstance(tool[key], kind):
            yield f"its {key} must be {noun}, or be left out"


def _refusal(reply: Reply) -> str | None:
    if reply.result is None:
        error = reply.error or {}
        return f"JSON-RPC error {error.get('code')}: {error.get('message')}"
    if not reply.result.get("isError"):
        return None
    texts = [str(block.get("text", "")) for block in objects_in(reply.result.get("content"))]
    return " ".join(texts).strip() or "isError is true"


def report_lines(findings: Findings, inspection: Inspection, secrets: Secrets, styler: Styler) -> Iterator[str]:
    if findings.server:
        counts = ", ".join(plural(count, noun) for noun, count in findings.counts.items())
        heading = f"{findings.server}: {counts}" if counts else findings.server
        yield one_line(secrets.hide(heading))
    for name in findings.called:
        yield f"called {one_line(name)}"
    for label, colour, texts in (("warning:", "yellow", findings.warnings), ("error:", "red", findings.errors)):
        for text in texts:
            yield f"{styler(label, colour, 'bold')} {sanitize(secrets.hide(text))}"
    if findings.errors:
        if findings.exit_code is not None:
            yield f"the server {describe_exit(findings.exit_code)}"
        for title, text in (("stderr", findings.stderr), ("wire", findings.transcript)):
            if text.strip():
                yield styler(f"{title}:", "bold")
                excerpt = shorten(secrets.hide(text.rstrip()), _EXCERPT_LENGTH)
                yield textwrap.indent(sanitize(excerpt), "    ")
    elif unchecked := _unchecked(inspection):
        yield f"not checked: {unchecked}"
    verdict = styler("failed", "red", "bold") if findings.errors else styler("passed", "green", "bold")
    yield f"{verdict}: {plural(len(findings.errors), 'error')}, {plural(len(findings.warnings), 'warning')}"


def _unchecked(inspection: Inspection) -> str:
    reasons = {} if inspection.calls else {"output_schema": "needs --call"}
    if inspection.launch.url:
        reasons |= dict.fromkeys(("stdout", "eof", "leaks"), "needs a command")
    reasons |= {name: "switched off" for name in CHECK_TITLES if not getattr(inspection.checks, name)}
    return ", ".join(f"{CHECK_TITLES[name]} ({reason})" for name, reason in reasons.items())


def host_refusals(tool: Mapping[str, Any]) -> Iterator[str]:
    """What the protocol allows in a tool's definition, and popular hosts refuse. Each ends with the remedy."""
    if not _PORTABLE_NAME.fullmatch(tool["name"]):
        yield "some hosts refuse a name outside [a-zA-Z0-9_-]{1,64}; rename the tool"
    inputs, outputs = tool.get("inputSchema"), tool.get("outputSchema")
    for word in _COMBINATORS:
        if isinstance(inputs, dict) and word in inputs:
            yield f"some hosts refuse {word} at the top of inputSchema; move it into a property"
    if isinstance(outputs, dict) and "draft-07" in str(outputs.get("$schema")):
        yield "some hosts refuse a draft-07 $schema in outputSchema; leave $schema out, or use 2020-12"
