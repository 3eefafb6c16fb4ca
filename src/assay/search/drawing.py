"""All that the search asks of Hypothesis: the inputs of a seed, and simpler forms of one of them."""

import contextlib
import os
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import hypothesis
from hypothesis.configuration import set_hypothesis_home_dir
from hypothesis.errors import HypothesisWarning, Unsatisfiable
from hypothesis.internal.conjecture import providers
from hypothesis.strategies import SearchStrategy

from assay.model.problems import AssayError


class _StillFails(Exception):
    pass


class _Spent(Exception):
    pass


class _Escape(BaseException):
    """Carries an exception past Hypothesis, which would take it for a failure to shrink."""


def set_up_hypothesis() -> None:
    """For a worker, before its first strategy is made."""
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    # Its tables of Unicode would otherwise be kept in the user's project.
    set_hypothesis_home_dir(os.path.join(cache, "assay", "hypothesis"))
    # It takes constants from imported modules, so a seed's inputs would depend on what the worker did before.
    providers._get_local_constants = lambda: providers._local_constants


def draw(strategy: SearchStrategy[Any], seed: int, count: int, meanwhile: Callable[[], None]) -> list[Any]:
    """Fewer than `count` if the strategy has no more."""
    inputs: list[Any] = []

    def keep(input: Any) -> None:
        inputs.append(input)
        meanwhile()

    try:
        _run(strategy, seed, count, keep)
    except Unsatisfiable:
        raise AssayError("no input could be generated", help="check that the schema allows some value") from None
    return inputs[:count]


def shrink(
    strategy: SearchStrategy[Any],
    seed: int,
    count: int,
    start: Any,
    fails: Callable[[Any], bool],
    is_spent: Callable[[], bool],
) -> None:
    """Offer `fails` ever simpler forms of `start`, which is among what `draw` gives for the same seed and count."""
    wanted = repr(start)
    reached = False

    def test(input: Any) -> None:
        nonlocal reached
        reached = reached or repr(input) == wanted
        if not reached:
            return
        if is_spent():
            raise _Spent
        if fails(input):
            raise _StillFails

    with contextlib.suppress(_StillFails, _Spent):
        _run(strategy, seed, count, test)


def _run(strategy: SearchStrategy[Any], seed: int, count: int, test: Callable[[Any], None]) -> None:
    # Every setting is given, for under CI Hypothesis has other defaults.
    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=count,
        database=None,
        deadline=None,
        derandomize=False,
        phases=[hypothesis.Phase.generate, hypothesis.Phase.shrink],
        print_blob=False,
        report_multiple_bugs=False,
        suppress_health_check=list(hypothesis.HealthCheck),
        verbosity=hypothesis.Verbosity.quiet,
    )
    @hypothesis.given(strategy)
    def each(input: Any) -> None:
        try:
            test(input)
        except _StillFails:
            raise
        except Exception as error:
            raise _Escape(error) from None

    try:
        with _without_warnings():
            each()
    except _Escape as escape:
        raise escape.args[0] from None


@contextlib.contextmanager
def _without_warnings() -> Iterator[None]:
    """They speak to the author of a strategy, and not to our user."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", HypothesisWarning)
        yield
