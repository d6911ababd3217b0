"""Strict yes-or-no readings of a verdict, for CI."""

import math
from typing import Literal

from rlverdict.errors import InputError
from rlverdict.verdict import wording
from rlverdict.verdict.estimates import ALPHA, SIGN_TEST_TASKS
from rlverdict.verdict.model import Judgement, Verdict

Requirement = Literal["improved", "no-regression"]

_BLOCKING = {
    "run_cut_short": "the run was cut short",
    "not_cleared": "its audit did not clear the policy",
}


def unmet(verdict: Verdict, requirement: Requirement, margin: float | None = None) -> str | None:
    """Why the verdict fails the requirement, or None if it meets it. `margin` is a fraction for pass rates."""
    _check(verdict, requirement, margin)
    if verdict.outcome == "not_comparable":
        return "the phases are not comparable"
    if verdict.provisional:
        return "the verdict is provisional"
    for finding in verdict.findings:
        if finding.code in _BLOCKING:
            return _BLOCKING[finding.code]
    if requirement == "improved":
        return None if verdict.outcome == "improved" else f"the outcome is {verdict.outcome}"
    for counting, judgement in (("", verdict), (" with errors counted as failed", verdict.errors_as_failed)):
        if judgement is None:
            continue
        # Not `outcome`, which reads inconclusive when the two countings of errors disagree.
        if judgement.p_value is not None and judgement.p_value < ALPHA and (judgement.change or 0) < 0:
            return f"it regressed{counting}"
        if margin is not None and _lower_bound(judgement) <= -margin:
            return f"a change of {wording.change(-margin, verdict.metric)} is not ruled out{counting}"
    return None


def _lower_bound(judgement: Judgement) -> float:
    if judgement.interval:
        return judgement.interval[0]
    enough = judgement.change is not None and judgement.tasks >= SIGN_TEST_TASKS
    return (judgement.change or 0.0) if enough else -math.inf


def _check(verdict: Verdict, requirement: Requirement, margin: float | None) -> None:
    if requirement not in ("improved", "no-regression"):
        raise InputError(f"the requirement must be improved or no-regression, not {requirement!r}")
    if margin is None:
        return
    if requirement != "no-regression":
        raise InputError("a margin goes with the requirement no-regression")
    if not 0 <= margin < math.inf:
        raise InputError(f"the margin must be a number from 0 up, not {margin}")
    if verdict.metric == "pass_rate" and margin >= 1:
        raise InputError(
            f"the margin for a pass rate is a fraction: for {margin:g} points, give {margin / 100:g}"
        )
