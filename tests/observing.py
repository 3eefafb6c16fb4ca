"""Writing cases for `--only changed`, and changing files under them."""

import os
import textwrap


def changed(project, *arguments, **options):
    return project.assay("run", "--only", "changed", *arguments, **options)


def shell_case(project, name, condition):
    """The case NAME/one, which passes if the shell code succeeds. It starts in files/NAME."""
    (project / "files" / name).mkdir(parents=True, exist_ok=True)
    body = textwrap.dedent(condition).strip()
    project.suite(name, f"cd files/{name}\nif (\n{body}\n) >&2; then echo '{{}}'; else echo '[]'; fi")


def edit_unnoticeably(path, text):
    """It keeps its size and its time stamp."""
    before = path.stat()
    assert len(text) == before.st_size
    path.write_text(text)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def settle(project, *arguments, **options):
    """Run twice, and see that all passes and is then reused."""
    first = changed(project, *arguments, **options)
    assert first.exit_code == 0
    second = changed(project, "-v", *arguments, **options)
    assert (second.exit_code, second.ran, second.statuses) == (0, {}, first.statuses)
    return second
