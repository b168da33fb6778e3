"""Which clustering to believe."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tagmine_services.analyses.validate.scoring import Scorecard
from tagmine_services.analyses.validate.tables import names

# In order of preference, with the sign that makes higher better.
DECIDING = {
    "replicate_agreement": (1, "its replicates agree most"),
    "fom": (-1, "it has the lowest figure of merit, so it predicts left-out columns best"),
}


@dataclass(frozen=True)
class Verdict:
    reason: str
    job: str | None = None
    measure: str | None = None


def verdict(cards: Sequence[Scorecard]) -> Verdict:
    if len(ks := sorted({card.candidate.k for card in cards})) > 1:
        return Verdict(
            f"None is named the best, because their k differ ({', '.join(map(str, ks))}) and "
            "these measures drift with k; run them at one k to compare them."
        )
    for measure, (sign, why) in DECIDING.items():
        values = np.array([card.value(measure) for card in cards])
        if np.isfinite(values).all():
            best, *others = np.argsort(-sign * values, kind="stable")
            name = names(cards)[best]
            if not others:
                reason = f"Only one clustering was given: {name}."
            elif np.isclose(values[best], values[others[0]], rtol=1e-9):
                reason = f"The best is {name}, in a tie with the next: {why} ({values[best]:.3g})."
            else:
                figures = f"{values[best]:.3g}, against {values[others[0]]:.3g} for the next"
                reason = f"The best is {name}: {why} ({figures})."
            return Verdict(reason, cards[best].candidate.job.id, measure)
    return Verdict(
        "None is named the best, because neither the agreement of replicates nor the figure of "
        "merit could be measured for all of them."
    )
