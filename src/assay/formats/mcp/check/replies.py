"""What probes send that no server has, and how they judge an error."""

import json
import textwrap

from assay.protocols.mcp.client import Reply

INVALID_PARAMS = -32602
UNKNOWN_METHOD = "assay/no-such-method"
UNKNOWN_NAME = "assay-no-such-name"
UNKNOWN_URI = "assay-no-such-scheme://no-such-resource"
UNKNOWN_REVISION = "1999-01-01"

_QUOTED_CHARACTERS = 200


def describe(reply: Reply) -> str:
    if reply.error is not None:
        text = f"the error {reply.error.get('code')}: {reply.error.get('message')}"
    elif reply.result is not None:
        text = f"the result {json.dumps(reply.result)}"
    else:
        text = "no reply"
    # Cut at a blank, so that no start of a secret is left.
    return textwrap.shorten(text, _QUOTED_CHARACTERS, placeholder=" ...")


def code_of(reply: Reply) -> object:
    return (reply.error or {}).get("code")


def unless_error(what: str, reply: Reply, *codes: int) -> str | None:
    """What is wrong with a reply that should be an error, with one of the codes if any are given."""
    if reply.error is not None and (not codes or code_of(reply) in codes):
        return None
    expected = f"the error {codes[0]}" if codes else "an error"
    return f"{what} should get {expected}, and got {describe(reply)}"


def unless_result(what: str, reply: Reply) -> str | None:
    return f"{what} got {describe(reply)}" if reply.result is None else None
