"""The matrix, the score and flaky cases, in the terminal and in Markdown."""

import re

from markdown_it import MarkdownIt

SWITCHED = 'grep -qx "$BAD" "$1" && echo 99 || cat "$1"'


def row(text, label):
    (line,) = (line for line in text.splitlines() if re.match(rf"{label}( \S)?   ", line))
    return re.split(r"\s{3,}", line.strip())[1:]


def test_only_a_pass_counts_for_a_target_and_skips_are_left_out(project):
    project.suite("sums", run=SWITCHED, scenarios={f"c{n}": (n, n) for n in range(7)})
    project.write("known.txt", "sums/c1\nskip: sums/c2\n")
    project.write(
        "assay.toml",
        """
        [targets]
        good = { env = { BAD = "none" } }
        known = { env = { BAD = "1" }, known_failures = "known.txt" }
        wrong = { env = { BAD = "1" } }
        down = { service = { command = ["false", "${port}"] } }
        """,
    )

    run = project.assay("run", "--target", "all", "--report", "markdown=out.md")

    expected = {"good": "100% ✓", "known": "83% ~", "wrong": "85% ✗", "down": "0% ✗"}
    for text in (run.stdout, project.assay("status").stdout, project.assay("report").stdout):
        assert dict(zip(row(text, "suite"), row(text, "score"), strict=True)) == expected
    assert row(run.stdout, "sums") == ["7/7 ✓", "5/6 ~", "6/7 ✗", "0/7 ?"]
    assert run.stdout.count("BLOCKED") == 2
    assert "7 blocked by it: sums/c0 [down]" in run.stdout
    assert "markdown report: out.md" in run.stdout
    assert "| **Score** | ✅ **100%** | 🟡 **83%** | ❌ **85%** | ❌ **0%** |" in project.lines("out.md")


def test_many_targets_and_long_names_fit_the_width_even_without_unicode(project):
    project.suite("long/" * 30 + "end")
    project.write("assay.toml", "".join(f"[targets.{'implementation-' * 2}{n}]\n" for n in range(8)))

    text = project.assay("run", "-q", "--target", "all", env={"PYTHONIOENCODING": "ascii"}).stdout

    assert max(map(len, text.splitlines())) <= 120
    assert (text.count("100% +"), "\\u" in text) == (8, False)


def test_a_break_and_its_fix_are_not_flaky_but_going_to_and_fro_is_until_the_case_changes(project):
    project.suite("s", run=SWITCHED, scenarios={"shaky": (1, 1), "steady": (2, 2)})

    def flaky_after(bad):
        project.assay("run", env={"BAD": bad})
        return re.findall(r"  (s/\w+)  (changed.*)", project.assay("report").stdout)

    assert [flaky_after("none"), flaky_after("1"), flaky_after("none")] == [[], [], []]
    assert flaky_after("1") == [("s/shaky", "changed verdict 3 times in 4 runs")]
    assert "| `s/shaky` | changed verdict" in project.assay("report", "--report", "markdown=-").stdout
    project.scenario("s", "shaky", 3, 3)
    assert flaky_after("none") == []


def test_names_and_output_are_never_markup(project):
    name = "`a|b\\|<img src=x>[l](x) *e* ``\n# h"
    project.suite(name, run=r"printf '```\n</details><script>\n````\n# h\n' >&2; echo 2", scenarios={name: (1, 1)})

    project.assay("run", "--report", "markdown=out.md")

    page = MarkdownIt().enable("table").render((project / "out.md").read_text())
    tags = set(re.findall(r"<(\w+)", page))
    assert tags <= {"h2", "h3", "p", "table", "thead", "tbody", "tr", "th", "td", "code", "strong", "pre", "b"} | {
        "details",
        "summary",
    }
    assert page.count("</details>") == 1
    assert "<code>`a|b\\|&lt;img src=x&gt;[l](x) *e* ``\\n# h</code></td>" in page
