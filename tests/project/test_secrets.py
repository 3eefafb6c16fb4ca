"""Passwords in URIs, and values declared secret, reach no terminal, report or stored file."""

import tarfile

import pytest

from assay.model.secrets import Secrets, secrets_in
from harness import require
from pyt_files import pyt

PASSWORD = "p@ss/Zq81kLm0-x7"
ENCODED = "p%40ss%2FZq81kLm0-x7"
TOKEN = 'tok"9f3Kd02mZx'
PIN = "73512"
ENV = {"DB_PASSWORD": ENCODED, "TOKEN": TOKEN, "PLAIN": PASSWORD}

CONFIG = f"""
    secrets = ["TOKEN"]

    [targets.db]
    uri = "mongodb://app:${{DB_PASSWORD}}@127.0.0.1/db"
    env = {{ URI = "postgres://app:${{DB_PASSWORD}}@127.0.0.1/db", PIN = "{PIN}" }}
    secrets = ["PIN"]

    [targets.down.service]
    command = ["sh", "-c", "env; exit 1"]
    ready_url = "http://app:${{DB_PASSWORD}}@127.0.0.1:${{port}}/"
"""

RUNNER = """#!/usr/bin/env python3
import json, os, sys
print(dict(os.environ), file=sys.stderr)
secrets = {name: os.environ[name] for name in ("URI", "TOKEN", "PLAIN")}
long = {f"cut{n}": "x" * n + os.environ["PLAIN"] + "y" * 500 for n in range(370, 400, 3)}
print(json.dumps({**secrets, **long, "pin": int(os.environ["PIN"]), os.environ["PLAIN"]: 1}))
"""


def leaks(project, run):
    written = [path for path in project.scratch.rglob("*") if path.is_file() and path.name != "assay.toml"]
    texts = {"terminal": run.output.encode(), **{str(path): path.read_bytes() for path in written}}
    pieces = (b"Zq81kLm0", b"p@ss/Zq8", b"9f3Kd02mZx", b": " + PIN.encode(), b":" + PIN.encode(), b"=" + PIN.encode())
    return [(name, piece) for name, text in texts.items() for piece in pieces if piece in text]


def test_no_secret_is_shown_or_stored_whatever_the_format(project):
    require("ctest")
    project.write("assay.toml", CONFIG)
    project.suite("s", RUNNER)
    project.write("a.pyt", "import os\nif __name__ == '__main__':\n    print(os.environ)\n    raise SystemExit(1)")
    project.write("loads.pyt", "import os\nraise ValueError(os.environ['TOKEN'])")
    project.write(
        "build/CTestTestfile.cmake",
        'add_test(t "env")\nset_tests_properties(t PROPERTIES FAIL_REGULAR_EXPRESSION "TOKEN=tok")',
    )
    reports = [word for kind in ("junit", "html", "markdown", "events") for word in ("--report", f"{kind}=out/{kind}")]

    run = project.assay("run", "--target", "all", "-v", *reports, env=ENV)

    assert [run.status_of(name, "db") for name in ("s/one", "a", "build/t")] == ["fail", "fail", "fail"]
    assert "postgres://app:***@127.0.0.1/db" in run.stdout
    assert leaks(project, run) == []
    assert leaks(project, project.assay("lint", env=ENV)) == []


def test_update_never_records_a_secret(project):
    project.write("assay.toml", CONFIG)
    project.suite("s", RUNNER)

    run = project.assay("run", "--target", "db", "--update", env=ENV)

    assert (run.status_of("s/one", "db"), project.lines("s/data/one/expected.json")) == ("error", ["{}"])
    assert leaks(project, run) == []


def test_passwords_are_found_in_uris_as_people_write_them(project):
    uris = [
        "smtp://me@corp.example:first1@127.0.0.1:25",
        "postgres://u:second2@127.0.0.1/db?application_name=me@corp",
        "amqp://u:third3@h1,amqp://u:four@th4@h2",
        "redis://:fif/th5@127.0.0.1",
        "jdbc:mysql://127.0.0.1/db?user=u&password=sixth6",
        "http://127.0.0.1:8080/users/@me",
    ]
    env = "".join(f'env.U{number} = "{uri}"\n' for number, uri in enumerate(uris))
    project.write("assay.toml", f'secrets = ["MISTYPED"]\n[targets.t]\n{env}')
    project.suite("s", 'echo first1 second2 third3 four@th4 fif/th5 sixth6 "$U5" >&2; exit 1')

    run = project.assay("run", "--target", "t")

    assert "| *** *** *** *** *** *** http://127.0.0.1:8080/users/@me" in run.stdout
    assert "the secret MISTYPED is set nowhere" in run.stderr


