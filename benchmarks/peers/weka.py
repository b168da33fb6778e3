"""Runs Weka as a peer, in one warm Java process. The library comes from ``WEKA_JAR``."""

import os
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

NAMES = {"kstar": "lazy.KStar", "c45": "trees.J48", "mlp": "functions.MultilayerPerceptron"}


@contextmanager
def weka():
    """Give a function that cross-validates in ten folds, and returns CPU seconds and the AUC."""
    jar = os.environ.get("WEKA_JAR", "/usr/share/java/weka.jar")
    command = ["java", "-cp", jar, Path(__file__).with_name("WekaDriver.java")]
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as java,
    ):

        def cross_validate(rows, labels, name, *, oversample=False, shuffles=0, folds=10, seed=0):
            path = Path(folder) / "rows.csv"
            pd.DataFrame(rows).assign(label=[f"c{c}" for c in labels]).to_csv(path, index=False)
            request = path, NAMES[name], oversample, shuffles, folds, seed
            print(*request, sep="\t", file=java.stdin, flush=True)
            return tuple(map(float, java.stdout.readline().split()))

        yield cross_validate
