"""Whether a worker has the assay and the Python that we have."""

import sys
from typing import Any

from assay.version import __version__

# Text, since a function of ours cannot be unpickled without assay, nor bytecode by another Python.
_QUESTION = """(
    "%d.%d" % __import__("sys").version_info[:2],
    __import__("sys").executable,
    __import__("importlib.util").util.find_spec("assay") and getattr(__import__("assay"), "__version__", None),
)"""
_ANSWER_S = 120


def mismatch(client: Any, address: str) -> str | None:
    """Why this worker cannot be used, with the remedy. Raises OSError if it is lost meanwhile."""
    answers = client.run(eval, _QUESTION, {}, workers=[address], callback_timeout=_ANSWER_S)
    python, executable, version = answers[address]
    ours = "{}.{}".format(*sys.version_info)
    if python != ours:
        return f"the worker {address} has Python {python} and this machine has {ours}: start it with Python {ours}"
    if version != __version__:
        found = f"assay {version}" if version else "no assay"
        remedy = f"run `{executable} -m pip install '.[cluster]'` there, in a clone of that version, and start it again"
        return f"the worker {address} has {found} and this machine has assay {__version__}: {remedy}"
    return None
