"""A small format for the tests of the search. Its program adds up a list, with the bugs that BUGS names.

A `*.sums` file has a line of JSON for each case: its name, its input, and the sum that is expected, if any.
"""

import json
import os
import random
import sys
import time
import urllib.request

import assay

STATE = {"calls": 0}


def add_up(case, numbers, timeout_s):
    bugs = case.env.get("BUGS", "").split()
    STATE["calls"] += 1
    if "url" in case.target.settings:
        return ask_server(case.target.settings["url"], numbers)
    if "slow" in bugs:
        case.processes.wait(lambda: False, 0.01)
    if "refuse" in bugs:
        return assay.Answer({}, accepted=False, reason="no such field")
    if "dead" in bugs or ("crash" in bugs and any(number >= 100 for number in numbers)):
        return assay.Answer(fault=assay.Fault("crash", "overflow", "too \x1b[2Jlarge"))
    if "once" in bugs and STATE["calls"] == 20:
        return assay.Answer(fault=assay.Fault("crash", "only once"))
    if "hang" in bugs and len(numbers) >= 3:
        case.processes.wait(lambda: False, timeout_s)
        return assay.Answer(fault=assay.Fault("hang", "no answer"))
    if "leak" in bugs and numbers == []:
        case.processes.run(["sh", "-c", "sleep 60 &"], env=case.env)
    total = sum(abs(number) if "sign" in bugs else number for number in numbers)
    value = {"sum": total, "id": os.urandom(8).hex(), "time": int(time.time()), "secret": case.env.get("API_TOKEN")}
    if "coin" in bugs:
        value["coin"] = random.SystemRandom().random() < 0.5
    return assay.Answer(value)


def ask_server(url, numbers):
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
            url, json.dumps(numbers).encode()
        ) as got:
            return assay.Answer({"sum": json.load(got)})
    except OSError:
        return assay.Answer(fault=assay.Fault("crash", "no connection"))


class Sums(assay.Source):
    file_patterns = ("*.sums",)

    def collect(self, context):
        with open(self.file) as lines:
            cases = [json.loads(line) for line in lines]
        return [assay.UnresolvedSpec(name=case["name"], settings=case, timeout_s=10) for case in cases]


class Policy(assay.ExecutionPolicy):
    def execute(self, case):
        settings = case.spec.settings
        answer = add_up(case, list(settings["input"]), 0.1)
        if answer.fault or case.processes.leaks() or settings.get("sum", answer.value["sum"]) != answer.value["sum"]:
            return 1
        return 0


class Adder(assay.Subject):
    def __init__(self, case):
        if "absent" in case.env.get("BUGS", ""):
            raise assay.AssayError("the program does not start")
        self.case = case

    def ask(self, input, timeout_s):
        if log := self.case.env.get("INPUT_LOG"):
            with open(log, "a") as file:
                print(input, file=file)
        return add_up(self.case, input, timeout_s)


class Lists(assay.Fuzzer):
    def open(self, case):
        return Adder(case)

    def strategy(self, subject):
        from hypothesis import strategies

        return strategies.lists(strategies.integers(-1000, 1000))

    def compare(self, input, expected, actual):
        for key, value in expected[0].value.items():
            if all(answer.value[key] == value for answer in expected) and actual.value[key] != value:
                return assay.Fault("difference", f"{key} differs", f"{value} and {actual.value[key]}")
        return None

    def files(self, finding, folder):
        case = {"name": finding.name, "input": finding.input}
        if finding.expected and not os.environ.get("FORGET_THE_SUM"):
            case["sum"] = finding.expected[0].value["sum"]
        return {f"{finding.name}.sums": json.dumps(case) + "\n"}


def fuzzers(request, specs):
    assert "hypothesis" not in sys.modules
    return [Lists(suite, spec) for suite, spec in {spec.suite: spec for spec in specs}.items()]


@assay.hookimpl
def assay_formats():
    return [assay.Format("sums", [Sums], policy=Policy, fuzzers=fuzzers, target_keys={"url": assay.Key()})]
