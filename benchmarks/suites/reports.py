"""Reports and figures"""

import io

import pandas as pd
from matplotlib.figure import Figure

import tagmine
from benchmarks.measure import Measurement, Race, wall_seconds
from benchmarks.serving import running
from tests.support.data import real_table

KSTAR = {"label": "class", "classifier": "kstar"}
JOBS = {
    "cluster": {"label": "class"},
    "classify": KSTAR,
    "permutation_test": KSTAR,
}


def records(spec):
    return pd.DataFrame(spec["data"]["values"])


def profiles(figure, spec):
    panels = records(spec).groupby("cluster", sort=False)
    figure.set_size_inches(9, 7)
    grid = figure.subplots(-(-len(panels) // 3), 3, sharex=True)
    for axes, (name, lines) in zip(grid.flat, panels, strict=False):
        mean = lines.iloc[0]
        axes.plot(mean["place"], pd.DataFrame(list(lines["value"][1:])).T, color="grey", lw=0.6)
        axes.fill_between(mean["place"], mean["low"], mean["high"], alpha=0.2)
        axes.plot(mean["place"], mean["value"], lw=2)
        axes.set(title=name, ylabel="Share of total")


def heat_map(figure, spec):
    axes = figure.subplots()
    cells = pd.DataFrame(list(records(spec["layer"][0])["value"]))
    figure.colorbar(axes.imshow(cells, aspect="auto", cmap="RdBu_r"))


def composition(figure, spec):
    counts = records(spec).pivot_table("count", "cluster", "label")
    counts.plot.barh(stacked=True, ax=figure.subplots())


def k(figure, spec):
    figure.subplots().plot("k", "value", "o-", data=records(spec["hconcat"][0]))


def roc(figure, spec):
    figure.subplots().plot("false", "true", "-", data=records(spec["layer"][1]))


def confusion(figure, spec):
    shares = records(spec).pivot_table("share", "actual", "predicted")
    figure.colorbar(figure.subplots().imshow(shares))


def null(figure, spec):
    bins = records(spec["layer"][0])
    figure.subplots().bar(bins["low"], bins["count"], bins["high"] - bins["low"], align="edge")


DRAWERS = {
    draw.__name__: draw for draw in (profiles, heat_map, composition, k, roc, confusion, null)
}


def draw_with_matplotlib(figures):
    """Draw the very numbers that our figures hold, already sampled and summed."""
    for ours in figures:
        figure = Figure()
        DRAWERS[ours.name](figure, ours.spec)
        figure.savefig(io.BytesIO(), format="svg")


def run():
    with running() as service, tagmine.Client(service.url, service.key) as client:
        dataset = service.http.upload(real_table("retina_crx"))
        requests = {
            analysis: {"analysis": analysis, "dataset": dataset, "params": params}
            for analysis, params in JOBS.items()
        }
        batch = client.submit_batch(requests).wait(progress=False)
        figures = [job.figure(name) for job in batch.jobs() for name in job.result["figures"]]
        peer = "matplotlib, in process", wall_seconds(lambda: draw_with_matplotlib(figures))
        yield Race(
            f"The report of retina_crx over HTTP: 3 jobs, {len(figures)} figures, all tables",
            wall_seconds(lambda: batch.download("report")),
            *peer,
            target=1,
            remark="The page holds the figures' specs, and the reader's browser draws them.",
        )
        yield Race(
            "The same figures as SVG files, over HTTP",
            wall_seconds(lambda: [f.job.download(f"figures/{f.name}.svg") for f in figures]),
            *peer,
        )
        yield Measurement(
            "The size of that report", f"{len(batch.download('report')) / 1e6:.1f} MB"
        )
