"""ENVIRONMENT and ENVIRONMENT_MODIFICATION."""

import json
from collections.abc import Mapping, Sequence

from assay import BrokenTest

# Modifications may hold secrets too, so they travel in the one field of a spec that is never stored.
_MODIFICATIONS = "ASSAY_CTEST_MODIFICATIONS"
_SEPARATORS = {"string": "", "path_list": ":", "cmake_list": ";"}


def pack(settings: Sequence[str], modifications: Sequence[str]) -> dict[str, str]:
    """A spec's `env`. A setting without `=` unsets its variable."""
    last = {name: value if equals else None for name, equals, value in (text.partition("=") for text in settings)}
    steps = [f"{name}=unset:" for name, value in last.items() if name and value is None] + list(modifications)
    env = {name: value for name, value in last.items() if name and value is not None}
    return env | ({_MODIFICATIONS: json.dumps(steps)} if steps else {})


def modified(packed: Mapping[str, str]) -> dict[str, str]:
    env = dict(packed)
    for number, step in enumerate(json.loads(env.pop(_MODIFICATIONS, "[]")), 1):
        name, _, change = step.partition("=")
        operation, colon, value = change.partition(":")
        kind, _, end = operation.rpartition("_")
        if colon and operation == "set":
            env[name] = value
        elif colon and operation == "reset" and name in packed:
            env[name] = packed[name]
        elif colon and operation in ("unset", "reset"):
            env.pop(name, None)
        elif colon and kind in _SEPARATORS and end in ("append", "prepend"):
            parts = [env[name], value] if env.get(name) else [value]
            env[name] = _SEPARATORS[kind].join(parts if end == "append" else reversed(parts))
        else:
            remedy = "write NAME=OP:VALUE, with an OP from `cmake --help-property ENVIRONMENT_MODIFICATION`"
            raise BrokenTest(f"entry {number} of ENVIRONMENT_MODIFICATION has no known operation", help=remedy)
    return env
