"""The faults, and the seeded choice of when and where they strike."""

import contextlib
import os
import random
import signal
from dataclasses import dataclass

import psutil

from faults.tree import MOODS

KINDS = ("SIGINT", "SIGTERM", "SIGKILL", "killed test", "killed server", "full disk")
PHASES = ("start-up", "cases", "wind-down")
_SERVERS = ("fresh", "shared", "service", "runner", "worker")


@dataclass(frozen=True)
class Trial:
    number: int
    kind: str
    mood: str
    phase: str
    share: float
    """How far into the phase, from 0 to 1."""
    has_history: bool
    """An earlier, green run has left its workspace, result files and reports."""
    server: str
    whole_group: bool
    pages_left: int


def trial(seed, number, more_servers=()):
    """Kinds take turns. The rest depends only on the seed and the number, so one trial can be played alone."""
    chance = random.Random(f"{seed}/{number}")
    kind = KINDS[number % len(KINDS)]
    phase = chance.choices(PHASES, (2, 5, 2))[0]
    return Trial(
        number,
        kind,
        mood=chance.choice(MOODS),
        # There is nobody to kill before and after the cases.
        phase="cases" if kind.startswith("killed") else phase,
        share=chance.random(),
        has_history=chance.random() < 0.8,
        server=chance.choice([*_SERVERS, *more_servers * 5]),
        whole_group=chance.random() < 0.5,
        pages_left=chance.choice((0, 0, 1, 2, 8, 32)),
    )


def strike(trial, run, disk, journal):
    """Gives what was hit, or None if there is nothing to hit just now."""
    if trial.kind == "full disk":
        disk.fill(trial.pages_left)
        return "the disk" if run.poll() is None else None
    if trial.kind.startswith("SIG"):
        (os.killpg if trial.whole_group else os.kill)(run.pid, signal.Signals[trial.kind])
        return "assay"
    if trial.kind == "killed test":
        for name, pid in journal.running().items():
            if _kill(pid, disk) and name not in journal.finished():
                return name
        return None
    return next((trial.server for pid in _servers(trial.server, run, disk, journal) if _kill(pid, disk)), None)


def _servers(role, run, disk, journal):
    with contextlib.suppress(psutil.Error):
        if role == "worker":
            return [
                worker.pid for fork_server in psutil.Process(run.pid).children() for worker in fork_server.children()
            ][::-1]
        return journal.servers(role) or [process.pid for process in disk.processes() if process.name() == role]
    return []


def _kill(pid, disk):
    with contextlib.suppress(ProcessLookupError):
        if disk.holds(pid):
            os.kill(pid, signal.SIGKILL)
            return True
    return False
