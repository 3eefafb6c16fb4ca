"""The protocol's revisions, methods and error codes."""

from typing import Any

Json = dict[str, Any]

# Oldest first.
HANDSHAKE_REVISIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
STATELESS_REVISIONS = ("2026-07-28",)
REVISIONS = HANDSHAKE_REVISIONS + STATELESS_REVISIONS

BATCHING_REVISION = "2025-03-26"
META_PREFIX = "io.modelcontextprotocol/"
HEADER_MISMATCH = -32020
UNSUPPORTED_REVISION = -32022
METHOD_NOT_FOUND = -32601
# Least severe first.
LOG_LEVELS = ("debug", "info", "notice", "warning", "error", "critical", "alert", "emergency")


# Each with the key of the list in its result.
LIST_KEYS = {
    "tools/list": "tools",
    "resources/list": "resources",
    "resources/templates/list": "resourceTemplates",
    "prompts/list": "prompts",
}
# Each with what it lists, as a test names that.
LIST_SUBJECTS = {method: method.split("/")[-2] for method in LIST_KEYS}
# Each with the capability that the client declares for it.
QUESTIONS = {"elicitation/create": "elicitation", "sampling/createMessage": "sampling", "roots/list": "roots"}


def object_at(members: Json, key: str) -> Json:
    """A member that should be an object. Anything else, as can pass with the `replies` check off, reads as empty."""
    value = members.get(key)
    return value if isinstance(value, dict) else {}
