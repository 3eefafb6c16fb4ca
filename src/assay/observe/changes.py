"""Which cases must run again, and why. A case is left out only if nothing speaks against that."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from assay.files.paths import absolute
from assay.model.observations import ALWAYS_RUN, CHANGED_MEANWHILE, SPECIAL_FILE, Input, Record, Use
from assay.model.request import Request
from assay.model.results import Key, Latest
from assay.model.specs import Plan, TestSpec
from assay.observe.records import Circumstances
from assay.observe.states import look_at
from assay.plan.select import with_dependents, with_prerequisites

_ABSENT = ("ENOENT", "ENOTDIR")
_WHILE_IT_RAN = "changed while it ran"
_USED_A_SPECIAL_FILE = "it used the device, pipe or socket"


class Changes:
    def __init__(
        self,
        request: Request,
        plan: Plan,
        circumstances: Circumstances,
        latest: Mapping[Key, Latest],
        records: Mapping[Key, Record],
        flaky: Collection[Key],
    ) -> None:
        self._request = request
        self._specs = plan.specs
        self._names = {spec.id: spec.name for spec in plan.specs}
        self._circumstances = circumstances
        self._latest = latest
        self._records = records
        self._flaky = flaky
        self._of_inputs: dict[Input, str] = {}
        self._of_sets: dict[int, str] = {}

    def reasons_to_run(self, target: str | None) -> dict[str, str]:
        """By id, for each case that is to run on this target."""
        reasons = {}
        for spec in self._specs:
            if reason := self._own_reason(spec, target):
                reasons[spec.id] = reason
        count = 0
        while count < len(reasons) < len(self._specs):
            count = len(reasons)
            for identity, reason in list(self._consequences(reasons, target)):
                reasons.setdefault(identity, reason)
        return reasons

    def has_other_inputs(self, key: Key) -> bool:
        """Whether the case is known to meet something else than when it last ran."""
        record = self._records.get(key)
        change = self._change_in(record) if record else ""
        return bool(change) and not change.endswith(_WHILE_IT_RAN) and not change.startswith(_USED_A_SPECIAL_FILE)

    # A case by itself

    def _own_reason(self, spec: TestSpec, target: str | None) -> str:
        key = spec.id, target
        last, record = self._latest.get(key), self._records.get(key)
        if ALWAYS_RUN in spec.tags:
            return f"it has the tag {ALWAYS_RUN}"
        if last is None or last.status is None or last.unfinished:
            return "it has no result"
        # Under --watch a failure that nothing has changed for stays on the screen, and need not be repeated.
        if not self._request.watching and (doubt := self._doubt(spec, key, last)):
            return doubt
        if record is None or record.status != last.status:
            return "it was not observed when it last ran"
        if reason := record.obstacle or self._change_in(record):
            return reason
        fingerprint, _, started = record.fingerprint.partition("@")
        if fingerprint != self._circumstances.fingerprints[key]:
            return "its files, settings, options or group have changed"
        if started and float(started) != last.started:
            return "it was not observed when it last ran"
        if last.good and last.duration_ms > self._request.limit_for(spec) * 1000:
            return "it took longer than its limit now allows"
        return ""

    def _doubt(self, spec: TestSpec, key: Key, last: Latest) -> str:
        target = self._request.target(key[1])
        known = target and target.known_failures and target.known_failures.entry_for(spec.name)
        if not last.good:
            return f"its last result was {last.status}"
        if key in self._flaky or (known and "flaky" in known.marks):
            return "it is flaky"
        if self._request.repeat > 1:
            return "it is to be repeated"
        return ""

    def _change_in(self, record: Record) -> str:
        if change := self._first_change(record.own):
            return change
        for inputs in record.shared:
            if id(inputs) not in self._of_sets:
                self._of_sets[id(inputs)] = self._change_in_set(inputs)
            if change := self._of_sets[id(inputs)]:
                return change
        return ""

    def _change_in_set(self, inputs: Sequence[Input]) -> str:
        if inputs[0][0] == Use.VARIABLE:
            return _changed_variable(inputs, self._circumstances.variables)
        return self._first_change(inputs)

    def _first_change(self, inputs: Iterable[Input]) -> str:
        for input in inputs:
            if input not in self._of_inputs:
                self._of_inputs[input] = "" if self._circumstances.states.holds(input) else self._describe(input)
            if change := self._of_inputs[input]:
                return change
        return ""

    def _describe(self, input: Input) -> str:
        use, path, state = input
        if state == CHANGED_MEANWHILE:
            return f"{path} {_WHILE_IT_RAN}"
        if state == SPECIAL_FILE:
            return f"{_USED_A_SPECIAL_FILE} {path}"
        if use == Use.WRITE:
            return f"{path} was {state}, and is no longer so"
        if state in _ABSENT:
            return f"{path} has appeared"
        if isinstance(look_at(self._circumstances.states.absolute(path)), int):
            return f"{path} is gone"
        if use == Use.LIST:
            return f"the folder {path} has other entries"
        return f"{path} has changed"

    # What follows for others

    def _consequences(self, running: Mapping[str, str], target: str | None) -> Iterator[tuple[str, str]]:
        def has_kept_its_files(identity: str) -> bool:
            last = self._latest.get((identity, target))
            if not (last and last.good and last.directory):
                return False
            return not isinstance(look_at(absolute(last.directory, self._request.root)), int)

        for identity, cause in with_dependents(self._specs, running, in_groups=True).items():
            yield identity, f"it follows {self._names[cause]}, which runs"
        for identity in with_prerequisites(self._specs, running, has_kept_its_files):
            yield identity, "a case that runs needs it"
        yield from self._by_way_of_files(running, target)

    def _by_way_of_files(self, running: Mapping[str, str], target: str | None) -> Iterator[tuple[str, str]]:
        """One case may read what another writes, though nothing says so. If either runs, both do."""
        holders = defaultdict[int, list[str]](list)
        sets = {}
        for spec in self._specs:
            if record := self._records.get((spec.id, target)):
                for inputs in (record.own, *record.shared):
                    sets[id(inputs)] = inputs
                    holders[id(inputs)].append(spec.id)
        writes = {input for inputs in sets.values() for input in inputs if input[0] == Use.WRITE}
        written = {path for _, path, state in writes if state == "writable"}
        writers, readers = defaultdict[str, set[str]](set), defaultdict[str, set[str]](set)
        for key, inputs in sets.items() if written else ():
            for use, path, _ in inputs:
                if use == Use.WRITE:
                    writers[path].update(holders[key])
                elif place := _written_place(path, written):
                    readers[place].update(holders[key])
        for path, reading in readers.items():
            only_reading = reading - writers[path]
            if only_reading and not writers[path].isdisjoint(running):
                yield from ((identity, f"it reads {path}, which a case that runs writes") for identity in only_reading)
            if not only_reading.isdisjoint(running):
                yield from ((identity, f"it writes {path}, which a case that runs reads") for identity in writers[path])


def _written_place(path: str, written: Collection[str]) -> str:
    """The path, or the folder above it, that some case writes or makes."""
    while path and path not in written:
        path = path.rpartition("/")[0]
    return path


def _changed_variable(before: Iterable[Input], now: Iterable[Input]) -> str:
    then, present = ({name: digest for _, name, digest in inputs} for inputs in (before, now))
    for name in sorted(then.keys() | present.keys()):
        if name not in present:
            return f"{name} is no longer set"
        if name not in then:
            return f"{name} is now set"
        if then[name] != present[name]:
            return f"{name} has changed"
    return ""
