"""What a server did wrong, as a fault of a search: its kind, and a cause without the input's own values."""

import re

from assay import Fault
from assay.protocols.mcp.faults import McpFault
from assay.protocols.mcp.rules.catalogue import explain, rule_of

_STDERR_SHOWN = 2000
_MOMENT = re.compile(r" (?:before it answered .*|while it was still needed|within .*)")
_VALUES = re.compile(r"""(?<!\w)'.*'|".*"|\[.*\]|\{.*\}|(?<![a-zA-Z])-?\d[\w.+-]*""")
# The innermost frame of Python's last traceback, and that of Node's and Go's or Rust's first.
_PYTHON_FRAME = re.compile(r'^[ |]+File "(?:.*/)?(.+)", line (\d+)', re.MULTILINE)
_OTHER_FRAME = re.compile(r"(?:^\s+at .*?|panicked at .*?|^\t\S*?)([\w.-]+\.\w+):(\d+)", re.MULTILINE)
_EXCEPTION = re.compile(r"^[ |]*([\w.]*(?:Error|Exception))\b", re.MULTILINE)
_FIELD = re.compile(r"outputSchema: at (\S+):")


def fault_of(fault: McpFault, tool: str, stderr: str) -> Fault:
    """`tool` is the one whose call was waiting for its answer, if any was."""
    detail = f"{explain(fault)}\n{stderr[-_STDERR_SHOWN:]}".strip()
    where = f"{tool}: " if tool else ""
    message = _MOMENT.sub("", fault.message)
    rule = rule_of(fault)
    match fault.kind:
        case "crash":
            # Two tools that die at one place have one bug.
            place = _place_of_crash(stderr)
            return Fault("crash", f"{message}: {place}" if place else where + message, detail)
        case "timeout":
            return Fault("hang", f"{where}the server does not answer", detail)
        case "leak" | "cleanup" | "eof":
            return Fault("leak", _VALUES.sub("#", re.sub(r" \(.*", "", message)), detail)
        case "stdout":
            return Fault("invalid output", "the server writes what is no protocol message to stdout", detail)
        case "output_schema":
            field = _FIELD.search(message)
            part = re.sub(r"\d+", "#", field[1]) if field else "the result"
            return Fault("invalid output", f"{where}{part} does not fit the outputSchema", detail)
    if fault.rule and rule:
        return Fault("broken rule", f"{where}{rule.id}", detail)
    return Fault("broken rule", where + _VALUES.sub("#", message.partition(": ")[0]), detail)


def _place_of_crash(stderr: str) -> str:
    frames = _PYTHON_FRAME.findall(stderr)[-1:] or _OTHER_FRAME.findall(stderr)[:1]
    if not frames:
        return ""
    exception = "".join(_EXCEPTION.findall(stderr)[-1:])
    return f"{exception} at {':'.join(frames[0])}".strip()
