"""The lines at the foot of a terminal that are redrawn while a run goes on."""

import os
from collections import Counter
from collections.abc import Sequence
from typing import TextIO

from assay.files.durations import show_duration
from assay.files.terminal import Styler, one_line
from assay.model.events import Running

_SPINNER = "|/-\\"
_BAR_WIDTH = 24
_MOST_RUNNING = 8


class Progress:
    def __init__(self, stream: TextIO, paint: Styler, *, animate: bool) -> None:
        self._stream = stream
        self._paint = paint
        self._animate = animate
        self._height = 0
        self._frame = 0

    def erase(self) -> str:
        """What to write to take the lines away again."""
        height, self._height = self._height, 0
        return f"\x1b[{height}F\x1b[J" if height else ""

    def draw(self, counts: Counter[str], total: int, running: Sequence[Running], elapsed_s: float) -> str:
        paint = self._paint
        self._frame += 1
        done = min(counts.total(), total)
        filled = _BAR_WIDTH * done // max(total, 1)
        bar = paint("=" * filled, "cyan") + paint("." * (_BAR_WIDTH - filled), "dim")
        spinner = f"{_SPINNER[self._frame % len(_SPINNER)]} " if self._animate else ""
        lines = [f"{spinner}[{bar}] {done}/{total}  {show_duration(elapsed_s)}  {paint.counts(counts)}"]
        room = max(min(_MOST_RUNNING, self._rows() - 4), 0)
        for label, seconds in sorted(running, key=lambda case: -case.seconds)[:room]:
            lines.append(
                f"{paint('  running', 'cyan')} {paint(f'{show_duration(seconds):>8}', 'dim')}  {one_line(label)}"
            )
        if len(running) > room:
            lines.append(paint(f"  and {len(running) - room} more", "dim"))
        self._height = len(lines)
        # With wrapping off the terminal cuts long lines itself, so each takes exactly one row.
        return "\x1b[?7l" + "\n".join(lines) + "\x1b[?7h\n"

    def _rows(self) -> int:
        try:
            return os.get_terminal_size(self._stream.fileno()).lines or 24
        except (OSError, ValueError):
            return 24
