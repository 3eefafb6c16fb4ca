"""Each planted fault fails by its name, and only its own switch excuses it."""

from formats.mcp.planted import ADD, ECHO, planted, run_tests, server, unmet

ON_EITHER_TRANSPORT = {
    "crash": "exited with status 3 before it answered tools/call of 'echo'",
    "killed": "was killed by SIGKILL",
    "startup_exit": "start-up failed: the server exited with status 1",
    "leak": "leaked a child process, which outlived it: sleep",
    "daemon": "leaked a child process, which outlived it: sleep",
    "looping_cursor": "pagination of tools/list never ends: the cursor 'again' repeats",
    "ignored_cursor": "a new cursor gave the same page again",
    "wrong_id": "replied with the wrong id 10",
    "string_id": "replied with the wrong id '",
    "double_reply": "replied twice",
    "no_jsonrpc": 'lacks "jsonrpc": "2.0"',
    "result_and_error": "both a result and an error",
    "empty_reply": "neither a result nor an error",
    "no_content": "`content` is missing",
    "string_is_error": "`isError` must be true or false",
    "bad_image": "`content[0].data` is not base64",
    "nan": "NaN is not JSON",
    "latin1": "not UTF-8",
    "deep": "nested too deeply",
    "batch": "a batch of messages",
    "no_input_schema": "inputSchema` is missing",
    "unknown_revision": "unknown revision '1999-01-01'",
    "schema_mismatch": "does not fit its outputSchema: at $.sum: '3' is not of type 'number'",
    "no_structured": "returned no structuredContent",
    "invalid_schema": "its outputSchema is not valid",
}
ON_STDIO = {
    "noise": "not a protocol message: 'handling a call'",
    "json_log": "not a protocol message",
    "pretty": "not a protocol message: '{'",
    "banner": "text without a newline to stdout, which spoils the next message: 'Server ready'",
    "farewell": "without a newline on stdout: 'goodbye'",
    "ignore_eof": "did not exit on end of input",
    "endless_line": "limit of 64 MiB",
    "endless_pages": "still a nextCursor after 10,000 pages",
}
ON_HTTP = {
    "http_500": "HTTP 500",
    "lost_session": "forgotten the session",
    "redirect": "a redirect to '/elsewhere'",
    "html": "Content-Type 'text/html'",
    "not_http": "is not HTTP",
    "accepted_only": "HTTP 202 and no reply",
    "cut_stream": "the stream ended inside an event",
    "empty_stream": "closed the event stream without a reply",
}
SWITCHES = {
    "stdout": ["noise", "banner", "farewell"],
    "eof": ["ignore_eof"],
    "leaks": ["leak"],
    "output_schema": ["schema_mismatch", "no_structured"],
    "pagination": ["looping_cursor", "ignored_cursor"],
    "replies": ["wrong_id", "double_reply", "no_jsonrpc", "nan", "result_and_error"],
}


def test_each_fault_fails_with_a_message_that_names_it(project):
    faults = {"stdio": ON_EITHER_TRANSPORT | ON_STDIO, "http": ON_EITHER_TRANSPORT | ON_HTTP}
    tests = [planted(fault, transport) for transport in faults for fault in faults[transport]]
    asking = {"call": "ask", "args": {"method": "roots/list"}}
    tests.append(planted("endless_input", protocol="2026-07-28", steps=[asking], client={"roots": ["/"]}))
    tests += [planted("none"), planted("none", "http"), planted("ignore_sigterm", "http")]

    run = run_tests(project, tests)

    expected = {f"{fault} {way}": ("fail", words) for way in faults for fault, words in faults[way].items()}
    for never_started in ("startup_exit stdio", "startup_exit http", "redirect http"):
        expected[never_started] = ("error", expected[never_started][1])
    expected |= {"none stdio": ("pass", ""), "none http": ("pass", "")}
    expected["endless_input stdio"] = ("fail", "still asks for input")
    expected["ignore_sigterm http"] = ("error", "needed SIGKILL")
    assert unmet(run, expected) == {}
    assert "the database is on fire" in run.output


def test_a_server_that_never_answers_runs_out_of_time(project):
    step = ECHO | {"timeout": "1s"}
    tests = [planted(fault, steps=[step]) for fault in ("hang", "flood", "no_newline")]
    tests.append(planted("hang", "http", steps=[step]))
    tests += [
        planted("startup_hang", way, server=server("startup_hang", way, startup_timeout="1s"))
        for way in ("stdio", "http")
    ]

    run = run_tests(project, tests)

    silent = ("timeout", "did not answer tools/call of 'echo'")
    assert not unmet(
        run,
        {
            "hang stdio": silent,
            "hang http": silent,
            "flood stdio": silent,
            "no_newline stdio": ("timeout", "text without a newline"),
            "startup_hang stdio": ("error", "did not answer initialize within 1 s"),
            "startup_hang http": ("error", "did not listen"),
        },
    )


def test_a_switch_turns_off_its_own_check_and_no_other(project):
    tests, expected = [], {}
    for switch, faults in SWITCHES.items():
        for fault in faults:
            tests.append(planted(fault, checks={switch: False}))
            expected[f"{fault} stdio"] = ("pass", "")
        others = {other: False for other in SWITCHES if other != switch}
        tests.append(planted(faults[0], name=f"only {switch}", checks=others))
        expected[f"only {switch}"] = ("fail", (ON_EITHER_TRANSPORT | ON_STDIO)[faults[0]])
    tests.append(planted("ignore_eof+leak", checks={"eof": False}))
    expected["ignore_eof+leak stdio"] = ("fail", "leaked a child")

    assert unmet(run_tests(project, tests), expected) == {}


def test_a_fault_in_the_last_reply_is_not_missed(project):
    tests = [planted("double_reply", way, steps=[ADD, ECHO]) for way in ("stdio", "http")]

    run = run_tests(project, tests)

    assert unmet(run, {test["name"]: ("fail", "replied twice") for test in tests}) == {}


def test_a_failure_of_the_transport_is_not_the_error_that_a_step_expects(project):
    step = ECHO | {"expect": {"error": True}}
    tests = [planted(fault, "http", steps=[step]) for fault in ("lost_session", "http_500", "crash")]

    assert set(run_tests(project, tests).statuses.values()) == {"fail"}
