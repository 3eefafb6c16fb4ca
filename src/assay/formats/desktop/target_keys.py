"""The keys of `[targets.NAME]` that name another tool server."""

import re

from assay import Key
from assay.files.toml import Table


def _check_tools(target: Table) -> None:
    tools = target.text_or_texts("desktop_tools")
    if isinstance(tools, str) and not re.match(r"https?://.|\$\{", tools):
        raise target.error("desktop_tools", "must be an http(s) URL, or a command", 'write a command as ["a", "b"]')


def _check_headers(target: Table) -> None:
    if target.table("desktop_headers").names() and not isinstance(target.text_or_texts("desktop_tools"), str):
        raise target.error("desktop_headers", "needs a URL in desktop_tools")


def _check_private(target: Table) -> None:
    tools = target.text_or_texts("desktop_tools")
    if target.flag("desktop_private") and (isinstance(tools, str) or not tools):
        raise target.error("desktop_private", "needs a command in desktop_tools")


TARGET_KEYS = {
    "desktop_tools": Key(str | list, check=_check_tools),
    "desktop_headers": Key(dict, check=_check_headers),
    "desktop_private": Key(bool, check=_check_private),
}
