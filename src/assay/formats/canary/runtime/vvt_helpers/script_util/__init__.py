"""The helpers that vvtest gives its scripts, under vvtest's names for them and their modules. This runs in a test."""

from . import standard_utilities
from .flush_streams import flush_streams as flush_streams
from .simple_aprepro import (
    main as simple_aprepro_main,  # noqa: F401
    simple_aprepro as simple_aprepro,
)
from .standard_utilities import *  # noqa: F403
from .timer import timer as timer
from .wait_for_disk import wait_for_disk as wait_for_disk

# A copy would stay false after a diff.
del globals()["have_diff"]


def __getattr__(name: str) -> object:
    return getattr(standard_utilities, name)
