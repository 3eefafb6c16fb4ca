"""What tc suites need of a whole run: their result files, and care for what they share."""

import itertools
import os
from collections import defaultdict
from functools import partial

from assay import Event, Problem, RunStarted, Session
from assay.files.paths import absolute, relative
from assay.formats.tc.discovery import EXPECTATIONS, GLOBAL_FOLDER, TABLE_SUFFIX
from assay.formats.tc.hook_search import GLOBAL_FIXTURE
from assay.formats.tc.result_files import ResultRecorder
from assay.formats.tc.scenario import ROW, SHARED_EXPECTED
from assay.formats.tc.settings import settings_of


def start_session(session: Session) -> None:
    reuses_passes = session.request.only == "changed"
    session.subscribe(ResultRecorder(session.plan.root, session.warn, reuses_passes=reuses_passes))
    session.subscribe(partial(_take_turns_at_global_hooks, session))
    if session.request.update:
        session.subscribe(partial(_share_linked_expected_files, session))


def _take_turns_at_global_hooks(session: Session, event: Event) -> None:
    """Otherwise one run could test the program that another's set-up has just built."""
    if not isinstance(event, RunStarted):
        return
    root = event.plan.root
    fixtures = {one for spec, _ in session.fitting_jobs for one in spec.fixtures if one.kind == GLOBAL_FIXTURE}
    for settings in (fixture.settings for fixture in fixtures):
        folder = absolute(settings.get("folder") or f"{settings['test_root']}/{GLOBAL_FOLDER}", root)
        warning = Problem("waits for another run, which is using its hooks", relative(folder, root))
        session.take_turn_at(f"{folder}/{settings['hooks'][0]}.sh", warning)


def _share_linked_expected_files(session: Session, event: Event) -> None:
    """Recording one scenario's output in such a file, or in such a table, would undo another's pass."""
    if not isinstance(event, RunStarted):
        return
    users: defaultdict[str, dict[str, str]] = defaultdict(dict)
    tables = set()
    for spec, _ in event.jobs:
        if spec.format != "tc":
            continue
        if ROW in spec.settings:
            tables.add(spec.path)
            continue
        for name in {settings_of(spec.settings).expected_file, *EXPECTATIONS}:
            file = os.path.realpath(f"{absolute(spec.path, event.plan.root)}/{name}")
            users[file][f"{spec.id}/{name}"] = spec.name
    for table in sorted(tables):
        if table.endswith(TABLE_SUFFIX):
            users[os.path.realpath(absolute(table, event.plan.root))][table] = table
    others = {}
    for names in users.values():
        if len(names) > 1:
            first, second = itertools.islice(names, 2)
            others.update(dict.fromkeys(names, names[first]))
            others[first] = names[second]
    session.share(SHARED_EXPECTED, others)
