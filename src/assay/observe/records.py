"""Putting a run's observations together into a record for each result."""

import fnmatch
import graphlib
import os
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from assay.model.observations import CHANGED_MEANWHILE, SPECIAL_FILE, Input, Observation, Record, Use
from assay.model.request import Request
from assay.model.results import NOT_REUSABLE, Key, Result
from assay.model.specs import Plan, TestSpec
from assay.observe.states import States, digest_of, look_at
from assay.observe.variables import variables_now
from assay.plan.fingerprints import Fingerprints
from assay.plan.select import group_key


class Circumstances:
    """What a record rests on that no worker sees. Make it before any case runs."""

    def __init__(self, request: Request, plan: Plan) -> None:
        self.states = States(request.root, request.own_files)
        self.variables = variables_now(request)
        self._declared = request.declared_inputs
        self._trees: dict[str, Input] = {}
        # As trees, so that links are followed afresh at each check.
        self.of_plugins = [self._input(Use.TREE, path) for path in request.read_by_plugins if not os.path.isdir(path)]
        members = defaultdict[Hashable, list[str]](list)
        for spec in plan.specs:
            if spec.group and spec.group.stateful:
                members[group_key(spec)].append(spec.id)
        self._members = {key: digest_of(" ".join(ids).encode()) for key, ids in members.items()}
        self.fingerprints = self._take_fingerprints(request, plan)

    def _input(self, use: Use, path: str) -> Input:
        whole = self.states.absolute(path)
        return use.value, self.states.relative(path), self.states.state(use, whole, look_at(whole))

    def declared_paths(self, spec: TestSpec) -> list[str]:
        lines = (line for line in self._declared if fnmatch.fnmatchcase(spec.name, line.pattern))
        return sorted({path for line in lines for path in line.paths})

    def declared_inputs(self, spec: TestSpec) -> list[Input]:
        """As they were when first asked for."""
        paths = self.declared_paths(spec)
        for path in paths:
            if path not in self._trees:
                self._trees[path] = self._input(Use.TREE, path)
        return [self._trees[path] for path in paths]

    def _take_fingerprints(self, request: Request, plan: Plan) -> dict[Key, str]:
        """Each case's, with the cases that share its state and the inputs that are declared for it."""
        specs = {spec.id: spec for spec in plan.specs}
        needs = {spec.id: [link.id for link in spec.dependencies if link.link.is_needed] for spec in plan.specs}
        order = graphlib.TopologicalSorter(needs).static_order() if any(needs.values()) else specs
        fingerprints = Fingerprints(request)
        taken: dict[Key, str] = {}
        for spec in filter(None, map(specs.get, order)):
            declared = self.declared_paths(spec) if self._declared else []
            members = self._members.get(group_key(spec), "") if spec.group else ""
            with_files = bool(declared) or not spec.inputs_are_a_guess
            for target in request.target_names:
                upstream = [taken.get((identity, target), "") for identity in needs[spec.id]]
                others = [*upstream, members, *declared]
                taken[spec.id, target] = fingerprints.of(spec, target, others, with_files=with_files)
        return taken


@dataclass(slots=True)
class _Part:
    """All the observations with one id."""

    inputs: list[Input] = field(default_factory=list)
    created: list[str] = field(default_factory=list)
    new: dict[str, str] = field(default_factory=dict)
    listens: list[str] = field(default_factory=list)
    connects: list[str] = field(default_factory=list)
    is_of_a_worker: bool = False
    obstacle: str = ""


