"""The report, in real Chromium."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

from tests.review.three_months import generate, with_a_wrong_stop_and_a_mended_breach
from tests.support import DASHES

MARKUP = '<img src=x onerror="document.title=1"><b>bold</b> & ' + "long" * 30
# A frame gives the page a phone's width, which a headless window can't have.
PROBE = """<iframe src="report.html" style="width: %dpx; border: 0" onload="const page = this.contentDocument;
document.body.textContent = JSON.stringify({text: page.body.innerText,
green: [...page.querySelectorAll('#gates .good')].map(one => one.closest('tr').innerText),
narrowest_name: Math.min(...[...page.querySelectorAll('#gates td:first-child')].map(one => one.clientWidth)),
injected: page.querySelectorAll('img, td b').length,
bars: page.querySelectorAll('.weeks i').length, overflows: page.documentElement.scrollWidth > this.clientWidth,
background: this.contentWindow.getComputedStyle(page.body).backgroundColor})"></iframe>"""


def look(user, machine, width=1000, scheme="light"):
    user.run("report", "report.html")
    browser = next(
        filter(
            None,
            (shutil.which(name, path=machine["PATH"]) for name in ("chromium", "chromium-browser", "google-chrome")),
        )
    )
    flags = (
        "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
        "--disable-component-update --disable-sync"
    ).split()
    flags += ["--no-sandbox"] * (os.getuid() == 0) + [
        "--host-resolver-rules=MAP * ~NOTFOUND",
        "--allow-file-access-from-files",
    ]
    flags += [
        f"--user-data-dir={user.folder / scheme}",
        f"--blink-settings=preferredColorScheme={int(scheme == 'light')}",
    ]
    done = subprocess.run(
        [browser, *flags, "--dump-dom", user.file("probe.html", PROBE % width).as_uri()],
        capture_output=True,
        text=True,
        timeout=120,
    )
    return json.loads(html.unescape(re.search(r"<body>(.*)</body>", done.stdout, re.DOTALL)[1]))


@pytest.mark.browser
async def test_the_report_shows_the_history_with_markup_as_text_on_a_phone_and_in_the_dark(
    user, machine, learner, clock
):
    await generate(learner, clock)
    with_a_wrong_stop_and_a_mended_breach(learner.store, clock)
    user.run("lessons", "add", MARKUP)
    desk, phone = look(user, machine), look(user, machine, 360, "dark")
    assert MARKUP in desk["text"] and "no-npm-pnpm" in desk["text"] and "$0.036" in desk["text"]
    assert desk["text"].startswith("Is it helping?") and "no clear change" in desk["text"]
    assert re.search(r"npm link ../shared\s.*\s+marked wrong", desk["text"])
    assert re.search(r"the old name keeps working\s.*compatibility\s+mended", desk["text"])
    assert "never-force-push" not in " ".join(desk["green"]) and "stops too much" in desk["text"]
    assert "no-em-dashes" in " ".join(desk["green"]) and phone["narrowest_name"] > 150
    assert desk["injected"] == 0 and desk["bars"] >= 12
    assert not phone["overflows"] and phone["background"] != desk["background"]


@pytest.mark.browser
def test_with_little_data_it_says_so_and_draws_no_trend(user, machine):
    user.learn(DASHES)
    page = look(user, machine)
    assert "too early to tell" in page["text"] and "Too little data" in page["text"] and page["bars"] == 0
