"""Turning sources into unresolved specs, so that a bad one costs only itself."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import math
import os
import re
from collections.abc import Sequence
from hashlib import blake2b
from typing import TYPE_CHECKING, NamedTuple

from assay.files.exceptions import as_error
from assay.model.problems import AssayError, Problem
from assay.model.request import Request
from assay.model.secrets import Secrets
from assay.model.specs import Suite, UnresolvedSpec
from assay.plan import secret_names
from assay.plan.sources import Collection, Source
from assay.process.launch import last_line
from assay.process.limits import COLLECT_TIMEOUT_VARIABLE, collect_timeout, usable_cpus

if TYPE_CHECKING:
    from assay.process.fork_server import ForkServer
    from assay.process.processes import Processes

_MOST_IN_A_FORK = 50


class Loaded(NamedTuple):
    suite: Suite
    drafts: list[UnresolvedSpec]
    warnings: list[Problem]
    error: Problem | None


def load_sources(sources: Sequence[Source], request: Request, fork_server: ForkServer) -> list[Loaded]:
    fork_server.preload({module for source in sources for module in source.worker_modules})
    code = [source for source in sources if source.runs_code]
    isolated = iter(_load_isolated(code, request, fork_server) if code else ())
    loaded = [next(isolated) if source.runs_code else _load(source, request, None) for source in sources]
    for one in loaded:
        secret_names.learn_from(one.drafts, request.secrets)
    return [_without_secrets(one, request.secrets) for one in loaded]


def _without_secrets(loaded: Loaded, secrets: Secrets) -> Loaded:
    secret_names.rename(loaded.suite, loaded.drafts, secrets)
    warnings = list(map(secrets.hide_in_problem, loaded.warnings))
    error = loaded.error and secrets.hide_in_problem(loaded.error)
    return Loaded(secrets.hide_in_suite(loaded.suite), loaded.drafts, warnings, error)


def stamp_of(source: Source) -> str:
    try:
        stamp = None if source.runs_code else source.stamp()
    except OSError:
        stamp = None
    return "" if stamp is None else blake2b(ascii(stamp).encode(), digest_size=12).hexdigest()


def _load_isolated(sources: Sequence[Source], request: Request, fork_server: ForkServer) -> list[Loaded]:
    from assay.process.isolated import Outcome, call_isolated

    jobs = min(request.jobs, usable_cpus())
    loaded: dict[Source, Loaded] = {}

    def call(batches: Sequence[Sequence[Source]]) -> list[Outcome]:
        calls = [functools.partial(_load_each, batch, request) for batch in batches]
        outcomes = call_isolated(fork_server, calls, jobs, collect_timeout())
        for batch, outcome in zip(batches, outcomes, strict=True):
            if not outcome.failure:
                loaded.update(zip(batch, outcome.value, strict=True))
        return outcomes

    # A fork costs more than most files do. Those of a shared one that fails are tried again, each in its own.
    sharing = [source for source in sources if source.may_share_a_fork()]
    size = min(math.ceil(len(sharing) / jobs), _MOST_IN_A_FORK)
    if size > 1:
        call([sharing[start : start + size] for start in range(0, len(sharing), size)])
    rest = [source for source in sources if source not in loaded]
    for source, outcome in zip(rest, call([[source] for source in rest]), strict=True):
        if outcome.failure is None:
            continue
        last_words = last_line(request.secrets.hide(outcome.output))
        remedy = "loading should only declare tests"
        if "still running" in outcome.failure:
            remedy += f"; {COLLECT_TIMEOUT_VARIABLE}=SECONDS allows it longer"
        error = Problem(
            f"could not be loaded: {outcome.failure}{last_words and f'; its last output was {last_words!r}'}",
            source.path,
            help=remedy,
        )
        loaded[source] = Loaded(Collection(request, None).suite(source, error), [], [], error)
    return [loaded[source] for source in sources]


def _load_each(sources: Sequence[Source], request: Request, processes: Processes) -> list[Loaded]:
    return [_load(source, request, processes) for source in sources]


def _blaming(source: Source, error: Problem) -> Problem:
    if error.path and os.path.abspath(error.path) == source.file:
        return dataclasses.replace(error, path=source.path)
    return Problem(f"{error.message} (at {error.path}:{error.line})", source.path)


def _can_be_stored(identity: object) -> bool:
    return isinstance(identity, str) and (identity.isprintable() or not re.search("[\0\ud800-\udfff]", identity))


def _load(source: Source, request: Request, processes: Processes | None) -> Loaded:
    context = Collection(request, processes)
    drafts, error, stamp = [], None, stamp_of(source)
    try:
        with contextlib.chdir(".") if processes else contextlib.nullcontext():
            drafts = list(source.collect(context))
        for draft in drafts:
            if not isinstance(draft, UnresolvedSpec):
                raise AssayError(f"the {source.format} format gave {draft!r} where a spec belongs", source.path)
            if draft.id is not None and not _can_be_stored(draft.id):
                message = f"the {source.format} format gave {draft.name!r} the id {draft.id!r}"
                raise AssayError(message, source.path, help="an id is Unicode text without NUL characters")
    except (Exception, SystemExit) as raised:
        drafts, error = [], as_error(raised, "could not be loaded", source.file).problem
        if not isinstance(raised, AssayError):
            error = _blaming(source, error)
    # Here too, since what a source has learnt in a fork is known only there.
    hide = request.secrets.hide_in_problem
    error = error and hide(error)
    return Loaded(context.suite(source, error, stamp), drafts, list(map(hide, context.warnings)), error)
