"""`assay docdb fmt` and `convert`."""

import contextlib
import os
from collections.abc import Callable

import click

from assay import AssayError
from assay.files.terminal import one_line, plural, print_lines, print_problems
from assay.files.text import read_bytes
from assay.formats.docdb.commands.options import dir_option
from assay.formats.docdb.discovery import DataFile, data_files
from assay.formats.docdb.files import formatted_suite
from assay.formats.docdb.fixture_files import formatted_fixture
from assay.formats.docdb.mongosh import scripts_for
from assay.formats.docdb.outputs import ScriptFolder, rewrite


@click.command("fmt")
@click.option("--check", is_flag=True, help="Change nothing; exit with 1 if a file would change.")
@dir_option
def fmt_command(folder: str, check: bool) -> None:
    """Rewrite fixtures and suites in canonical form."""
    changed = []
    verb = "would change" if check else "formatted"

    def reformat(file: DataFile) -> None:
        seen = read_bytes(file.path, file.path)
        formatted = formatted_fixture if file.is_fixture else formatted_suite
        text = formatted(file.path, file.path)
        if text.encode() != seen:
            if not check:
                rewrite(file.path, seen, text)
            changed.append(file)
            print_lines([f"{verb} {one_line(file.path)}"])

    done, refused = _each_file(folder, reformat)
    print(f"{plural(len(changed), 'file')} {verb}, {done - len(changed)} canonical")
    if refused:
        raise SystemExit(2)
    raise SystemExit(1 if check and changed else 0)


@click.command("convert")
@click.argument("out_dir")
@click.option("--db", "database", default="db", envvar="CTS_DB", show_default=True, help="The name for {{.Database}}.")
@dir_option
def convert_command(folder: str, out_dir: str, database: str) -> None:
    """Write fixtures and cases as mongosh scripts, below OUT_DIR."""
    written: dict[str, str] = {}
    scripts = ScriptFolder(out_dir)

    def convert(file: DataFile) -> None:
        for name, text in scripts_for(file, database):
            path = os.path.join(out_dir, name)
            if path in written:
                raise AssayError(f"{path} is also the script of {written[path]}", file.path, help="rename one of them")
            scripts.write(name, text)
            written[path] = file.path

    with contextlib.closing(scripts):
        _, refused = _each_file(folder, convert)
    print(f"wrote {plural(len(written), 'script')} to {one_line(out_dir)}")
    raise SystemExit(2 if refused else 0)


def _each_file(folder: str, work: Callable[[DataFile], None]) -> tuple[int, int]:
    """How many files were done, and how many refused."""
    files = data_files(folder)
    refused = 0
    for file in files:
        try:
            work(file)
        except AssayError as error:
            print_problems([error.problem], [])
            refused += 1
    return len(files) - refused, refused
