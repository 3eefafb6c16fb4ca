"""An option, declared once: its flag, its help, the API's check, the rerun line, the fingerprint and its secrets."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Generic, Literal, TypeVar

from assay.model.specs import TestSpec

T = TypeVar("T")

# Which commands take an option. Each takes the stages that it goes through.
Stage = Literal["project", "collect", "select", "plan", "run", "show", "fuzz"]
# As a spelling: all the words that follow `--`.
REST = "--"


@dataclass(frozen=True, eq=False, repr=False)
class Option(Generic[T]):
    """A flag of the command line, and the keyword argument of the same meaning. `request.option(it)` is its value."""

    spelling: str
    """Such as `--uri`. A word without a dash is an option of the Python API alone."""
    _: KW_ONLY
    name: str = ""
    """The keyword argument. By default it is the spelling, with underscores."""
    also: Sequence[str] = ()
    """Other spellings."""
    help: str = ""
    metavar: str | None = None
    common: bool = False
    """It is on the first screen of `--help`."""
    stage: Stage = "run"
    also_fuzz: bool = False
    """`assay fuzz` takes it too, whatever its stage."""

    flag: bool = False
    """It takes no value. With `type=int` it counts how often it is given."""
    multiple: bool = False
    """It may be repeated. Its value is a tuple of texts, or what `parse` makes of that."""
    choices: Sequence[str] = ()
    type: Any = None
    """The class of its value, such as `int`. Without `parse`, it also reads the text."""
    parse: Callable[[Any], T] | None = None
    """From the text to the value. Raises ValueError."""
    spell: Callable[[T], Iterable[str]] | None = None
    """From the value back to texts, one for each time that the flag is given."""
    optional_value: tuple[str, str] | None = None
    """For a flag whose value may be left out: the pattern of a value, and the text that stands for none."""
    envvar: str | None = None
    default: Any = None
    make_default: Callable[[], T] | None = None
    """For a value that differs in each run, such as a seed. It counts as given, so a rerun repeats it."""

    affects_verdict: bool = True
    """A result from another value no longer counts under `--only`."""
    in_rerun: bool | None = None
    """A failure's rerun line repeats it. By default it does if it affects verdicts."""
    all_formats: bool = False
    """Those two hold for every format's cases, and not only for those of the format that declares it."""
    remembered: bool | None = None
    """The workspace keeps it with the cases that a file gave under it. By default, if its stage is `collect`."""
    secrets: Callable[[T], Iterable[str]] | None = None
    """The secrets in a value, besides those that can be told by their look."""
    leaves_out: Callable[[T, TestSpec], str | None] | None = None
    """Makes it a filter: gives the reason why a case is left out, or None to keep it."""
    implies: Callable[[T], Mapping[str, Any]] | None = None
    """The values of other options that it stands for, by their names. `paths` adds arguments."""

    def __post_init__(self) -> None:
        if not self.name:
            object.__setattr__(self, "name", self.spelling.lstrip("-").replace("-", "_"))
        if self.remembered is None:
            object.__setattr__(self, "remembered", self.stage == "collect")
        if self.type is int and not (self.metavar or self.flag):
            object.__setattr__(self, "metavar", "N")
        if not self.name.isidentifier():
            raise ValueError(f"the option {self.spelling} needs a name= that is a Python identifier")

    def __repr__(self) -> str:
        return f"Option({self.spelling!r})"

    @property
    def unset(self) -> Any:
        """Its value where it is not given."""
        if self.default is not None:
            return self.default
        if self.flag:
            return False
        if self.multiple and not self.parse:
            return ()
        return None

    def from_text(self, given: Any) -> Any:
        """The value of what the command line has: a text, or several if it is `multiple`. Raises ValueError."""
        if self.parse:
            return self.parse(given)
        if self.flag or self.multiple or self.type is None:
            return given
        try:
            return self.type(given)
        except ValueError:
            raise ValueError(f"{given!r} is not a valid {self.type.__name__}") from None

    def checked(self, value: Any) -> Any:
        """The value of a keyword argument. Raises ValueError."""
        if isinstance(value, os.PathLike):
            value = os.fspath(value)
        if self.multiple and not self.parse:
            texts = (value,) if isinstance(value, str) else value
            if not (isinstance(texts, Sequence) and all(isinstance(text, str) for text in texts)):
                raise ValueError(f"takes a text or a list of texts, not {value!r}")
            return tuple(texts)
        if self.choices and value not in self.choices:
            raise ValueError(f"takes {', '.join(self.choices)}")
        kind = self._kind()
        if not isinstance(value, int | float if kind is float else kind):
            raise ValueError(f"takes a value of the type {getattr(kind, '__name__', kind)}, not {value!r}")
        return value

    def _kind(self) -> Any:
        if self.type:
            return self.type
        if self.flag:
            return bool
        return object if self.parse else str

    def words(self, value: Any) -> list[str]:
        """The words of a command line that give it this value."""
        if self.flag:
            return [self.spelling] * int(value)
        if self.spelling == REST:
            return [REST, *value]
        if self.spell:
            texts = self.spell(value)
        elif self.multiple:
            texts = value
        else:
            texts = [value]
        return [word for text in texts for word in (self.spelling, str(text))]
