"""A case that two patterns match is one dependency."""

DEPENDENT = """
    import canary, canary_pyt
    canary_pyt.directives.depends_on("first")
    canary_pyt.directives.depends_on({second})
    if __name__ == "__main__":
        assert len(canary.get_instance().dependencies) == 1
"""


def test_it_is_given_to_the_script_once(project):
    project.write("first.pyt", "print(1)")
    project.write("then.pyt", DEPENDENT.format(second='"fir*"'))

    assert project.assay("run").statuses == {"first": "pass", "then": "pass"}


def test_patterns_that_no_result_would_suit_are_an_error(project):
    project.write("first.pyt", "print(1)")
    project.write("then.pyt", DEPENDENT.format(second='{"job": "fir*", "when": "on_failure"}'))

    run = project.assay("run")

    assert (run.exit_code, "no result would suit both" in run.stderr) == (2, True)
