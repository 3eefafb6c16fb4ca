"""A client of a workbench: a server that fronts other servers, grouped in toolboxes."""

import json
from collections.abc import Mapping
from typing import Any

from assay.compare.excerpts import excerpt
from assay.formats.mcp.outcomes import ExpectationFailed, StepOutcome, objects_in
from assay.protocols.mcp.client import Client

IDENTIFIER = ("toolbox", "server", "name")


def toolboxes_in(config_text: str) -> list[str]:
    """The names of a config's toolboxes: none, if it is too broken to say."""
    try:
        toolboxes = json.loads(config_text.removeprefix("\ufeff"))["toolboxes"]
    except (ValueError, LookupError, TypeError, RecursionError):
        return []
    return list(toolboxes) if isinstance(toolboxes, dict) else []


class Workbench:
    """Opens a workbench's toolboxes, and remembers their tools."""

    def __init__(self, client: Client) -> None:
        self.opened: dict[str, list[dict[str, Any]]] = {}
        """The tools of each toolbox that has been opened."""
        self._client = client

    def open(self, toolbox: str, timeout_s: float | None) -> StepOutcome:
        outcome = StepOutcome(*self._client.call_tool("open_toolbox", {"toolbox": toolbox}, timeout_s=timeout_s))
        if not outcome.failed:
            answer = outcome.json()
            if not (isinstance(answer, dict) and isinstance(answer.get("tools"), list)):
                raise ExpectationFailed(f"the answer has no list of tools: {excerpt(answer)}")
            outcome.items = self.opened[toolbox] = objects_in(answer["tools"])
        return outcome

    def definition(self, identifier: Mapping[str, Any], timeout_s: float | None) -> dict[str, Any]:
        """A tool's definition, as `open_toolbox` gives it. Opens the toolbox if no step has."""
        toolbox = identifier["toolbox"]
        if toolbox not in self.opened:
            outcome = self.open(toolbox, timeout_s)
            if outcome.failed:
                raise ExpectationFailed(f"opening the toolbox gave {outcome.describe()}")
        for tool in self.opened[toolbox]:
            if all(tool.get(part) == identifier[part] for part in IDENTIFIER):
                return tool
        known = [name_of(tool) for tool in self.opened[toolbox]]
        raise ExpectationFailed(f"there is no such tool; the toolbox has {excerpt(known)}")


def name_of(identifier: Mapping[str, Any]) -> str:
    return "/".join(str(identifier.get(part, "?")) for part in IDENTIFIER)
