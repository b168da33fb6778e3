"""Prints the main results of the study from the folder that `tagmine run` wrote."""

import json
import sys
import textwrap
from pathlib import Path

import pandas as pd


def show(heading, job, table=None):
    finding = json.loads((job / "result.json").read_text())["finding"]
    print(f"\n== {heading}\n{textwrap.fill(finding, 100)}")
    if table is not None:
        print("\n" + table.to_string(index=False, float_format="{:.3f}".format, na_rep=""))


def read(job, table):
    return pd.read_csv(job / "tables" / f"{table}.tsv", sep="\t")


def main(out):
    labels = pd.read_csv(Path(__file__).with_name("labels.tsv"), sep="\t", index_col="tag")
    tags = read(out / "modules", "assignments").join(labels, on="feature")
    clusters = pd.crosstab(tags["cluster"], tags["class"].fillna("unlabelled"))
    clusters["planted pattern"] = tags.groupby("cluster")["pattern"].agg(lambda p: p.mode()[0])
    show("Clusters", out / "modules", clusters.reset_index())

    summary = json.loads((out / "candidates/result.json").read_text())["summary"]
    scores = ["accuracy", "balanced_accuracy", "precision", "sensitivity", "specificity", "auc"]
    show("The classifier's scores", out / "candidates", pd.DataFrame([summary])[scores])
    show("Permutation test", out / "significance")

    best = read(out / "candidates", "candidates")[["id", "score", "confidence"]].head(10)
    best["planted pattern"] = best["id"].map(labels["pattern"])
    print(f"\n== Top candidates\n{best.to_string(index=False, float_format='{:.3f}'.format)}")
    print(f"\nThe data are simulated. Report: {(out / 'report.html').resolve()}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
