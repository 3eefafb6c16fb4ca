"""The running case, and those that it depends on."""

from __future__ import annotations

import os

from canary import _lock

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence
    from typing import Any

    from canary._tools import Workspace


class Parameters:
    """A case's parameters, as its script sees them."""

    def __init__(self, values: dict[str, Any]) -> None:
        self._values = values

    def __getattr__(self, name: str) -> Any:
        values = self.__dict__.get("_values", {})
        if name not in values:
            raise AttributeError(f"this case has no parameter {name!r}; it has {', '.join(values) or 'none'}")
        return values[name]

    def __getitem__(self, key: str | Sequence[str]) -> Any:
        if isinstance(key, str) and "," not in key:
            return self._values[key]
        return self._several([self._values[name] for name in _names(key)])

    def _several(self, values: list[Any]) -> tuple[Any, ...]:
        return tuple(values)

    def __contains__(self, key: str | Sequence[str]) -> bool:
        return all(name in self._values for name in _names(key))

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __eq__(self, other: object) -> bool:
        return self._values == (other._values if isinstance(other, Parameters) else other)

    def __repr__(self) -> str:
        return f"Parameters({', '.join(f'{name}={value!r}' for name, value in self._values.items())})"

    def get(self, key: str | Sequence[str], default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401

    def keys(self) -> list[str]:
        return list(self._values)

    def values(self) -> list[Any]:
        return list(self._values.values())

    def items(self) -> list[tuple[str, Any]]:
        return list(self._values.items())

    def asdict(self) -> dict[str, Any]:
        return dict(self._values)


class MultiParameters(Parameters):
    """Each value is a tuple over the dependencies, and several names give a tuple of rows."""

    def _several(self, values: list[Any]) -> tuple[Any, ...]:
        return tuple(zip(*values, strict=True))


def _names(key: str | Sequence[str]) -> Sequence[str]:
    return [name.strip() for name in key.split(",")] if isinstance(key, str) else key


class Word(str):
    """Reads as text, and as a member of an enumeration."""

    @property
    def name(self) -> str:
        return str(self)

    value = name


class Status:
    def __init__(self, fields: dict[str, Any]) -> None:
        self.category = Word(fields["category"])
        self.outcome = Word(fields["outcome"])
        self.reason: str | None = fields["reason"]
        self.code: int = fields["code"]

    def __repr__(self) -> str:
        return f"Status({self.category}, {self.outcome}, {self.reason!r}, {self.code})"


class TestInstance:
    __test__ = False
    analyze = multicase = False

    def __init__(self, lock: dict[str, Any]) -> None:
        spec = lock["spec"]
        self._lock = lock
        self._dependencies: list[TestInstance] | None = None
        self._declared: dict[str, Any] = spec["parameters"]
        self.id: str = spec["id"]
        self.name: str = spec["name"]
        self.fullname: str = spec["fullname"]
        self.family: str = spec["family"]
        self.file: str = spec["file"]
        self.file_root: str = spec["file_root"]
        self.file_path: str = spec["file_path"]
        self.keywords: list[str] = spec["keywords"]
        self.attributes: dict[str, Any] = spec["attributes"]
        self.timeout: float = spec["timeout"]
        self.sources: dict[str, list[tuple[str, str]]] = {}
        for asset in spec["assets"]:
            self.sources.setdefault(asset["action"], []).append((asset["src"], asset["dst"]))
        self.baseline: list[Any] = spec["baseline"]
        self.parameters = Parameters({**spec["meta_parameters"], **self._declared})
        self.cpu_ids = self._ids("cpus")
        self.gpu_ids = self._ids("gpus")
        self.cpus = self.processors = len(self.cpu_ids)
        self.gpus = len(self.gpu_ids)
        self.working_directory: str = lock["workspace"]["dir"] or ""
        self.work_tree = self.working_directory
        self.status = Status(lock["status"])
        self.returncode: int = -1 if lock["returncode"] is None else lock["returncode"]
        self.start: float = lock["timekeeper"]["started"]
        self.stop: float = lock["timekeeper"]["finished"]
        self.variables: dict[str, str] = lock.get("variables", {})
        self.ofile: str = spec.get("stdout", "canary-out.txt")
        self.efile: str | None = None
        self.lockfile = os.path.join(self.working_directory, _lock.NAME)

    def _ids(self, kind: str) -> list[str]:
        return [share["id"] for share in self._lock.get("allocation", {}).get(kind, ())]

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name})"

    @property
    def dependencies(self) -> list[TestInstance]:
        if self._dependencies is None:
            self._dependencies = [_instance(_completed(brief)) for brief in self._lock.get("dependencies", ())]
        return self._dependencies

    def get_dependency(self, **parameters: Any) -> TestInstance | None:
        return next((one for one in self.dependencies if parameters in (one._declared, one.parameters)), None)

    def set_attribute(self, **attributes: Any) -> None:
        self.attributes.update(attributes)
        _lock.update(self.lockfile, lambda lock: lock["spec"]["attributes"].update(attributes))

    def logfile(self) -> str:
        return os.path.join(self.working_directory, self.ofile)

    def output(self) -> str:
        if not (self.working_directory and os.path.exists(self.logfile())):
            return ""
        with open(self.logfile(), errors="replace") as file:
            return file.read()


