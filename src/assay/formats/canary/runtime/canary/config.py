"""The settings and options of the run."""

from __future__ import annotations

from canary._instance import current_lock

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Stands in for the lock while files are collected.
collecting: dict[str, Any] = {}


def get(path: str, default: Any = None) -> Any:
    """The value of `a:b`, from `-c a:b:value`, `.canary/config.yaml` or a plugin."""
    value = (collecting or current_lock() or {}).get("config", {})
    for key in path.split(":"):
        if not isinstance(value, dict) or key not in value:
            return default
        value = value[key]
    return value


def getoption(name: str, default: Any = None) -> Any:
    return (collecting or current_lock() or {}).get("options", {}).get(name, default)
