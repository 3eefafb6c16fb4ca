"""PROCESSORS and RESOURCE_GROUPS: what they add to a name, take from the pool, and tell the test."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from assay import NODES, Need, Request, Share
from assay.formats.ctest.listing import Test

_LAUNCHER = re.compile(r"(mpiexec|mpirun|srun|jsrun|lrun|aprun|ibrun|orterun|prterun|flux)([._-].*)?")
_COUNT_OPTIONS = ("-n", "-np", "-c", "--np")


def _groups(test: Test) -> list[list[Need]]:
    return [
        [Need(wanted[".type"], 1, wanted["slots"]) for wanted in group["requirements"]]
        for group in test.properties.get("RESOURCE_GROUPS", ())
    ]


def _processors(test: Test) -> int | None:
    if "PROCESSORS" in test.properties:
        return int(test.properties["PROCESSORS"])
    launched = False
    for word, following in zip(test.command, test.command[1:], strict=False):
        if launched and word in _COUNT_OPTIONS and re.fullmatch(r"[0-9]{1,9}", following):
            return int(following)
        launched = launched or bool(_LAUNCHER.fullmatch(os.path.basename(word)))
    return None


def parameters_of(test: Test) -> dict[str, int]:
    totals: Counter[str] = Counter()
    for group in _groups(test):
        for need in group:
            totals[need.type] += need.slots
    cpus = _processors(test)
    return dict(sorted({**({"cpus": cpus} if cpus else {}), **totals}.items()))


def needs_of(test: Test, request: Request) -> tuple[list[Need], list[int]]:
    """The needs, of which the groups' come first, and the size of each group."""
    # Without a resource specification, ctest runs the test and allocates nothing.
    specified = request.gpu_backend in ("nvidia", "amd") or any(set(node.resources) - {"cpus"} for node in request.pool)
    groups = _groups(test) if specified else []
    needs = [need for group in groups for need in group]
    if all(need.type != "cpus" for need in needs):
        # A test that wants more processors than there are gets them all.
        sizes = [sum(node.resources.get("cpus", {}).values()) for node in request.pool]
        needs.append(Need("cpus", max(1, min(_processors(test) or 1, max(sizes) if groups else sum(sizes)))))
    return needs + ([Need(NODES)] if groups else []), [len(group) for group in groups]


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
