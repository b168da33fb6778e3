"""The pages that describe the service say what it does."""

import re
import subprocess

import pytest

from tagmine_services.limits import Limits
from tagmine_services.settings import Settings
from tests.support.data import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def test_the_curl_example_runs(service, tmp_path):
    script = re.search(r"```sh\n(.*?)```", (ROOT / "docs/http.md").read_text(), re.DOTALL)[1]
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    environment = service.environment | {"TAGMINE_URL": service.url}
    subprocess.run(
        ["bash", "-eo", "pipefail", "-c", script], cwd=tmp_path, env=environment, check=True
    )
    assert (tmp_path / "assignments.tsv").read_text().startswith("feature\tcluster\tconfidence")


def test_every_setting_is_documented():
    documented = set(re.findall(r"\| `TAGMINE_(\w+)`", (ROOT / "docs/operations.md").read_text()))
    assert documented == {name.upper() for name in Settings.model_fields | Limits.model_fields}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