class TestMultiInstance(TestInstance):
    """A composite case."""

    analyze = multicase = True

    def __init__(self, lock: dict[str, Any]) -> None:
        super().__init__(lock)
        specs = [brief["spec"] for brief in lock.get("dependencies", ())]
        rows = [{**spec["meta_parameters"], **spec["parameters"]} for spec in specs if spec["file"] == self.file]
        names = {name: None for row in rows for name in row}
        self.parameters = MultiParameters({name: tuple(row.get(name) for row in rows) for name in names})


class Job(TestInstance):
    """What `@setup` and `@teardown` functions are given."""

    @property
    def spec(self) -> Job:
        """In Canary the name, parameters, file and the like belong to a separate object."""
        return self

    @property
    def workspace(self) -> Workspace:
        from canary._tools import Workspace

        return Workspace(self.working_directory)

    @property
    def measurements(self) -> dict[str, Any]:
        return dict(_lock.read(self.lockfile)["measurements"])

    verdict: tuple[str, str | None] | None = None

    def set_status(self, category: Any = None, outcome: Any = None, reason: str | None = None, code: int = -1) -> None:
        """Overrules the case's verdict once the function has ended."""
        self.verdict = str(getattr(outcome or category, "name", outcome or category)), reason

    def add_variables(self, **variables: str) -> None:
        """In a `@setup` function, these reach the test."""
        os.environ.update({name: str(value) for name, value in variables.items()})

    def add_measurement(self, name: str, value: Any, *, min: float | None = None, max: float | None = None) -> None:
        """The case fails unless the last value under this name is within every bound given for it."""
        has_bounds = min is not None or max is not None

        def record(lock: dict[str, Any]) -> None:
            lock["measurements"][name] = _plain(value)
            if has_bounds:
                lock.setdefault("bounds", []).append([str(name), _plain(min), _plain(max)])

        text = _lock.update(self.lockfile, record)
        if has_bounds:
            _lock.keep(self.lockfile, text)


def _plain(value: Any) -> Any:
    """NumPy's numbers and arrays as Python's own, which JSON can hold."""
    return value.tolist() if hasattr(value, "tolist") else value


class NoInstance:
    def __bool__(self) -> bool:
        return False

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"there is no {_lock.NAME} here, so no {name!r}: is this script running as a test?")


def _completed(brief: dict[str, Any]) -> dict[str, Any]:
    """A dependency's own lock says more, if it has one; but how it ended is the runner's word."""
    try:
        lock = _lock.read(os.path.join(brief["workspace"]["dir"], _lock.NAME))
        if lock["spec"]["id"] == brief["spec"]["id"]:
            # Its file hides secrets, so only what its run added is taken from there.
            added = {key: lock["spec"][key] for key in ("attributes", "timeout", "stdout")}
            return {**lock, **brief, "spec": {**brief["spec"], **added}}
    except (OSError, ValueError, TypeError, KeyError):
        pass
    return brief


def _instance(lock: dict[str, Any]) -> TestInstance:
    if lock["spec"]["attributes"].get("multicase"):
        return TestMultiInstance(lock)
    return TestInstance(lock)


def current_lock() -> Any:
    """None outside a case's directory."""
    try:
        return _lock.unmasked(_lock.read(_lock.NAME))
    except FileNotFoundError:
        return None


def get_instance() -> TestInstance | NoInstance:
    lock = current_lock()
    return _instance(lock) if lock else NoInstance()


def get_job() -> Job | None:
    lock = current_lock()
    return Job(lock) if lock else None
