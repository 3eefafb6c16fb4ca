"""The declaration of database suites."""

import assay
from assay.formats.docdb import options
from assay.formats.docdb.source import SERVER, STAGE, SUITE, DocdbFile


@assay.hookimpl
def assay_formats() -> list[assay.Format]:
    return [
        assay.Format(
            name="docdb",
            sources=[],
            policy="assay.formats.docdb.policy:RequestPolicy",
            fixtures={
                SERVER.kind: "assay.formats.docdb.server:FallbackServer",
                STAGE.kind: "assay.formats.docdb.database:Stage",
                SUITE: "assay.formats.docdb.policy:SuiteRun",
            },
            options=options.OPTIONS,
            target_keys={"uri": assay.Key(str)},
            check=options.check,
            commands={"docdb": "assay.formats.docdb.commands.group:docdb_command"},
            templates="assay.formats.docdb.scaffold:SCAFFOLD",
            doctor="assay.formats.docdb.server:checks",
            before_search=_add_source,
            after_search=_keep_suites,
            session=_note_seed,
        )
    ]


def _add_source(collector: assay.Collector) -> None:
    collector.add_format(DocdbFile.for_one_walk(collector.request.option(options.FOLDER)))


def _keep_suites(collector: assay.Collector) -> None:
    alone = collector.request.option(options.FOLDER) is not None
    collector.sources = [
        source
        for source in collector.sources
        if (not source.is_sound_fixture() if isinstance(source, DocdbFile) else not alone)
    ]


def _note_seed(session: assay.Session) -> None:
    session.note(f"fixtures shuffled with seed {session.request.option(options.SEED)}")