def test_a_secret_in_a_command_is_used_but_neither_shown_nor_stored(project):
    require("ctest")
    project.write("assay.toml", 'secrets = ["TOKEN"]')
    project.write("CTestTestfile.cmake", """add_test(t sh -c [[test "$0" = "$TOKEN"]] "$ENV{TOKEN}")""")

    runs = [project.assay(*words, env=ENV) for words in (["run"], ["run", "--cached"], ["explain"])]

    assert [(run.exit_code, leaks(project, run)) for run in runs] == [(0, [])] * 3


LIVE, OTHER = "sk-live-Zq81kLm0Vb9x", "sk-live-9f3Kd02mZxQ4"
ALL_REPORTS = [word for kind in ("junit", "html", "markdown", "events") for word in ("--report", f"{kind}=out/{kind}")]


@pytest.mark.parametrize(
    ("name", "value", "secret"),
    [
        ("GITHUB_TOKEN", LIVE, LIVE),
        ("PGPASSWORD", "swordfish", "swordfish"),
        ("clientSecret", "hunter2", "hunter2"),
        ("AWS_SECRET_ACCESS_KEY", "/Jalr9UtnFEMI/K7MDENG", "/Jalr9UtnFEMI/K7MDENG"),
        ("Authorization", f"Bearer {LIVE}", LIVE),
        ("X-Auth", "opensesame", "opensesame"),
        ("STRIPE_KEY", LIVE, LIVE),
        ("HOOK", f"https://127.0.0.1/?access_token={LIVE}&a=b", LIVE),
        ("DATABASE_URL", "postgres://app:hunter2@127.0.0.1/db", "hunter2"),
        ("REMOTE", f"https://{LIVE}@127.0.0.1/a/b", LIVE),
        ("DSN", "host=db password=Kq81zzPPa0 user=x", "Kq81zzPPa0"),
        ("STORAGE_CONNECTION_STRING", f"AccountName=a;AccountKey={LIVE}", LIVE),
        ("REMOTE", "ssh://deployment@127.0.0.1/a/b", None),
        ("PASSWORD_HASHER", "argon2id", None),
        ("MAX_TOKEN", "10000000", None),
        ("USE_TOKEN", "false", None),
        ("MAX_TOKEN", "128000", None),
        ("POSTGRES_PASSWORD", "postgres", None),
        ("X_TOKEN_FILE", "token.txt", None),
        ("GOOGLE_APPLICATION_CREDENTIALS", "/run/keys/app.json", None),
        ("TOKENIZERS_PARALLELISM", "sometimes", None),
        ("PWD", "somewhere", None),
        ("SORT_KEY", LIVE, None),
        ("DB_PASS_PROD", LIVE, LIVE),
        ("API_KEYS", LIVE, LIVE),
        ("SLACK_WEBHOOK_URL", f"https://127.0.0.1/{LIVE}", f"https://127.0.0.1/{LIVE}"),
        ("AWS_SECRET_ACCESS_KEY", "/k/9fQz" + "Ab1" * 11, "/k/9fQz" + "Ab1" * 11),
        ("PASS_RATE", "ninety-nine", None),
        ("MAX_TOKENS", "128000", None),
    ],
)
def test_what_is_taken_for_a_secret(name, value, secret):
    assert list(secrets_in({name: value})) == ([secret] if secret else [])


def test_a_stream_hides_a_secret_wherever_it_is_split_and_holds_nothing_else_back():
    secrets, data = Secrets(["p\u00e4ss-\u20ac-word"]), "\u00e9 p\u00e4ss-\u20ac-word end\n".encode()
    for cut in range(len(data)):
        first, held = secrets.hide_stream(data[:cut], last=False)
        second, held = secrets.hide_stream(held + data[cut:], last=False)
        assert (first + second, held) == ("\u00e9 *** end\n".encode(), b"")


@pytest.mark.parametrize("place", ["environment", "-e", "target", "test", "tc-env", "plugin"])
def test_an_unlisted_secret_is_hidden_and_not_recorded_wherever_it_was_set(project, place):
    # In two halves, so that the files which set it are no leak themselves.
    joined = f"{LIVE[:12]}''{LIVE[12:]}"
    project.suite("s", """echo "$API_KEY" >&2; echo "{\\"key\\": \\"$API_KEY\\"}\"""")
    words, env = [], {}
    if place == "environment":
        env = {"API_KEY": LIVE}
    elif place == "-e":
        words = ["--env", f"API_KEY={LIVE}"]
    elif place == "target":
        project.write("assay.toml", f'[targets.t]\nenv.API_KEY = "{LIVE}"')
        words = ["--target", "t"]
    elif place == "test":
        project.write("s/config.sh", f"export API_KEY={joined}")
    elif place == "tc-env":
        project.script("s/setup.sh", f"""cat >/dev/null; echo "export API_KEY={joined}" > tc-env""")
    elif place == "plugin":
        hook = f"def assay_runteststart(case): case.add_variables(API_KEY={LIVE[:12]!r} + {LIVE[12:]!r})"
        project.write("adds.py", f"import assay\n@assay.hookimpl\n{hook}")
        words, env = ["--plugin", "adds.py"], {"PYTHONDONTWRITEBYTECODE": "1"}

    run = project.assay("run", "-v", *words, *ALL_REPORTS, env=env)
    update = project.assay("run", "--update", *words, env=env)

    assert (run.exit_code, "***" in run.stdout) == (1, True)
    assert (update.exit_code, project.lines("s/data/one/expected.json")) == (1, ["{}"])
    assert leaks(project, run) + leaks(project, update) == []


