"""Each page's `console` blocks are run in order, as one cram file, in an empty folder. CONTRIBUTING.md has the rules.

Cram runs the session and checks each exit status. The output is compared here, since a page skips lines with `...`.
"""

import contextlib
import re
import shlex
import textwrap

import pytest

import manual
from assay.formats.cram import matching
from assay.formats.cram.transcript import Transcript
from desktops import require_desktop
from harness import require
from mongod import mongod

PAGES = [page for page in manual.PAGES if any(block.is_walked_through for block in manual.blocks(page))]
# What a page needs, the version that we start for it, and the port at which the page says that it listens.
SERVERS = {"mongod": ("8", 27017), "mongod-4.2": ("4.2", 27018)}
VARYING = {
    r"\d{4}-\d\d-\d\d(?:[T ]\d\d[:-]\d\d(?:[:-]\d\d)?[\w.+:-]*)?": "DATE",
    r"\b\d{8}[T-]\d{6}[\w.-]*": "RUN",
    r"\b(?:\d+ ?(?:m|min) )?\d+(?:\.\d+)? ?(?:ms|s)\b": "TIME",
    r"(?<=seed[ =])\d+": "SEED",
    r"\b\d+ workers?\b": "WORKERS",
    r"\s+": " ",
}


def loosely(line):
    for pattern, word in VARYING.items():
        line = re.sub(pattern, word, line)
    return line.strip()


def line_holds(shown, printed):
    as_cram_reads_it = matching.lines_of(f"{printed}\n".encode(), None, ascii_only=False)
    return loosely(shown) == loosely(printed) or matching.holds([shown], as_cram_reads_it)


def output_holds(shown, printed):
    """`reached` holds each count of printed lines that the lines shown so far can stand for."""
    reached = {0}
    for line in shown:
        if line.strip() == "..." and reached:
            reached = set(range(min(reached), len(printed) + 1))
        else:
            reached = {at + 1 for at in reached if at < len(printed) and line_holds(line, printed[at])}
    return len(printed) in reached


def cram_file(blocks, start, kept):
    """Its text, and for each command the block, the command, the lines shown and the file that gets its output."""
    lines, checks = [f"$ cd {shlex.quote(str(start))}"], []
    for block in blocks:
        if block.title:
            source = kept / f"{block.line}.file"
            source.write_text(block.text)
            source.chmod(0o755 if block.text.startswith("#!") else 0o644)
            lines.append(f"$ install -D -m {source.stat().st_mode & 0o777:o} {source} {shlex.quote(block.title)}")
            continue
        assert block.text.startswith("$ "), f"{block} does not begin with a command"
        indented = textwrap.indent(block.text, "  ", lambda line: True)
        for command in Transcript(indented.encode(), str(block), indent=2, dos2unix=False).commands:
            output = kept / f"{block.line + command.line}.output"
            lines += [f"$ {{ {command.source[0]}", *command.as_written[1:], f"> }} </dev/null >{output} 2>&1"]
            shown = "\n".join(command.expected).rstrip().splitlines()
            if shown and re.fullmatch(r"\[\d{1,3}\]", shown[-1]):
                lines.append(shown.pop())
            checks.append((f"{block.page}:{block.line + command.line}: $ {command.source[0]}", shown, output))
    return "".join(f"  {line}\n" for line in lines), checks


def faults_in(project, blocks):
    kept = project.scratch / "session"
    kept.mkdir()
    text, checks = cram_file(blocks, project.root, kept)
    (kept / "page.t").write_text(text)
    (kept / ".cramrc").write_text("[cram]\nshell = bash\npreserve-env = true\n")
    run = project.start("run", "page.t", "--timeout", "600", cwd=kept).finish(660)
    faults = [] if run.statuses == {"page": "pass"} else [f"an exit status is not as shown:\n{run.output}"]
    for where, shown, output in checks:
        printed = output.read_text().replace(str(project.root), "/path/to/project") if output.exists() else ""
        lines = printed.rstrip().splitlines()
        if not output_holds("\n".join(shown).rstrip().splitlines(), lines):
            faults.append("\n".join([where, "--- the page shows", *shown, "--- it printed", *lines]))
    return faults


@pytest.mark.parametrize("page", PAGES)
def test_the_session_goes_as_shown(project, page):
    blocks = [block for block in manual.blocks(page) if block.is_walked_through]
    with contextlib.ExitStack() as servers:
        for need in ["bash", *manual.needs(page)]:
            if need in SERVERS:
                version, port = SERVERS[need]
                ours = servers.enter_context(mongod(version)).port
                blocks = [one._replace(text=one.text.replace(f":{port}", f":{ours}")) for one in blocks]
            elif need == "desktop":
                require_desktop()
            else:
                require(need)
        faults = faults_in(project, blocks)

    if faults:
        pytest.fail("\n\n".join(faults), pytrace=False)


def test_a_wrong_output_or_exit_status_is_seen(project):
    session = [
        "$ ./three\none\n...\ntook 20 ms",
        "$ ./three\none\nthree\n...",
        "$ ./three\none\ntwo",
        "$ echo unshown",
        "$ false\n...",
    ]
    script = manual.Block("page", 1, "sh", "#!/bin/sh\necho one; echo two; echo took 1.5 s\n", "three", False)

    faults = faults_in(project, [script, manual.Block("page", 10, "console", "\n".join(session), None, False)])

    assert [fault.split(": ")[0].partition("\n")[0] for fault in faults] == [
        "an exit status is not as shown:",
        "page:15",
        "page:19",
        "page:22",
    ]
