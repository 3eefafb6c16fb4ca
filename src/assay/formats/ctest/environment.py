"""What a test is given: its share of the pool, and its variables."""

import json
import os
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from assay import NODES, BrokenTest, Need, Request, Share
from assay.formats.ctest.listing import ListedTest

_LAUNCHER = re.compile(r"(mpiexec|mpirun|srun|jsrun|lrun|aprun|ibrun|orterun|prterun|flux)([._-].*)?")
_COUNT_OPTIONS = ("-n", "-np", "-c", "--np")


def _groups(test: ListedTest) -> list[list[Need]]:
    return [
        [Need(wanted[".type"], 1, wanted["slots"]) for wanted in group["requirements"]]
        for group in test.properties.get("RESOURCE_GROUPS", ())
    ]


def processors_of(test: ListedTest) -> int | None:
    if "PROCESSORS" in test.properties:
        return int(test.properties["PROCESSORS"])
    launched = False
    for word, following in zip(test.command, test.command[1:], strict=False):
        if launched and word in _COUNT_OPTIONS and re.fullmatch(r"[0-9]{1,9}", following):
            return int(following)
        launched = launched or bool(_LAUNCHER.fullmatch(os.path.basename(word)))
    return None


def parameters_of(test: ListedTest) -> dict[str, int]:
    totals: Counter[str] = Counter()
    for group in _groups(test):
        for need in group:
            totals[need.type] += need.slots
    cpus = processors_of(test)
    if cpus:
        totals.setdefault("cpus", cpus)
    return dict(sorted(totals.items()))


def needs_of(test: ListedTest, request: Request) -> tuple[list[Need], list[int]]:
    """The needs, of which the groups' come first, and the size of each group."""
    # Without a resource specification, ctest runs the test and allocates nothing.
    specified = request.gpu_backend in ("nvidia", "amd") or any(set(node.resources) - {"cpus"} for node in request.pool)
    groups = _groups(test) if specified else []
    needs = [need for group in groups for need in group]
    if all(need.type != "cpus" for need in needs):
        # A test that wants more processors than there are gets them all.
        sizes = [sum(node.resources.get("cpus", {}).values()) for node in request.pool]
        available = max(sizes) if groups else sum(sizes)
        wanted = processors_of(test) or 1
        if not available:
            # Batch jobs are as large as their cases need.
            available = wanted
        needs.append(Need("cpus", max(1, min(wanted, available))))
    if groups:
        needs.append(Need(NODES))
    return needs, [len(group) for group in groups]


def group_variables(sizes: Sequence[int], shares: Sequence[Share]) -> dict[str, str]:
    variables = {"CTEST_RESOURCE_GROUP_COUNT": str(len(sizes))} if sizes else {}
    remaining = iter(shares)
    for number, size in enumerate(sizes):
        by_type: defaultdict[str, list[str]] = defaultdict(list)
        for _, share in zip(range(size), remaining, strict=False):
            by_type[share.type].append(f"id:{share.id},slots:{share.slots}")
        prefix = f"CTEST_RESOURCE_GROUP_{number}"
        variables[prefix] = ",".join(sorted(by_type))
        variables |= {f"{prefix}_{kind.upper()}": ";".join(parts) for kind, parts in by_type.items()}
    return variables


# Modifications may hold secrets too, so they travel in the one field of a spec that is never stored.
_MODIFICATIONS = "ASSAY_CTEST_MODIFICATIONS"
_SEPARATORS = {"string": "", "path_list": ":", "cmake_list": ";"}


def packed_environment(settings: Sequence[str], modifications: Sequence[str]) -> dict[str, str]:
    """A spec's `env`. A setting without `=` unsets its variable."""
    last: dict[str, str | None] = {}
    for setting in settings:
        name, equals, text = setting.partition("=")
        last[name] = text if equals else None
    steps = [f"{name}=unset:" for name, value in last.items() if name and value is None] + list(modifications)
    env = {name: value for name, value in last.items() if name and value is not None}
    if steps:
        env[_MODIFICATIONS] = json.dumps(steps)
    return env


def modified_environment(packed: Mapping[str, str]) -> dict[str, str]:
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
