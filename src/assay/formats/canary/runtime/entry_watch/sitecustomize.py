"""Python runs this before a script whose tests wait for a condition. It leaves a mark if the script checks nothing.

`running/conditional_tests.py` says what to look for. The script may be run by any Python 3.
"""

import atexit
import os
import sys
import types


class _Watch:
    """Traces the script until it enters a test function, or reaches a line that does other work."""

    def __init__(self, mark: str, functions: str, lines: str, script: str) -> None:
        self.mark = mark
        self.functions = functions.split()
        self.lines = set(map(int, lines.split()))
        self.script = script
        self.has_begun = False

    def __call__(self, frame: types.FrameType, event: str, argument: object) -> "_Watch | None":
        if os.path.basename(frame.f_code.co_filename) != self.script:
            return None
        self.has_begun = True
        if frame.f_code.co_name in self.functions or (event == "line" and frame.f_lineno in self.lines):
            sys.settrace(None)
        return self

    def mark_if_still_watching(self) -> None:
        # A debugger or a coverage tool may have taken over, and then nothing is known.
        if self.has_begun and isinstance(sys.gettrace(), _Watch):
            open(self.mark, "w").close()


def _step_aside() -> None:
    """Leave the path as it would be without this module, and run the one that it hides."""
    folder = os.path.dirname(__file__)
    sys.path.remove(folder)
    os.environ["PYTHONPATH"] = os.environ["PYTHONPATH"].replace(folder + os.pathsep, "", 1)
    ours = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, ours)


_watch = _Watch(*os.environ.pop("ASSAY_ENTRY_WATCH").split("\n", 3))
_step_aside()
if not sys.gettrace():
    atexit.register(_watch.mark_if_still_watching)
    sys.settrace(_watch)
