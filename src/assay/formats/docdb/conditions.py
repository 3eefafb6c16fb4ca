"""What a case requires of the server: a range of versions, and a topology."""

import contextlib
import operator
import re
from dataclasses import dataclass

from assay import AssayError, Status, Verdict
from assay.formats.docdb.cursors import Document, Send
from assay.protocols.mongo.bson import Int32, number_in

_LONGEST_VERSION = 80
TOPOLOGIES = ("standalone", "replica-set", "sharded")
_COMPARISONS = {">=": operator.ge, "<=": operator.le, "==": operator.eq, "!=": operator.ne}
_COMPARISONS |= {">": operator.gt, "<": operator.lt}
_VERSION = r"[0-9]{1,9}(?:\.[0-9]{1,9}){0,3}"
_BOUND = rf" *({'|'.join(_COMPARISONS)}) *({_VERSION}) *"
VERSION_RANGE = re.compile(rf"{_BOUND}(?:,{_BOUND})*")


@dataclass(frozen=True, slots=True)
class Requires:
    version: str = ""
    """Such as `>=7.0,<9`."""
    topology: tuple[str, ...] = ()


def version_in(text: str) -> tuple[int, ...]:
    """The numbers with which `text` begins, if any."""
    found = re.match(_VERSION, text)
    return tuple(map(int, found[0].split("."))) if found else ()


def is_in_range(version: tuple[int, ...], bounds: str) -> bool:
    """Only as many numbers count as a bound has, so that `==8.0` and `<=8.0` hold for 8.0.4."""
    for sign, text in re.findall(_BOUND, bounds):
        bound = version_in(text)
        if not _COMPARISONS[sign]((*version, 0, 0, 0)[: len(bound)], bound):
            return False
    return True


class ServerFacts:
    """What a server says of itself. Each thing is asked for once."""

    def __init__(self) -> None:
        self._replies: dict[str, Document] = {}

    def version(self, ask: Send) -> str:
        text = self._reply_to("buildInfo", ask).get("version")
        return text[:_LONGEST_VERSION] if isinstance(text, str) else ""

    def topology(self, ask: Send) -> str:
        hello = self._reply_to("hello", ask) or self._reply_to("isMaster", ask)
        if not hello:
            return ""
        if hello.get("msg") == "isdbgrid":
            return "sharded"
        return "replica-set" if "setName" in hello else "standalone"

    def unmet(self, requires: Requires, ask: Send) -> Verdict | None:
        """A server that will not say must not get out of a case by that, so the case is blocked and not skipped."""
        version = self.version(ask) if requires.version else ""
        topology = self.topology(ask) if requires.topology else ""
        if version_in(version) and not is_in_range(version_in(version), requires.version):
            return Verdict(Status.SKIP, f"requires version {requires.version}, and the server's is {version}")
        if topology and topology not in requires.topology:
            wanted = " or ".join(requires.topology)
            return Verdict(Status.SKIP, f"requires the topology {wanted}, and the server's is {topology}")
        if requires.version and not version_in(version):
            return Verdict(Status.BLOCKED, "not run: it requires a version, and the server's buildInfo gives none")
        if requires.topology and not topology:
            return Verdict(Status.BLOCKED, "not run: it requires a topology, and the server refuses hello and isMaster")
        return None

    def _reply_to(self, command: str, ask: Send) -> Document:
        if command not in self._replies:
            self._replies[command] = {}
            with contextlib.suppress(AssayError):
                reply = ask({command: Int32(1), "$db": "admin"})
                if number_in(reply.get("ok")) == 1:
                    self._replies[command] = reply
        return self._replies[command]
