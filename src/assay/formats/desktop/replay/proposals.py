"""What becomes of a scenario whose plan holds lessons that nobody has accepted."""

from __future__ import annotations

import os
import shlex

from assay import Secrets
from assay.files.paths import relative
from assay.formats.desktop.outcome import Proposal, ScenarioOutcome
from assay.formats.desktop.replay.interpreter import PlanInterpreter
from assay.formats.desktop.replay.plan import holds_a_secret
from assay.formats.desktop.replay.plan_file import PlanKey
from assay.formats.desktop.replay.trial import Marks, run_trial

_WOULD_PASS = "it would pass, but it rests on proposals that nobody has accepted"


def hold_for_review(
    interpreter: PlanInterpreter, outcome: ScenarioOutcome, secrets: Secrets, *, accept: bool, allow_commands: bool
) -> bool:
    """Amend a finished scenario's outcome, and say whether it rests on a proposal. If so, it is no PASS.

    With `accept`, the proposals of a scenario that would pass are accepted.
    """
    plan, context = interpreter.plan, interpreter.context
    would_pass = outcome.status == "PASS"
    if accept and would_pass:
        outcome.accepted = len(plan.proposals)
        plan.accept(list(plan.proposals))
    outcome.trusted_models = plan.trusted_models
    rests_on_proposals = bool(plan.proposals)
    if outcome.status == "FAIL":
        interpreter.forget_failed_attempts()
    if not rests_on_proposals:
        return False

    command = f"assay desktop review {shlex.quote(relative(context.path, os.path.abspath(context.settings.root)))}"
    marks = Marks("there was no trial, since the scenario would not pass")
    if would_pass:
        outcome.status = "BLOCKED"
        outcome.reason = f"{_WOULD_PASS}\nreview them with `{command}`, or accept them with `assay run --update`"
        marks = run_trial(context, plan, outcome, allow_commands=allow_commands)
    elif plan.proposals:
        outcome.reason += f"\nits plan holds proposals, which may be mistaken: see `{command}`"
    for key, entry in plan.proposals.items():
        # Such a lesson is never saved, and its id would be a digest of the secret.
        if not holds_a_secret(key, entry.recorded, secrets):
            outcome.proposals.append(_with_notes(key, interpreter, marks))
    return True


def _with_notes(key: PlanKey, interpreter: PlanInterpreter, marks: Marks) -> Proposal:
    proposal = interpreter.plan.describe(key)
    seen, pictures = interpreter.sightings.get(key, ("", ()))
    return proposal._replace(
        seen=seen,
        pictures=pictures,
        held_before=tuple(text for text in proposal.checks if (key, text) in marks.held_before),
        held_without=tuple(text for text in proposal.checks if (key, text) in marks.held_without_last_action),
        trial=marks.summary,
    )
