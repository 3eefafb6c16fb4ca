"""A plan as `assay find` shows it."""

import os
from collections.abc import Iterator

from assay.files.paths import absolute, from_here
from assay.files.terminal import one_line, plural
from assay.model.specs import Plan


def with_ids(plan: Plan, *, graph: bool = False) -> Iterator[str]:
    """With `graph`, each case is followed by those that it depends on."""
    names = {spec.id: spec.name for spec in plan.collected}
    for spec in plan.specs:
        yield f"{spec.id[:7]}  {one_line(spec.name)}"
        for link in spec.dependencies if graph else ():
            yield f"  after {link.id[:7]}  {one_line(names.get(link.id, '(masked)'))}"
    for entry in plan.masked:
        if not entry.filtered:
            yield f"{entry.spec.id[:7]}  {one_line(entry.spec.name)}  (masked: {one_line(entry.reason)})"
    yield plural(len(plan.specs), "case")


def files(plan: Plan, *, in_full: bool) -> Iterator[str]:
    for path in sorted({os.path.normpath(absolute(spec.suite, plan.root)) for spec in plan.specs}):
        yield one_line(path if in_full else from_here(path))


def keywords(plan: Plan) -> Iterator[str]:
    return map(one_line, sorted({tag for spec in plan.specs for tag in spec.tags}))
