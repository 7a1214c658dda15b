import json
import re
import shutil
import subprocess
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pytest

from tests.helpers import LOGISTIC, patients

BROWSER = next(filter(None, map(shutil.which, ("chromium", "google-chrome"))), None)
MEASURE = """<script>onload = () => {
  const excess = [...document.querySelectorAll("iframe")].map(({contentDocument: page, width}) => {
    page.querySelectorAll("details").forEach(each => each.open = true);
    const edges = [...page.querySelectorAll("body *")].map(e => e.getBoundingClientRect().right);
    return Math.max(page.documentElement.scrollWidth, ...edges) - width;
  });
  document.body.textContent = JSON.stringify(excess);
}</script>"""


@pytest.fixture
def pages(project):
    long = "an_exceedingly_long_name_with_no_place_to_break_it_"
    table = patients(600).rename(columns={"dose": long * 2})
    project.config(table, "two", model=LOGISTIC | {"splines": True})
    labels = np.char.add(long, (table["age"] // 5 + table.index % 2).mod(10).to_numpy(str))
    project.config(table.assign(outcome=labels), "ten", vary={"model.l2": [0.01, 1]})
    project.run("batch", "two.yaml", "ten.yaml", "--jobs", 1)
    project.run("study", "two.csv", "--target", "outcome")
    project.run("compare", "results/two", "results/two-study/trees", "--out", "compared")
    return sorted(Path().glob("**/*.html"))


def test_pages_link_to_each_other(pages):
    def links(page):
        addresses = re.findall(r'href="(.*?)"', page.read_text())
        return {(page.parent / unquote(address)).resolve() for address in addresses}

    for page in pages:
        assert links(page) and all(target.exists() for target in links(page))
    assert Path("results/index.html").resolve() in links(Path("results/two/report.html"))


@pytest.mark.skipif(not BROWSER, reason="chromium is absent")
def test_no_page_overflows(pages):
    Path("wide.html").write_text("<p style='width: 2000px'>This one must be caught.")
    cases = [(page, width) for page in [*pages, "wide.html"] for width in (360, 680, 850, 1280)]
    frames = "".join(f'<iframe src="{page}" width="{width}"></iframe>' for page, width in cases)
    Path("frames.html").write_text(MEASURE + frames)
    options = "--headless --no-sandbox --allow-file-access-from-files --user-data-dir=profile"
    words = [BROWSER, *options.split(), "--dump-dom", Path("frames.html").resolve().as_uri()]
    shown = subprocess.run(words, capture_output=True, text=True, timeout=120).stdout
    excess = json.loads(re.search(r"<body>(.*?)</body>", shown)[1])
    over = [case for case, pixels in zip(cases, excess, strict=True) if pixels > 0]
    assert over == cases[-4:]
