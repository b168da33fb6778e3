"""The client and the command, pointed at the tests' service."""

import pytest
from typer.testing import CliRunner

import tagmine
from tagmine_cli.main import app
from tests.support.data import ROOT

RETINA, RNASEQ = ROOT / "examples/retina", ROOT / "examples/rnaseq"


@pytest.fixture(scope="session")
def client(service):
    with tagmine.Client(service.url, service.key) as connected:
        yield connected


@pytest.fixture(scope="session")
def stress(client):
    """The dataset of the RNA-seq example."""
    return client.upload(RNASEQ / "counts.tsv", RNASEQ / "samples.tsv", RNASEQ / "genes.tsv")


@pytest.fixture(scope="session")
def stress_study(client):
    """The finished batch of the RNA-seq example."""
    return tagmine.Study.read(RNASEQ / "study.yaml").submit(client).wait()


@pytest.fixture(scope="session")
def command(service):
    """Run `tagmine` with these arguments in this process, and check its exit code."""
    runner = CliRunner(env={"TAGMINE_URL": service.url, "TAGMINE_API_KEY": service.key})

    def run(*arguments, exits=0):
        result = runner.invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == exits, result.output
        return result

    return run
