"""A database's reply: OP_MSG and BSON."""

import math
import re
import struct

from assay.formats.docdb.extjson import canonical_text, compact_text, parse_value
from assay.protocols.mongo import bson, connection
from assay.protocols.mongo.connection import pause_before_retry
from fuzz.scripted_socket import Socket
from fuzz.targets.extended_json import EVERY_TYPE
from fuzz.verdicts import refusal

PARSER = ["protocols/mongo/bson.py"]
EXAMPLES = None
RUNS = 20_000
_VALUES = parse_value(EVERY_TYPE, "seed")
_THROTTLED = '{"ok": 0.0, "code": 16500, "errmsg": "RetryAfterMs=5", "writeErrors": [{"code": 16500, "index": 0}]}'


def op_msg(document):
    return struct.pack("<iiiiIB", 21 + len(document), 9, 1, 2013, 0, 0) + document


def _fields(document):
    return bson.encode(document)[4:-1]


SEEDS = [_fields({name: value}) for name, value in _VALUES.items()]
SEEDS += [_fields(parse_value(_THROTTLED, "seed")), op_msg(bson.encode(_VALUES))]


def _mongo_reply(message):
    try:
        return connection._exchange(Socket(message), 1, b"", deadline=math.inf, while_waiting=lambda: None)
    except (OSError, connection.UnreadableReply):
        return None


def check(data):
    """Read as a whole message, and as the fields of a document, since a fuzzer rarely gets two lengths right."""
    _mongo_reply(data)
    document = struct.pack("<i", len(data) + 5) + data + b"\0"
    if (reply := _mongo_reply(op_msg(document))) is None:
        return
    assert bson.encode(reply) == document, "encoding it gives other bytes"
    pause = pause_before_retry({"find": "c"}, reply)
    assert pause is None or pause >= 0, "the pause is no length of time"
    value, problem = refusal(parse_value, canonical_text(reply), "reply.json")
    if problem:
        assert re.search("unsupported|name is empty", problem.message), f"its text is refused: {problem.message}"
    else:
        assert compact_text(value) == compact_text(reply), "its text reads as another value"