class RecordMaker:
    def __init__(self, circumstances: Circumstances, earlier: Mapping[Key, Record]) -> None:
        """`earlier` has the records of the results that this run reuses."""
        self._circumstances = circumstances
        self._earlier = earlier
        self._parts: dict[str, _Part] = {}
        self._inputs: dict[Input, Input] = {}
        self._sets: dict[tuple[Input, ...], tuple[Input, ...]] = {}
        self._whole: dict[str, tuple[Input, ...]] = {}
        self._still_holds: dict[Input, bool] = {}

    def add(self, observation: Observation) -> None:
        part = self._parts.setdefault(observation.id, _Part(is_of_a_worker=observation.is_of_a_worker))
        # Most of a case's inputs are every other's too, so each is kept once.
        part.inputs += [self._inputs.setdefault(input, input) for input in observation.inputs]
        part.created += observation.created
        part.new.update(observation.new)
        part.listens += observation.listens
        part.connects += observation.connects
        part.obstacle = part.obstacle or observation.obstacle

    def records(self, specs: Sequence[TestSpec], results: Iterable[Result]) -> dict[Key, Record | None]:
        """For each case that ran. None for one of which nothing is known."""
        by_id = {spec.id: spec for spec in specs}
        ran = {result.key: result for result in results if not (result.is_fixture or result.reused)}
        self._users = Counter(name for result in ran.values() for name in result.observed_in)
        self._uses = Counter(input for part in self._parts.values() for input in part.inputs)
        self._all_listens = {place for part in self._parts.values() for place in part.listens}
        records: dict[Key, Record | None] = {}
        served_by: dict[Key, set[str]] = {}
        # A dependency has ended before its dependents start.
        for result in sorted(ran.values(), key=lambda result: result.started):
            spec = by_id[result.id]
            needed = [(link.id, result.target) for link in spec.dependencies if link.link.is_needed]
            names = served_by[result.key] = set(result.observed_in).union(*(served_by.get(key, ()) for key in needed))
            if result.observed_in and names <= self._parts.keys():
                upstream = [records.get(key) if key in ran else self._earlier.get(key) for key in needed]
                records[result.key] = self._record(spec, result, [self._parts[name] for name in names], upstream)
            else:
                records[result.key] = None
        return records

    def _record(
        self, spec: TestSpec, result: Result, involved: Sequence[_Part], upstream: Sequence[Record | None]
    ) -> Record:
        circumstances = self._circumstances
        declared = [self._if_unchanged(input) for input in circumstances.declared_inputs(spec)]
        parts = [self._parts[name] for name in result.observed_in]
        own: list[Input] = list(declared)
        shared: list[Sequence[Input]] = [circumstances.variables, circumstances.of_plugins]
        for name, part in zip(result.observed_in, parts, strict=True):
            # What a fixture made for its cases follows from that fixture's own inputs.
            made = {path for other in parts if other is not part for path in other.created}
            inputs = _without(part, made, special_files=bool(declared))
            if self._users[name] == 1:
                self._divide(inputs, own, shared)
            elif len(inputs) == len(part.inputs):
                shared.append(self._whole_set(name))
            else:
                shared.append(self._as_set(inputs))
        obstacle = "" if declared else self._obstacle(parts, involved)
        if result.digest == NOT_REUSABLE:
            obstacle = "its format has it run every time"
        for record in upstream:
            if record is None or record.obstacle:
                obstacle = obstacle or "a case that it depends on cannot be reused"
            else:
                shared += [self._as_set(record.own), *record.shared]
        fingerprint = circumstances.fingerprints[result.key]
        # Dependents read its directory, which a later run that is not observed may fill from other inputs.
        if result.directory:
            fingerprint += f"@{result.started}"
        distinct = {id(inputs): inputs for inputs in shared if inputs}
        return Record(fingerprint, str(result.status), obstacle, own, list(distinct.values()))

    def _if_unchanged(self, input: Input) -> Input:
        if input not in self._still_holds:
            self._still_holds[input] = self._circumstances.states.holds(input)
        return input if self._still_holds[input] else (input[0], input[1], CHANGED_MEANWHILE)

    def _obstacle(self, parts: Sequence[_Part], involved: Sequence[_Part]) -> str:
        listens = {place for part in involved for place in part.listens}
        for part in parts:
            if part.obstacle:
                return part.obstacle
            # A worker keeps its connections, so these may have been another case's.
            known = self._all_listens if part.is_of_a_worker else listens
            if strangers := set(part.connects) - known:
                return f"it talked to {min(strangers)}, which assay did not start"
        return ""

    def _divide(self, inputs: Iterable[Input], own: list[Input], shared: list[Sequence[Input]]) -> None:
        """Inputs that the same cases have are used equally often, so that count finds the sets to be shared."""
        by_uses = defaultdict[int, list[Input]](list)
        for input in inputs:
            by_uses[self._uses[input]].append(input)
        own += by_uses.pop(1, ())
        shared += map(self._as_set, by_uses.values())

    def _whole_set(self, name: str) -> tuple[Input, ...]:
        if name not in self._whole:
            self._whole[name] = self._as_set(self._parts[name].inputs)
        return self._whole[name]

    def _as_set(self, inputs: Iterable[Input]) -> tuple[Input, ...]:
        ordered = tuple(sorted(set(inputs)))
        return self._sets.setdefault(ordered, ordered)


def _without(part: _Part, made: set[str], *, special_files: bool) -> Sequence[Input]:
    """The inputs that others had not made by the time they were used and, if so asked, that are no special files."""
    inputs = part.inputs
    if special_files:
        inputs = [input for input in inputs if input[2] != SPECIAL_FILE]
    if not made:
        return inputs
    folders = tuple(f"{path}/" for path in made)

    def was_made(path: str, state: str) -> bool:
        origin = os.path.dirname(path) if state == "ENOENT" else part.new.get(path)
        return origin is not None and f"{origin}/".startswith(folders)

    return [input for input in inputs if not was_made(input[1], input[2])]
