"""Which clustering to believe."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from tagmine_services.analyses.validate.scoring import Scorecard
from tagmine_services.analyses.validate.tables import names

# In order of preference, with the sign that makes higher better. The second also breaks ties.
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
    leaders, found = list(range(len(cards))), None
    for measure, (sign, why) in DECIDING.items():
        values = np.array([cards[leader].value(measure) for leader in leaders])
        if not np.isfinite(values).all():
            continue
        top = values[np.argmax(sign * values)]
        is_top = np.isclose(values, top, rtol=1e-9, atol=0)
        among = "" if found is None else "of those whose replicates agree most, "
        leaders = list(compress(leaders, is_top))
        name, *level = (names(cards)[leader] for leader in leaders)
        reason = f"The best is {name}: {among}{why} ({top:.4g})."
        if len(cards) == 1:
            reason = f"Only one clustering was given: {name}."
        elif level:
            reason += f" It is level with {' and '.join(level)}."
        found = Verdict(reason, cards[leaders[0]].candidate.job.id, measure)
        if not level:
            break
    return found or Verdict(
        "None is named the best, because neither the agreement of replicates nor the figure of "
        "merit could be measured for all of them."
    )
