"""The first stages: each experiment's period and noise, and each gene's fate."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tagmine_core.arrays import Floats, Mask
from tagmine_core.errors import UnsuitableDataError
from tagmine_core.progress import Progress, steps
from tagmine_core.seeds import stream
from tagmine_core.timecourse.features import gapless
from tagmine_core.timecourse.filters import FEWEST_GENES, has_enough_points, measure_variation
from tagmine_core.timecourse.noise import Moments, Noise, measure_noise, noise_moments
from tagmine_core.timecourse.period import Periodicity, find_period
from tagmine_core.timecourse.series import Series
from tagmine_services.analyses.timecourse.design import Design
from tagmine_services.analyses.timecourse.params import TimecourseParams


@dataclass(frozen=True)
class Experiment:
    name: str
    series: Series
    estimate: Periodicity
    period: float | None
    """The given period, or else the estimated one."""
    is_given: bool
    noise: Noise | None = None
    shuffled_noise: Noise | None = None
    """For the noise filter, the noise after each gene's values are shuffled in time."""
    moments: Moments | None = None


@dataclass(frozen=True)
class Screening:
    filter: str
    """The filter that was used: where the one asked for cannot work, the next simpler."""
    sds: Floats
    passed: Mask
    """Which genes pass the filter, whether or not they have enough points."""
    kept: Mask
    reasons: list[str | None]
    complete: list[Series]
    """The kept genes with their gaps filled."""


def examine(
    design: Design, matrix: Floats, params: TimecourseParams, seed: int, progress: Progress
) -> list[Experiment]:
    known, spline = design.known_periods(params), params.interpolation == "spline"
    experiments = []
    for index, (series, step) in enumerate(steps(design.series(matrix), progress)):
        name, rng = design.experiments[index], stream(seed, 0, index)
        estimate = find_period(series, rng, step)
        period = known.get(name, estimate.period)
        experiment = Experiment(name, series, estimate, period, name in known)
        if period:
            experiment = replace(
                experiment,
                noise=measure_noise(series, period, spline=spline),
                moments=noise_moments(series, period),
            )
        if period and params.filter == "noise":
            by_chance = measure_noise(series.shuffled(rng), period, spline=spline)
            experiment = replace(experiment, shuffled_noise=by_chance)
        experiments.append(experiment)
    return experiments


def lowest_ratios(noises: Sequence[Noise | None], n_genes: int) -> Floats:
    """Return each gene's best ratio of noise to signal, or NaN where it has none."""
    ratios = [noise.ratios for noise in noises if noise]
    return np.asarray(np.fmin.reduce([np.full(n_genes, np.nan), *ratios]))


def screen(
    experiments: Sequence[Experiment],
    params: TimecourseParams,
    all_zero: Mask,
    replicate_noise: float,
) -> Screening:
    every = [experiment.series for experiment in experiments]
    strict = params.filter == "noise" or params.features == "stima"
    enough = has_enough_points(every, strict=strict)
    varies = np.any([series.centred.any(axis=1) for series in every], axis=0) & ~all_zero
    usable = enough & varies
    _require_genes(usable, "vary over time and have enough points", "select more features")
    complete = gapless([series.genes(usable) for series in every])
    variation = measure_variation(complete, replicate_noise)
    sds = np.full(len(usable), np.nan)
    sds[usable] = variation.sds
    used, passed = _filtered(experiments, params, sds, variation.noise_limit)
    kept = passed & usable
    faults = {
        "all_zero": all_zero,
        "too_few_points": ~enough,
        "constant": ~varies,
        "noisy" if used == "noise" else "low_variance": ~passed,
    }
    reasons = np.select(list(faults.values()), np.array(list(faults), object), np.array(None))
    complete = [series.genes(kept[usable]) for series in complete]
    return Screening(used, sds, passed, kept, reasons.tolist(), complete)


def _filtered(
    experiments: Sequence[Experiment], params: TimecourseParams, sds: Floats, noise_limit: float
) -> tuple[str, Mask]:
    """Return the filter that can be used and the genes that pass. An unusable gene has no SD."""
    usable = ~np.isnan(sds)
    if params.filter == "noise" and any(experiment.period for experiment in experiments):
        ratios = lowest_ratios([experiment.noise for experiment in experiments], len(sds))
        passed = ratios <= params.noise_ratio
        remedy = "raise `noise_ratio`, check `periods`, or use the filter 'variance'"
        _require_genes(passed & usable, "pass the noise filter", remedy)
        return "noise", passed
    if params.keep:
        ranks = np.argsort(np.argsort(-sds, kind="stable"))
        return "variance", usable & (ranks < params.keep)
    if params.filter != "none" and np.sum(sds > noise_limit) >= FEWEST_GENES:
        return "variance", sds > noise_limit
    return "none", usable


def _require_genes(genes: Mask, what: str, remedy: str) -> None:
    if (n := int(genes.sum())) < FEWEST_GENES:
        msg = f"Only {n} genes {what}, and {FEWEST_GENES} are needed; {remedy}."
        raise UnsuitableDataError(msg)
