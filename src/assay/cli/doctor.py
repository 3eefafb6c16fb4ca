"""`assay doctor`."""

import sys
from typing import Any

import click

from assay.api.doctor import diagnose
from assay.cli.command import Command
from assay.files.terminal import Styler, one_line, print_problems
from assay.model.status import ExitStatus


@click.command("doctor", cls=Command)
def doctor_command(options: dict[str, Any]) -> int:
    """Say what can run here, and how to get what is missing."""
    diagnosis, paint = diagnose(options), Styler(sys.stdout)

    def shown(text: str) -> str:
        return one_line(diagnosis.secrets.hide(text))

    width = max(len(shown(check.subject)) for checks in diagnosis.sections.values() for check in checks)
    for title, checks in diagnosis.sections.items():
        if checks:
            print(paint(title, "bold"))
        for check in checks:
            mark = paint("missing", "yellow", "bold") if check.remedy else paint("ok     ", "green")
            print(f"  {mark}  {shown(check.subject):{width}}  {shown(check.finding)}")
            if check.remedy:
                print(f"{'':{width + 13}}{paint('help:', 'cyan')} {shown(check.remedy)}")
    print_problems(map(diagnosis.secrets.hide_in_problem, diagnosis.errors), ())
    return ExitStatus.BAD_INPUT if diagnosis.errors else ExitStatus.GOOD