def test_a_throwaway_password_spoils_no_name_output_or_record(project):
    project.suite("postgres/test", """echo '{"engine": "postgres", "mode": "test", "user": "shopping"}'""")
    env = {"POSTGRES_PASSWORD": "postgres", "DATABASE_URL": "postgres://postgres:test@127.0.0.1/db"}
    env |= {"MYSQL_USER": "shopping", "MYSQL_PASSWORD": "shopping"}

    assert "***" not in project.assay("run", env=env).output
    assert project.assay("run", "--update", env=env).exit_code == 0
    assert project.assay("run", env=env).statuses == {"postgres/test/one": "pass"}


PARAMETERIZED = """
    import os, canary, canary_pyt
    canary_pyt.directives.parameterize("tok", [os.environ["A_TOKEN"], os.environ["B_TOKEN"]])
    canary_pyt.directives.keywords(os.environ["A_TOKEN"])
    canary_pyt.directives.generate_composite_base_case()
    if __name__ == "__main__":
        print(1)
"""


def test_cases_that_differ_only_by_a_secret_stay_apart_and_can_be_rerun(project):
    project.write("a.pyt", PARAMETERIZED)
    env = {"A_TOKEN": LIVE, "B_TOKEN": OTHER}
    first, second = "a.tok=secret-A_TOKEN", "a.tok=secret-B_TOKEN"

    run = project.assay("run", "-v", *ALL_REPORTS, env=env)
    looks = [project.assay(*words, env=env) for words in (["list", "--json"], ["explain"], ["tags"])]

    assert run.statuses == {first: "pass", second: "pass", "a": "pass"}
    assert [leaks(project, one) for one in (run, *looks)] == [[]] * 4
    assert [path for path in project.scratch.rglob("*") if "sk-live" in path.name] == []
    again = project.assay("run", second, env=env | {"B_TOKEN": "sk-live-0123456789abcdef"})
    assert again.statuses == {second: "pass"}
    assert again.case(second)["id"] == run.case(second)["id"]


def test_a_secret_on_the_command_line_is_not_repeated(project):
    project.write("assay.toml", 'secrets = ["TOK"]')
    project.suite("s")

    runs = [project.assay("run", *words, *ALL_REPORTS, env={"TOK": LIVE}) for words in (["-k", LIVE], [f"s/{LIVE}"])]

    assert [(run.exit_code, leaks(project, run)) for run in runs] == [(5, []), (2, [])]


TALKATIVE = """
    import logging, os
    import assay

    logging.basicConfig()

    @assay.hookimpl
    def assay_sessionstart(session):
        os.environ["VAULT_TOKEN"] = "Hh72" + "kq0Zr5"
        print("at the start", os.environ["VAULT_TOKEN"])
        session.subscribe(lambda event: print("in a listener", os.environ["API_TOKEN"]))

    @assay.hookimpl
    def assay_runteststart(case):
        case.add_variables(DB_PASSWORD="Zq81" + "kLm0-x7")
        logging.warning("in a case %s %s", case.env["API_TOKEN"], case.env["DB_PASSWORD"])
"""


def test_what_a_plugin_prints_or_logs_holds_no_secret(project):
    project.write("talkative.py", TALKATIVE)
    project.suite("s")

    run = project.assay("run", "--plugin", "talkative.py", env={"API_TOKEN": "9f3Kd02mZx"})

    assert "at the start ***\n" in run.output
    assert "in a listener ***\n" in run.output
    assert "in a case *** ***\n" in run.output


def test_an_archive_holds_no_secret(project):
    pyt(project, "a", "d.artifact('out')", "Path('out').write_bytes(b'\\xff is ' + os.environb[b'API_TOKEN'])")

    project.assay("run", "--archive", "a.tgz", env={"API_TOKEN": "9f3Kd02mZx"})

    with tarfile.open(project / "a.tgz") as archive:
        assert archive.extractfile("a/out").read() == b"\xff is ***"
