"""A proxy before MongoDB, with planted bugs: `buggy_mongo.py PORT MONGODB-PORT BUG...`."""

import contextlib
import os
import socket
import socketserver
import struct
import sys
import threading

from assay.formats.docdb.comparing import leaves
from assay.formats.docdb.spellings import is_nan
from assay.protocols.mongo.bson import DateTime, Decimal128, Double, Int32, ObjectId, decode, encode

PORT, UPSTREAM, *BUGS = sys.argv[1:]
BODY = 21
WEDGED = threading.Event()


def operands(request, operator):
    return [leaf for path, leaf in leaves(request) if operator in path]


def with_gt_for_dates(value):
    if type(value) is list:
        return [with_gt_for_dates(item) for item in value]
    if type(value) is not dict:
        return value
    if type(value.get("$gte")) is DateTime:
        return {"$gt": value["$gte"]}
    return {name: with_gt_for_dates(item) for name, item in value.items()}


def answer(request, forward):
    if "wedge" in BUGS and "" in operands(request, "$split"):
        WEDGED.set()
    if WEDGED.is_set():
        threading.Event().wait()
    if "crash" in BUGS and any(type(one) in (Double, Decimal128) and is_nan(one) for one in operands(request, "$mul")):
        os._exit(3)
    if "hang-up" in BUGS and any(type(one) is Decimal128 for one in operands(request, "$mul")):
        raise ConnectionError
    if "no-old-dates" in BUGS and any(
        type(one) is DateTime and one.milliseconds < -1 for one in operands(request, "documents")
    ):
        return encode({"ok": Double.of(0.0), "code": Int32(2), "errmsg": "the date is too early"})
    if "reads-no-old-dates" in BUGS and DateTime(-62167219200000) in [leaf for _, leaf in leaves(request)]:
        return encode({"ok": Double.of(0.0), "code": Int32(2), "errmsg": "the date is too early"})
    if "read-only" in BUGS and "insert" in request:
        return encode({"ok": Double.of(0.0), "code": Int32(20), "errmsg": "it is read-only"})
    if "off-by-one" in BUGS and "filter" in request:
        request["filter"] = with_gt_for_dates(request["filter"])
    reply = forward(encode(request))
    if "garbled" in BUGS and any(type(one) is str and not one.isascii() for one in operands(request, "$concat")):
        return encode({"ok": Double.of(1.0), "text": "é"}).replace("é".encode(), b"\xc3\xc3")
    if "stamp" in BUGS:
        return encode(decode(reply) | {"stamp": ObjectId(os.urandom(12))})
    return reply


def receive(stream):
    header = stream.read(BODY)
    if len(header) < BODY:
        raise ConnectionError
    length, request_id = struct.unpack_from("<ii", header)
    return request_id, stream.read(length - BODY)


def framed(body, answers):
    return struct.pack("<iiiiIB", BODY + len(body), 1, answers, 2013, 0, 0) + body


class Handler(socketserver.StreamRequestHandler):
    def handle(self):
        with socket.create_connection(("127.0.0.1", int(UPSTREAM))) as link, contextlib.suppress(ConnectionError):
            replies = link.makefile("rb")

            def forward(body):
                link.sendall(framed(body, 0))
                return receive(replies)[1]

            while True:
                request_id, body = receive(self.rfile)
                self.wfile.write(framed(answer(decode(body), forward), request_id))


socketserver.ThreadingTCPServer.allow_reuse_address = True
socketserver.ThreadingTCPServer.daemon_threads = True
socketserver.ThreadingTCPServer(("127.0.0.1", int(PORT)), Handler).serve_forever()
