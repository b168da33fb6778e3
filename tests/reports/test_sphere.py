import re

import pandas as pd
from playwright.sync_api import expect

from tests.support.series import course_of, cycling


def test_the_sphere_turns_and_answers_clicks(open_page, service):
    times, values, _ = cycling(0, 3, n_genes=100, n_groups=4)
    job = service.http.run("timecourse", service.http.upload(course_of(times, values)))
    genes = pd.DataFrame(service.http.table(job, "assignments"))
    page = open_page(service.http.get(f"/v1/jobs/{job}/report").content)
    figure = page.locator("figure[data-file$=sphere]")

    def shows(key, members):
        expect(figure.get_by_text(f"{key}: {len(members)} genes")).to_be_visible()
        expect(figure.locator("text", has_text="g000")).to_have_text(sorted(members))

    shows("Cluster 1", genes.query("cluster == 1")["feature"])
    figure.locator(".buttons_marks path").nth(2).click(force=True)
    shows("Cluster 3", genes.query("cluster == 3")["feature"])

    nearest = figure.locator(".nodes_marks path").last
    before = nearest.bounding_box()
    figure.locator("input[name=turn]").fill("-100")
    assert nearest.bounding_box() != before
    node = int(re.search(r"Node (\d+)", nearest.get_attribute("aria-label"))[1])
    nearest.click(force=True)
    shows(f"Node {node}", genes.query("node == @node")["feature"])
