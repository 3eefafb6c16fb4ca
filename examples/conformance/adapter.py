"""A persistent runner for three parsers of IP addresses that come with Python. Its argument names one."""

import ipaddress
import json
import socket
import sys
from pathlib import Path

PARSERS = {
    "ipaddress": {
        4: lambda text: ipaddress.IPv4Address(text).packed,
        6: lambda text: ipaddress.IPv6Address(text).packed,
    },
    "inet_pton": {
        4: lambda text: socket.inet_pton(socket.AF_INET, text),
        6: lambda text: socket.inet_pton(socket.AF_INET6, text),
    },
    "inet_aton": {4: socket.inet_aton},
}


def reply_to(given: dict) -> dict:
    parse = PARSERS[sys.argv[1]].get(given["version"])
    if parse is None:
        return {"status": "skip", "error": f"it does not read version {given['version']}"}
    try:
        answer = parse(given["text"]).hex()
    except (ValueError, OSError):
        answer = "invalid"
    return {"status": "pass", "output": json.dumps(answer)}


for request in map(json.loads, sys.stdin):
    if request["command"] == "test":
        reply = reply_to(json.loads(Path(request["input_file"]).read_bytes()))
        print(json.dumps({"scenario": request["scenario"], **reply}), flush=True)
