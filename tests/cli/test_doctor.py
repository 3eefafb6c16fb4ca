"""`assay doctor`."""

import re
import socket
import sqlite3

import pytest

from harness import require
from mongod import mongod_program


def says(run, pattern):
    return re.search(pattern, run.stdout) is not None


def test_a_machine_that_has_everything_lacks_nothing_and_is_left_as_it_was(project):
    require("ctest")
    require("bash")

    run = project.assay("doctor", env={"PATH": f"{project.env['PATH']}:{mongod_program().parent}"})

    assert (run.exit_code, says(run, r"(?m)^  missing")) == (0, False)
    for line in (
        "tc +can run",
        "pyt, vvt +can run",
        "ctest +can run",
        "cram +can run",
        "assay .* Python 3",
        "pool .*cpus=[1-9]",
    ):
        assert says(run, f"ok +{line}")
    assert list(project.root.iterdir()) == []


def test_what_is_missing_comes_with_the_command_that_gets_it(project):
    only_ours = {"PATH": str(project / "bin")}
    run = project.assay("doctor", env=only_ours)

    assert run.exit_code == 0
    assert says(run, r"missing +ctest +cannot run.*\n +help: apt install cmake")
    assert says(run, r"missing +tc +bash is not on PATH.*\n +help: apt install bash")

    project.script("bin/ctest", "echo ctest version 3.19.8")
    assert says(project.assay("doctor", env=only_ours), r"missing +ctest .*3\.19, and 3\.20 or later")
    project.script("bin/ctest", "echo ctest version 3.20.0")
    assert says(project.assay("doctor", env=only_ours), r"ok +ctest +can run")


def test_targets_are_looked_at_but_never_started_or_reached_and_secrets_stay_hidden(project):
    project.script("serve", 'touch "$PROJECT/started"')
    project.script("adapter", "#!/usr/bin/env no-such-interpreter\n")
    with socket.create_server(("127.0.0.1", 0)) as server:
        project.write(
            "assay.toml",
            f"""
            secrets = ["TOKEN"]
            [targets.served]
            uri = "db://user:hunter2@127.0.0.1"
            service = {{ command = ["./serve", "${{TOKEN}}"], ready_url = "tcp://127.0.0.1:{server.getsockname()[1]}" }}
            [targets.unset]
            env = {{ KEY = "${{NOT_SET}}" }}
            [targets.unbuilt]
            runner = ["bin/${{TOKEN}}"]
            [targets.uninterpreted]
            runner = ["./adapter"]
            """,
        )

        run = project.assay("doctor", env={"TOKEN": "swordfish"})

        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert run.exit_code == 0
    assert says(run, r"ok +served +service \S*serve\n")
    assert says(run, r"missing +unset .*NOT_SET")
    assert says(run, r"missing +unbuilt +runner bin/\*\*\*: does not exist")
    assert says(run, r"missing +uninterpreted .*needs no-such-interpreter")
    assert not re.search("swordfish|hunter2", run.output)
    assert not (project / "started").exists()


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ("paths = [", "assay.toml:1"),
        ("plugins = ['nowhere']", "no plugin 'nowhere'"),
        ("[targets.t]\nknown_failures = 'known.txt'", "known.txt:1"),
    ],
)
def test_broken_configuration_exits_2_and_the_formats_are_still_reported(project, settings, said):
    project.write("assay.toml", settings)
    project.write("known.txt", '"unclosed')

    run = project.assay("doctor")

    assert (run.exit_code, said in run.stderr, says(run, "ok +tc +can run")) == (2, True, True)


def test_the_workspace_is_judged_by_its_version_and_its_health(project):
    project.suite("suite")
    project.assay("run")
    database = project / ".assay/workspace.sqlite3"
    assert says(project.assay("doctor"), r"ok +workspace +\.assay is writable, format version [1-9]")

    connection = sqlite3.connect(database)
    connection.execute("PRAGMA user_version = 99")
    connection.close()
    assert says(project.assay("doctor"), r"missing +workspace .*version 99.*\n.*upgrade assay")

    database.write_text("no database" * 100)
    assert says(project.assay("doctor"), r"missing +workspace .*\n.*damaged")
    assert says(project.assay("doctor", "--workspace", "suite/run/below"), r"missing +workspace .*cannot be written")


def test_a_plugins_format_joins_in(project):
    check = "assay.Check('sql', 'cannot run: no psql', 'apt install postgresql-client')"
    project.write("sql.py", f"import assay\n@assay.hookimpl\ndef assay_doctor(): return [{check}]")

    run = project.assay("doctor", "--plugin", "sql.py")

    assert says(run, r"missing +sql +cannot run: no psql\n +help: apt install postgresql-client")
