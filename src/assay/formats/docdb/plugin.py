"""The declaration of database suites."""

from __future__ import annotations

import assay
from assay.formats.docdb import options
from assay.formats.docdb.discovery import FixtureFolders
from assay.formats.docdb.source import DATABASE, SERVER, SUITE, DocdbFile


@assay.hookimpl
def assay_formats() -> list[assay.Format]:
    return [
        assay.Format(
            name="docdb",
            sources=[DocdbFile],
            policy="assay.formats.docdb.policy:RequestPolicy",
            fixtures={
                SERVER.kind: "assay.formats.docdb.server:FallbackServer",
                DATABASE.kind: "assay.formats.docdb.database:WorkerDatabase",
                SUITE: "assay.formats.docdb.suite_run:SuiteRun",
            },
            fuzzers="assay.formats.docdb.fuzz.fuzzer:fuzzers",
            options=options.OPTIONS,
            target_keys={"uri": assay.Key(str, help="For database suites, the server's connection string.")},
            check=options.check,
            commands={"docdb": "assay.formats.docdb.commands.group:docdb_command"},
            templates="assay.formats.docdb.scaffold:SCAFFOLD",
            doctor="assay.formats.docdb.server:doctor_checks",
            before_search=_start_search,
            after_search=_keep_suites,
            session=_note_seed,
        )
    ]


def _start_search(collector: assay.Collector) -> None:
    collector.state[DocdbFile.format] = FixtureFolders(collector.request.option(options.FOLDER))


def _keep_suites(collector: assay.Collector) -> None:
    sources = collector.sources
    if collector.request.option(options.FOLDER) is not None:
        sources = [source for source in sources if isinstance(source, DocdbFile)]
    collector.sources = [one for one in sources if not (isinstance(one, DocdbFile) and one.is_sound_fixture())]


def _note_seed(session: assay.Session) -> None:
    session.note(f"fixtures shuffled with seed {session.request.option(options.SEED)}")
