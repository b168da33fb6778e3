"""Runs R code as a peer. The program comes from ``RSCRIPT``."""

import os
import subprocess
import tempfile
from pathlib import Path

import pandas as pd

SCRIPT = """
for (name in commandArgs(TRUE)) assign(name, read.csv(name, check.names = FALSE))
{setup}
.took <- system.time({{ {timed} }})
{after}
for (name in c({outputs})) write.csv(get(name), name, row.names = FALSE)
writeLines(format(.took[["user.self"]] + .took[["sys.self"]]), ".seconds")
"""


def run_r(timed, *, setup="", after="", outputs=(), **inputs):
    """Return the CPU seconds that R measured for the code `timed`, and the `outputs` by name.

    Each keyword in `inputs`, an array or a data frame, is a data frame of that name in R.
    `setup` and `after` run outside the clock. Outputs are R variables, returned as data frames.
    """
    quoted = ", ".join(f'"{name}"' for name in outputs)
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        for name, table in inputs.items():
            pd.DataFrame(table).to_csv(folder / name, index=False)
        script = SCRIPT.format(setup=setup, timed=timed, after=after, outputs=quoted)
        (folder / "peer.R").write_text(script)
        command = [os.environ.get("RSCRIPT", "Rscript"), "peer.R", *inputs]
        subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL, check=True)
        tables = {name: pd.read_csv(folder / name) for name in outputs}
        return float((folder / ".seconds").read_text()), tables
