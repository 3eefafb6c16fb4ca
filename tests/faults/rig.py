"""Playing one trial: lay the tree on the disk, start a run, strike it, and gather what is left."""

import contextlib
import os
import shutil
import time
from typing import NamedTuple

import psutil

from desktops import require_desktop
from faults import evidence, tree
from faults.disk import small_disk
from faults.invariants import Aftermath
from faults.journal import Journal
from faults.strikes import strike
from harness import ASSAY, Run, wait_until
from mongod import mongod, mongod_program

_POLL_S = 0.004
_RUN_LIMIT_S = 240


class Hit(NamedTuple):
    victim: str
    phase: str
    """As seen when the fault struck."""
    took_over: bool
    time: float


class Rig:
    """Moments are counted in steps of the journal and the time since, so a slower machine does not move them."""

    def __init__(self, project, disk, uri, desktop):
        self.project, self.disk, self.desktop = project, disk, desktop
        self.journal = Journal(project.scratch / "journal")
        self._options = ["--target", tree.TARGET, "-j", "2", *(["--uri", uri] if uri else [])]
        # mongod and X11's sockets need more room, and a shorter path, than the disk has.
        self._temporary = {"TMPDIR": str(project / ".tmp")} if uri and not desktop else {}
        self._first, self.with_history = project.scratch / "first", project.scratch / "with-history"
        self._timelines = {}
        project.env |= {"JOURNAL": str(self.journal.path), "XDG_STATE_HOME": str(project.scratch / "state")}
        # assay starts no mongod for a target that has a service.
        tree.write(project, with_service=bool(uri))
        (project / ".tmp").mkdir()
        self._rehearse()

    def _rehearse(self):
        """Undisturbed runs give the history, the whole versions of expected files, and each mood's pace."""
        self._lay_out(self.project.root, "green")
        self._time("green", "--update")
        self._old, self._earlier_reports = self._expected_files(), self._reports()
        shutil.copytree(self.disk.path, self.with_history, symlinks=True)
        history = shutil.ignore_patterns(".assay", "TestResults", "reports", "results", ".tc-result*")
        shutil.copytree(self.disk.path, self._first, ignore=history)
        for mood in ("broken", "update"):
            self._lay_out(self.with_history, mood)
            self._time(mood)
        self._new = self._expected_files()
        assert all(self._old[name] != self._new[name] for name in tree.EXPECTED_FILES)

    def _time(self, mood, *more):
        run, start, timeline = self._start(mood, *more), time.monotonic(), [0.0]
        while run.poll() is None:
            timeline += [time.monotonic() - start] * (self.journal.steps() + 1 - len(timeline))
            time.sleep(_POLL_S)
        timeline += [time.monotonic() - start] * (self.journal.steps() + 2 - len(timeline))
        self._timelines[mood] = timeline
        # This also shows that each reader of evidence finds what is there.
        ended, reports = self._ended(run), self._reports()
        good = tree.cases(self.desktop) - (tree.bad_cases(mood, self.desktop) if mood == "broken" else set())
        assert ended.exit_code == (mood == "broken"), ended
        assert evidence.good_in_terminal(ended.stdout) == good, ended
        assert list(evidence.good_in_reports(reports).values()) == [good] * 3
        assert len(evidence.green_reports(reports)) == 3 * (mood != "broken")

    def _lay_out(self, folder, mood):
        self.disk.load(folder)
        for name, text in tree.moody_files(mood, self.desktop).items():
            (self.disk.path / name).parent.mkdir(exist_ok=True)
            (self.disk.path / name).write_text(text)
        self.project.env |= tree.variables(mood) | self._temporary
        self.journal.clear()

    def _start(self, mood, *more):
        reports = [f"--report={kind}={path}" for kind, path in evidence.REPORTS.items()]
        command = [*self.disk.prefix, ASSAY, "run", *self._options, *reports, *["--update"] * (mood == "update"), *more]
        with open(self.project.scratch / "stdout", "w") as out, open(self.project.scratch / "stderr", "w") as err:
            return psutil.Popen(command, env=self.project.env, stdout=out, stderr=err, start_new_session=True)

    def _ended(self, run):
        code = run.wait(_RUN_LIMIT_S)
        return Run(int(code), *((self.project.scratch / name).read_text() for name in ("stdout", "stderr")), None)

    def _read(self, names):
        return {key: path.read_bytes() for key, name in names.items() if (path := self.disk.path / name).exists()}

    def _reports(self):
        return self._read(evidence.REPORTS)

    def _expected_files(self):
        return dict.fromkeys(tree.EXPECTED_FILES) | self._read(tree.EXPECTED_FILES)

    def assay(self, *arguments):
        return self.project.assay(*arguments, prefix=self.disk.prefix)

    def play(self, trial, meddle=lambda: None):
        """Gives the `Hit`, or None if the fault missed, and the `Aftermath`. `meddle` comes between the two."""
        self._lay_out(self.with_history if trial.has_history else self._first, trial.mood)
        run = self._start(trial.mood)
        hit = self._strike_in_time(trial, run)
        ended = self._ended(run)
        meddle()
        return hit, self._aftermath(trial, hit, ended)

    def _strike_in_time(self, trial, run):
        timeline = self._timelines[trial.mood]
        last = len(timeline) - 2
        start, end = {"start-up": (0, 1), "cases": (1, last), "wind-down": (last, last + 1)}[trial.phase]
        moment = timeline[start] + trial.share * (timeline[end] - timeline[start])
        step = max(index for index in range(start, end) if timeline[index] <= moment)
        due, give_up = None, time.monotonic() + _RUN_LIMIT_S
        while run.poll() is None and time.monotonic() < give_up:
            steps = self.journal.steps()
            if due is None and steps >= step:
                due = time.monotonic() + moment - timeline[step]
            if due and (steps > step or time.monotonic() >= due):
                # Its first child comes as it begins to load the tests. After SIGKILL it can remove nothing.
                took_over = bool(steps or (run.children() and trial.kind != "SIGKILL"))
                if victim := strike(trial, run, self.disk, self.journal):
                    phase = "wind-down" if steps >= last else "cases" if steps else "start-up"
                    return Hit(victim, phase, took_over, time.time())
            time.sleep(_POLL_S)
        return None

    def survivors(self, patient):
        """After SIGKILL the teardown outlasts the command; else all must be gone with it."""
        with contextlib.suppress(AssertionError):
            wait_until(lambda: not (patient and self.disk.processes()))
        found = []
        for process in self.disk.processes():
            with contextlib.suppress(psutil.Error):
                found.append(" ".join(process.cmdline()))
                process.kill()
        return found

    def _aftermath(self, trial, hit, run):
        survivors = self.survivors(patient=trial.kind == "SIGKILL")
        reports, files, cases = self._reports(), self._expected_files(), tree.cases(self.desktop)
        updating = trial.mood == "update"
        bad = tree.bad_cases(trial.mood, self.desktop, [n for n in files if updating and files[n] == self._new[n]])
        unwitnessed = {name for name in cases if name.startswith(tree.UNWITNESSED)}
        if hit and hit.victim == "mongod":
            started_again = (self.project / "../bin/mongod.started").stat().st_mtime > hit.time
            if not started_again:
                unwitnessed -= {name for name in evidence.started_after(reports, hit.time) if name.startswith("db/")}
        began = bool(self.journal.entries() or run.stdout)
        earned = (self.journal.finished() | unwitnessed) - bad
        result_files = evidence.good_in_result_files(self.disk.path)
        status = ("status", "--json", "--target", tree.TARGET)
        statuses = [self.assay(*status)] if trial.kind == "full disk" else []
        self.disk.make_room()
        statuses.append(self.assay(*status))
        stored_report = self.assay("report")
        next_run = self.assay("run", *self._options, "--only", "not_pass" if began else "all")
        return Aftermath(
            cases=cases,
            bad=bad,
            earned=earned,
            began=began,
            took_over=began or not hit or hit.took_over or trial.kind == "full disk",
            run=run,
            survivors=survivors + self.survivors(patient=False),
            reports=reports,
            earlier_reports=self._earlier_reports,
            result_files=result_files,
            expected_files=files,
            whole_versions={name: [self._old[name], *[self._new[name]] * updating] for name in files},
            statuses=statuses,
            stored_report=stored_report,
            next_run=next_run,
        )


@contextlib.contextmanager
def rig(project, *, own_mongod=False, desktop=False):
    """With `own_mongod`, each run of assay starts one; otherwise the test does, once."""
    if desktop:
        require_desktop()
    with contextlib.ExitStack() as stack:
        disk = stack.enter_context(small_disk(project.root))
        if own_mongod:
            project.script("../bin/mongod", f'touch "$0.started"; exec "{mongod_program()}" "$@"')
            project.env["PATH"] = f"{project.scratch / 'bin'}{os.pathsep}{project.env['PATH']}"
        yield Rig(project, disk, None if own_mongod else stack.enter_context(mongod()).uri, desktop)
