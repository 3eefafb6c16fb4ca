"""The planning flow: collect, resolve, mask, freeze; then select."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Callable, Container, Sequence
from typing import TYPE_CHECKING

from assay.files.exceptions import as_error, plugin_errors
from assay.files.paths import CONFIG_NAME, absolute, address, from_here, nearest_with, relative, within
from assay.model.problems import AssayError, Problem, suggestion
from assay.model.request import Request
from assay.model.specs import OTHER_SHARD, Masked, Mode, Plan, Suite, TestSpec
from assay.plan import select
from assay.plan.collector import Collector
from assay.plan.filters import Filter, filters_of
from assay.plan.loading import Loaded, load_sources, stamp_of
from assay.plan.places import Place, find_places, match_places, vanished
from assay.plan.resolve import Graph, spread_masks
from assay.plan.sources import Source

if TYPE_CHECKING:
    import pluggy

    from assay.process.fork_server import ForkServer


@dataclasses.dataclass(eq=False, repr=False)
class Found:
    """Everything that was collected, frozen but not yet chosen from."""

    suites: dict[str, Suite] = dataclasses.field(default_factory=dict)
    specs: list[TestSpec] = dataclasses.field(default_factory=list)
    masks: dict[str, str] = dataclasses.field(default_factory=dict)
    problems: list[tuple[str | None, Problem, bool]] = dataclasses.field(default_factory=list)
    """Each with the path of the suite that it concerns, and whether it is an error."""


class Planner:
    def __init__(
        self,
        request: Request,
        plugins: pluggy.PluginManager,
        fork_server: ForkServer,
        *,
        filters: Sequence[Filter],
        refusal: Filter,
        join_project: Callable[[str], None],
    ) -> None:
        """`filters` are the formats' own. `refusal` says why a case could never run here.

        `join_project` is given the folder of each other project whose tests are met.
        """
        self._join_project = join_project
        self._request = request
        self._places = find_places(request)
        self._filters = [*filters_of(request), *filters]
        self._plugins = plugins
        self._fork_server = fork_server
        self._refusal = refusal
        self.sources: dict[str, Source] = {}
        self._is_known: Callable[[Source], bool] = lambda source: False
        self._skipped_paths: Container[str] = ()

    def plan(self) -> Plan:
        return self._choose(self._find(self._places))

    def load(self, stored: Sequence[tuple[Suite, Sequence[TestSpec] | None]]) -> Plan:
        """Plan from cached specs, without a walk. A suite without specs, or that has changed, is collected afresh."""
        root = self._request.root
        stamps = {suite.path: suite.stamp for suite, specs in stored if specs is not None and suite.stamp}
        self._is_known = lambda source: stamps.get(source.path) == stamp_of(source)
        found = self._find([Place(suite.path, absolute(suite.path, root), suite.base or root) for suite, _ in stored])
        for suite, specs in stored:
            if suite.path not in found.suites:
                found.suites[suite.path] = suite
                found.specs += specs or ()
        return self._choose(found)

    @property
    def has_filters(self) -> bool:
        return bool(self._filters)

    def holds_suite(self, suite: Suite) -> bool:
        """Whether an argument points at the whole of a suite."""
        return any(place.holds_suite(self._request.root, suite) for place in self._places)

    def survey(
        self,
        stored: Sequence[tuple[Suite, Sequence[TestSpec]]],
        unchanged: Sequence[tuple[Suite, Sequence[TestSpec]]],
        skipped_paths: Container[str],
    ) -> tuple[list[Suite], list[TestSpec]]:
        """The suites, in the search's order, and the specs that the request points at, for a look at their results.

        Those in `stored` are not collected again, and come last. Nor are those in `unchanged`, which count only if the
        search meets them. It does not enter `skipped_paths`. Nothing is brought along.
        """
        kept = {suite.path for suite, _ in stored}
        reused = {suite.path for suite, _ in unchanged}
        met: dict[str, None] = {}

        def is_known(source: Source) -> bool:
            if source.path not in kept:
                met[source.path] = None
            return source.path in kept or source.path in reused

        self._is_known = is_known
        self._skipped_paths = skipped_paths
        found = self._find(self._places)
        for suite, specs in (*stored, *unchanged):
            if suite.path in kept or suite.path in met:
                found.suites[suite.path] = suite
                found.specs += specs
        asked, paths = self._asked_for(found)
        specs = [s for s in asked if s.id not in found.masks and not any(judge(s) for judge in self._filters)]
        return [found.suites[path] for path in {**met, **found.suites} if path in paths], specs

    def _find(self, places: Sequence[Place]) -> Found:
        found = Found()
        loaded = self._collect(places, found)
        graph = self._resolve(loaded)
        by_name = any(p.name or p.ids for p in places) and any(spec.draft.depends_on for spec in graph.specs)
        if graph.needs_whole_tree or by_name:
            # What the cases that were asked for depend on may lie anywhere in the tree.
            loaded += self._collect([Place("", base, base) for base in {place.base for place in places}], Found())
            graph = self._resolve(loaded)
        with plugin_errors("a plugin failed in assay_resolve_modifyitems"):
            self._plugins.hook.assay_resolve_modifyitems(specs=graph.specs)
        spread_masks(graph.specs)
        for suite, _, warnings, error in loaded:
            found.suites[suite.path] = suite
            found.problems += [(suite.path, warning, False) for warning in warnings]
            if error:
                found.problems.append((suite.path, error, True))
        found.problems += [(spec.suite.path, problem, True) for spec, problem in graph.errors]
        for spec in graph.specs:
            try:
                found.specs.append(spec.freeze())
            except TypeError as error:
                raise as_error(error, f"{spec.name} cannot be frozen") from None
            if spec.mask:
                found.masks[spec.id] = spec.mask
        return found

    def _resolve(self, loaded: Sequence[Loaded]) -> Graph:
        graph = Graph(loaded)
        with plugin_errors("a plugin failed in assay_resolvestart"):
            self._plugins.hook.assay_resolvestart(specs=graph.specs, request=self._request)
        graph.link()
        return graph

    def _collect(self, places: Sequence[Place], found: Found) -> list[Loaded]:
        collector = Collector(self._request)
        collector.skipped_paths = self._skipped_paths
        with plugin_errors("a plugin failed in assay_collectstart"):
            self._plugins.hook.assay_collectstart(collector=collector)
        collector.walk(places)
        self._join_other_projects(collector, places)
        with plugin_errors("a plugin failed in assay_collect_modifyitems"):
            self._plugins.hook.assay_collect_modifyitems(collector=collector)
        found.problems += [(None, problem, True) for problem in collector.errors]
        found.problems += [(None, problem, False) for problem in collector.warnings]
        sources = [
            source for source in collector.sources if source.path not in self.sources and not self._is_known(source)
        ]
        self.sources.update((source.path, source) for source in sources)
        return _with_distinct_names(load_sources(sources, self._request, self._fork_server), self._request.root)

    def _join_other_projects(self, collector: Collector, places: Sequence[Place]) -> None:
        """Before any of their files is loaded. The tests of one that cannot be joined are left alone."""
        # A link may lead into one.
        paths = {os.path.realpath(source.file) for source in collector.sources}
        paths.update(os.path.realpath(place.path) for place in places)
        above = {nearest_with(CONFIG_NAME, path) for path in paths if not within(path, self._request.root)}
        above.update(nearest_with(CONFIG_NAME, place.path) for place in places)
        for folder in sorted(collector.projects.union(filter(None, above))):
            if os.path.samefile(folder, self._request.root):
                continue
            try:
                self._join_project(folder)
            except AssayError as error:
                collector.errors.append(error.problem)
                collector.sources = [source for source in collector.sources if not _lies_in(source, folder)]

    def _choose(self, found: Found) -> Plan:
        """Of all that was found, what the arguments and filters ask for, and what that needs."""
        asked, suites_asked = self._asked_for(found)
        self._check_request(found, asked)

        left_out = {spec.id: Masked(spec, found.masks[spec.id]) for spec in asked if spec.id in found.masks}
        for judge in self._filters:
            for spec in asked:
                if reason := judge(spec):
                    left_out[spec.id] = Masked(spec, reason, filtered=True)
        wanted = [spec.id for spec in asked if spec.id not in left_out]
        ids = select.with_prerequisites(found.specs, wanted)
        unmasked = [spec for spec in found.specs if spec.id not in found.masks]
        specs = [spec for spec in unmasked if spec.id in ids]
        for spec in specs:
            left_out.pop(spec.id, None)
        if self._request.shard:
            ours = select.shard(specs, *self._request.shard)
            left_out |= {spec.id: Masked(spec, OTHER_SHARD, filtered=True) for spec in specs if spec.id not in ours}
            specs = [spec for spec in specs if spec.id in ours]

        suites_asked |= {spec.suite for spec in specs}
        problems = dict.fromkeys(
            (problem, is_error) for path, problem, is_error in found.problems if path is None or path in suites_asked
        )
        storable = list(map(self._request.secrets.hide_in_spec, unmasked))
        incomplete = {spec.suite for spec in found.specs if spec.id in found.masks}
        incomplete |= {spec.suite for spec, stored in zip(unmasked, storable, strict=True) if stored is not spec}
        return Plan(
            root=self._request.root,
            specs=tuple(specs),
            masked=tuple(left_out.values()),
            suites=tuple(suite for suite in found.suites.values() if suite.path in suites_asked),
            errors=tuple(problem for problem, is_error in problems if is_error),
            warnings=tuple(problem for problem, is_error in problems if not is_error),
            mode=self._mode(found, asked),
            brought_along=frozenset(ids.difference(wanted)),
            collected=tuple(storable),
            incomplete_suites=frozenset(incomplete),
            collect_options=self._request.collect_options,
            oversized=self._oversized(specs),
        )

    def _check_request(self, found: Found, asked: Sequence[TestSpec]) -> None:
        """Add a problem for each selected case that is gone, and each time limit that is for no case."""
        found.problems += [(None, gone, True) for gone in vanished(self._request.selections, asked)]
        for key in self._request.timeouts.keys() - {"all", "default", "multiplier", "session", "queue"}:
            if not any(key in spec.tags for spec in asked):
                found.problems.append((None, Problem(f"--timeout {key}= has no effect: no case has that tag"), False))

    def _asked_for(self, found: Found) -> tuple[list[TestSpec], set[str]]:
        """The specs that the arguments point at, and the paths of the suites whose problems matter."""
        specs, suites, answered = match_places(self._places, self._request.root, found.suites, found.specs)
        for place in self._places:
            if place.argument and place.argument not in answered and not place.ids:
                if place.case is not None:
                    raise AssayError(f"there is no case {place.argument!r}", help="run `assay list` to see every name")
                if place.name:
                    raise self._unknown_name(place.argument, found)
                # Alone it means that nothing runs. Beside others it would be lost in a green run.
                found.problems.append((None, Problem("holds no tests", place.argument), bool(answered)))
        return specs, suites

    def _unknown_name(self, argument: str, found: Found) -> AssayError:
        root = self._request.root
        known = [address(root, found.suites[spec.suite], spec.name) for spec in found.specs]
        for place in self._places:
            if place.argument == argument and os.access(place.path, os.R_OK):
                known += [os.path.join(place.path, name) for name in os.listdir(place.path)]
        remedy = suggestion(argument, map(from_here, known), "run `assay list` to see every name")
        return AssayError(f"there is no path or case named {argument!r}", help=remedy)

    def _oversized(self, specs: Sequence[TestSpec]) -> dict[str, str]:
        reasons = {spec.id: reason for spec in specs if (reason := self._refusal(spec))}
        if not reasons:
            return {}
        names = {spec.id: spec.name for spec in specs}
        for dependent, cause in select.with_dependents(specs, list(reasons), in_groups=True).items():
            reasons.setdefault(dependent, f"depends on {names[cause]}, which does not fit the pool")
        return reasons

    def _mode(self, found: Found, asked: Sequence[TestSpec]) -> Mode:
        request = self._request
        if self._filters or request.shard or request.only != "all" or len(asked) < len(found.specs):
            return "selective"
        if len(self._places) > 1:
            return "batch"
        named = self._places[0].argument and relative(self._places[0].path, request.root) in found.suites
        return "single" if named and len(found.suites) == 1 else "all"


def _lies_in(source: Source, project: str) -> bool:
    return project in (nearest_with(CONFIG_NAME, path) for path in (source.file, os.path.realpath(source.file)))


def _with_distinct_names(loaded: list[Loaded], root: str) -> list[Loaded]:
    """Names from several paths outside the project may clash. If they do, start them further up."""
    bases = {entry.suite.base or root for entry in loaded}
    if len(bases) < 2:
        return loaded
    placed = {(draft.name, entry.suite.base) for entry in loaded for draft in entry.drafts}
    if len(placed) == len({name for name, _ in placed}):
        return loaded
    common = os.path.commonpath(bases)
    renamed = []
    for entry in loaded:
        suite = entry.suite
        for draft in entry.drafts:
            draft.name = relative(address(root, suite, draft.name), common)
        name = relative(address(root, suite, suite.name), common)
        renamed.append(entry._replace(suite=dataclasses.replace(suite, name=name, base=common)))
    return renamed
