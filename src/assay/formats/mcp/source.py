"""A test file as a source. Every run loads this module, so reading one is imported on use."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable
from typing import Self

from assay import AssayError, Collection, Folder, Problem, Source, UnresolvedSpec
from assay.files.paths import relative, within
from assay.files.text import read_text

_SUFFIXES = (".mcp.yaml", ".mcp.yml", ".mcp.json")
_NEAR_SUFFIXES = (*(f"{suffix}.txt" for suffix in _SUFFIXES), ".mcp.jsonc", ".mcp.json5")


class McpFile(Source):
    """An MCP test file. It has no stamp: its settings may hold secrets, so its specs are never stored or reused."""

    format = "mcp"
    file_patterns = tuple(f"*{suffix}" for suffix in _SUFFIXES)
    worker_modules = ("assay.formats.mcp.policy",)

    def __init__(self, folder: Folder, file: str) -> None:
        super().__init__(folder, file)
        self.stem = os.path.splitext(os.path.splitext(file)[0])[0]
        """The file without `.mcp.yaml`."""
        self.name = relative(self.stem, folder.base)

    @classmethod
    def find(cls, folder: Folder) -> Iterable[Self]:
        for name, entry in folder.entries.items():
            if name.lower().endswith(_NEAR_SUFFIXES) and _has_tests(entry.path):
                remedy = f"end its name in one of {', '.join(_SUFFIXES)}"
                folder.refuse(Problem("looks like an MCP test file", relative(entry.path, folder.root), help=remedy))
        return [source for source in super().find(folder) if not _is_a_hosts_config(source.file)]

    def covers(self, path: str) -> bool:
        return path == self.file or within(path, self.stem)

    def collect(self, context: Collection) -> Iterable[UnresolvedSpec]:
        from assay.formats.mcp.loading import load

        specs = load(self, self.stem, context)
        if context.request.update and context.request.cluster:
            # They share one file of snapshots, and a file lock does not reach from one machine's copy to another's.
            for spec in specs:
                spec.locks = (self.path,)
        return specs


def _has_tests(file: str) -> bool:
    try:
        return bool(re.search(r'^tests:|"tests"\s*:', read_text(file, file), re.MULTILINE))
    except AssayError:
        return False


def _is_a_hosts_config(file: str) -> bool:
    """Whether this is a host's list of servers. Those are named like our files, and some have comments."""
    name = os.path.basename(file).lower()
    if not name.endswith(".json"):
        return False
    try:
        text = read_text(file, name)
        if name != ".mcp.json" and '"mcpServers"' not in text and '"servers"' not in text:
            return False
        top = json.loads(text)
    except (AssayError, ValueError, RecursionError):
        return name == ".mcp.json"
    if not isinstance(top, dict) or top.keys() & {"tests", "server"}:
        return False
    return name == ".mcp.json" or "mcpServers" in top or "servers" in top
