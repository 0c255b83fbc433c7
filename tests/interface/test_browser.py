"""The report, as a browser reads it."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from ddno_lightning import steer
from tests.toys import Count, toy_backbone

BROWSER = shutil.which("chromium") or shutil.which("chromium-browser")
HOSTILE = "<script>document.title = 'ran'</script><img src=x onerror=\"document.title = 'ran'\">"
# Added to a copy of the page, so that the browser says what it shows.
PROBE = """<script>onload = () => document.body.textContent = ["shown:", document.title,
  document.querySelectorAll(".samples tr").length, [...document.images].map(image => image.naturalWidth > 0),
  document.querySelector(".samples td").innerText].join("|")</script>"""


@pytest.mark.skipif(BROWSER is None, reason="Chromium is not installed.")
def test_a_long_report_opens_and_users_text_stays_text():
    settings = {"backbone": toy_backbone(), "reward": Count(), "iterations": 1, "batch_size": 256}
    steer("methods/best_of_n", [HOSTILE], samples_per_prompt=250, output="out", **settings)
    page = Path("probed.html").absolute()
    page.write_text(Path("out/report.html").read_text() + PROBE)
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
    flags += ["--disable-component-update", "--disable-sync", f"--user-data-dir={Path('profile').absolute()}"]
    flags += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    shown = subprocess.run([BROWSER, *flags, "--dump-dom", page.as_uri()], capture_output=True, text=True, timeout=120)
    assert "shown:|Steering report: best of n|201|true|&lt;script&gt;document.title" in shown.stdout
