"""From a header's statements to what the script declares."""

from assay import AssayError, Collection, Source
from assay.formats.canary.conditions import holds, parse_when
from assay.formats.canary.declarations import Declarations, Directive
from assay.formats.canary.options import ON_OPTIONS
from assay.formats.canary.vvt import commands, computed
from assay.formats.canary.vvt.header import Header
from assay.formats.canary.vvt.syntax import Statement
from assay.formats.canary.vvt.tables import RESOURCE_NAMES


def runs_code(source: Source) -> bool:
    """Whether reading the header may execute anything, under any options."""
    try:
        return any(map(computed.runs_code, Header(source.file, source.root, lambda statement: True).statements))
    except AssayError:
        # The fault may lie in an include that this run passes over, with a generator after it.
        return True


def read(source: Source, context: Collection) -> Declarations:
    def may_hold(statement: Statement) -> bool:
        try:
            for key, text in statement.when:
                parse_when({key: text})
        except AssayError as error:
            raise statement.error(error.problem.message, error.problem.help or "") from None
        known_now = tuple(clause for clause in statement.when if clause[0] in ("options", "platforms"))
        return holds(known_now, options=context.request.option(ON_OPTIONS))

    header = Header(source.file, source.root, may_hold)
    files = list(header.included)
    directives: list[Directive] = []
    for statement in header.statements:
        commands.check(statement)
        applies = may_hold(statement)
        if not computed.runs_code(statement):
            directives += commands.directives_of(statement)
        elif applies:
            directives += computed.directives_of(statement, source, context)
            files += computed.generator_files(statement, source)
    return Declarations(directives, RESOURCE_NAMES, loose=True, files=files)
