"""The classes that a Canary plugin derives from or returns: generators, specs, launchers, rules and commands."""

from __future__ import annotations

import fnmatch
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Self

from assay.formats.canary.expanding.parameters import anchored, case_id, cell


class Generator:
    file_patterns: ClassVar[Sequence[str]] = ()

    def __init__(self, root: str, path: str | None = None) -> None:
        self.root, self.path = os.path.split(os.path.abspath(root)) if path is None else (str(root), str(path))
        self.file = Path(self.root, self.path)
        self.name = self.file.stem

    @classmethod
    def matches(cls, path: str) -> str | None:
        """The pattern that the file's name fits."""
        name = os.path.basename(path)
        return next((pattern for pattern in cls.file_patterns if fnmatch.fnmatchcase(name, pattern)), None)

    @classmethod
    def factory(cls, root: str, path: str | None = None) -> Self | None:
        return cls(root, path) if cls.matches(os.path.join(root, path) if path else root) else None

    def describe(self, on_options: list[str] | None = None) -> str:
        return str(self.file)

    def lock(self, on_options: list[str] | None = None) -> Sequence[Any]:
        raise TypeError(f"{type(self).__name__} must define lock()")


FIXED_RESOURCES = ("cpus", "gpus", "nodes")


@dataclass
class Asset:
    src: Path
    dst: str | None
    action: str
    """copy, link or none."""


@dataclass
class Artifact:
    pattern: str
    when: str = "always"


@dataclass
class DependencySelector:
    pattern: str
    expects: str | int = "+"
    when: str = "on_success"


@dataclass(frozen=True)
class Mask:
    value: bool
    reason: str | None = None

    def __bool__(self) -> bool:
        return self.value

    @classmethod
    def masked(cls, reason: str) -> Mask:
        return cls(True, reason)

    @classmethod
    def unmasked(cls) -> Mask:
        return cls(False)


@dataclass(eq=False)
class Spec:
    file_root: Path
    file_path: Path
    id: str = ""
    family: str = ""
    stdout: str = "canary-out.txt"
    stderr: str | None = None
    dependencies: list[Any] = field(default_factory=list)
    parameters: dict[str, Any] = field(default_factory=dict)
    meta_parameters: dict[str, Any] = field(default_factory=dict)
    attributes: dict[str, Any] = field(default_factory=dict)
    keywords: list[str] = field(default_factory=list)
    assets: list[Asset] = field(default_factory=list)
    artifacts: list[Artifact] = field(default_factory=list)
    baseline: list[Any] = field(default_factory=list)
    exclusive: bool = False
    timeout: float = -1.0
    xstatus: int = 0
    preload: str | None = None
    modules: list[str] = field(default_factory=list)
    rcfiles: list[str] = field(default_factory=list)
    owners: list[str] = field(default_factory=list)
    environment: dict[str, str | None] = field(default_factory=dict)
    command: list[str] = field(default_factory=list)
    mask: Mask | str | None = None
    exec_path: str | None = None
    view_path: str | None = None

    def __post_init__(self) -> None:
        for name, declared in self.__dataclass_fields__.items():
            value = getattr(self, name)
            if value is None and callable(declared.default_factory):
                setattr(self, name, declared.default_factory())
            elif isinstance(value, str) and callable(declared.default_factory):
                raise TypeError(f"{name} must be a {type(declared.default_factory()).__name__}, not text")
        self.file_root, self.file_path = Path(self.file_root), Path(self.file_path)
        self.family = self.family or self.file_path.stem
        if not self.id:
            fixed = {name: count for name, count in self.meta_parameters.items() if name in FIXED_RESOURCES}
            cells = sorted(cell(*item) for item in (fixed | self.parameters).items())
            self.id = case_id(self.family, anchored(os.path.abspath(self.file)), cells)

    @property
    def file(self) -> Path:
        return self.file_root / self.file_path

    @property
    def name(self) -> str:
        return self.family + "".join(cell(key, self.parameters[key]).in_name for key in sorted(self.parameters))

    @property
    def fullname(self) -> str:
        return str(self.file_path.parent / self.name)

    @property
    def spec(self) -> Spec:
        """Newer plugins expect a dependency to be a link to the spec, and older ones the spec itself."""
        return self

    def display_name(self, **style: Any) -> str:
        return self.name

    def add_artifact(self, pattern: str, when: str = "always") -> None:
        self.artifacts.append(Artifact(pattern, when))

    def set_attribute(self, name: str, value: Any) -> None:
        self.attributes[name] = value

    def set_attributes(self, **values: Any) -> None:
        self.attributes.update(values)


class Launcher:
    def run(self, job: Any) -> int | None:
        raise TypeError(f"{type(self).__name__} must define run()")


class ExecutionPolicy:
    """The older spelling of a launcher."""

    def execute(self, case: Any) -> int | None:
        raise TypeError(f"{type(self).__name__} must define execute()")


class SubprocessLauncher(Launcher):
    def __init__(self, args: Sequence[str] | None = None) -> None:
        self.args = args

    def run(self, job: Any) -> int | None:
        code: int | None = job.run_command(self.args or job.spec.command)
        return code


class SubprocessExecutionPolicy(ExecutionPolicy):
    def __init__(self, args: Sequence[str]) -> None:
        self.args = args

    def execute(self, case: Any) -> int | None:
        code: int | None = case.run_command(self.args)
        return code


@dataclass
class RuleOutcome:
    ok: bool = True
    reason: str | None = None

    def __bool__(self) -> bool:
        return self.ok

    @classmethod
    def failed(cls, reason: str) -> RuleOutcome:
        return cls(False, reason)


class Rule:
    priority = 0
    default_reason = "a plugin's rule left it out"

    def __init__(self, priority: int = 0) -> None:
        self.priority = priority

    def __call__(self, case: Any) -> RuleOutcome:
        raise TypeError(f"{type(self).__name__} must define __call__()")


class Subcommand:
    description = ""

    def setup_parser(self, parser: Any) -> None:
        """It takes no arguments unless a subclass says so."""

    def execute(self, args: Any) -> int | None:
        raise TypeError(f"{type(self).__name__} must define execute()")


class Reporter:
    """A subclass defines both methods below, or else only `create(output)`."""

    description = ""
    create: Any

    def setup_parser(self, parser: Any) -> None:
        parser.add_argument("action", nargs="?", choices=["create"])
        parser.add_argument("-o", dest="output", help="the file to write")

    def run_from_args(self, args: Any) -> int | None:
        self.create(output=args.output)
        return 0
