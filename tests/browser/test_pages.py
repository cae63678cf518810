"""The report, and MLflow's pages as `raytraits ui` serves them, in headless Chromium."""

import json
import shutil
import signal
import socket
import subprocess

import pytest
from playwright.sync_api import expect, sync_playwright

import raytraits
from raytraits.results.stored import load_stored
from raytraits.results.summary import analyse
from tests.studies import ODD_TRAIT, RAYTRAITS, mlflow_experiment, stored_results, wait_for

REGIMES = ["baseline", "transfer", "serial", "parallel"]
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """Of two studies, filled into MLflow and then moved, as when fetched from a cluster."""
    made = tmp_path_factory.mktemp("made") / "runs"
    for name in ("other", "small"):
        provenance = stored_results(made, name) / "provenance.json"
        provenance.write_text(json.dumps(json.loads(provenance.read_text()) | {"study": name}))
        raytraits.report(made / name, out=made)
    return analyse(load_stored(made.rename(made.with_name("moved")) / "small"))


@pytest.fixture(scope="module")
def address(results):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [*RAYTRAITS, "ui", "--out", results.folder.parent, "--port", str(port)]
    with subprocess.Popen(command) as server:
        try:
            wait_for(lambda: mlflow_experiment(port, "small"))
            yield f"http://127.0.0.1:{port}"
        finally:
            server.send_signal(signal.SIGINT)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "these tests need chromium on the PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    with browser.new_context(viewport={"width": 1900, "height": 1400}) as context:
        context.set_default_timeout(60_000)
        yield context.new_page()


def arm_row(page, regime):
    return page.get_by_role("row").filter(has_text=f"{regime} (cnn, regression)")


def test_the_report_shows_its_figures_and_asks_for_nothing(page, results):
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(address := (results.folder / "report.html").as_uri())
    expect(page.locator("#answer p")).to_have_text(list(results.answer))
    assert (
        page.evaluate("[...document.images].map(image => image.naturalWidth > 500)") == [True] * 9
    )
    expect(page.get_by_role("columnheader", name=ODD_TRAIT)).to_be_visible()
    assert [url for url in asked if not url.startswith("data:")] == [address]


def test_the_first_page_has_a_row_per_arm_and_compare_plots_regimes_against_scores(
    page, address, results
):
    page.goto(address)
    expect(page.get_by_text("5 matching runs")).to_be_visible()
    scores = results.scores.query("metric == 'r2' and trait == 'mean'").set_index("regime").value
    for regime in REGIMES:
        expect(
            page.get_by_role("gridcell", name=str(round(scores[regime], 4))).first
        ).to_be_visible()
        arm_row(page, regime).get_by_role("checkbox").first.check()
    page.get_by_role("button", name="Compare").click()
    expect(page.locator(".parcoords .axis-title")).to_have_text(["regime", "stages", "R2"])
    expect(page.get_by_role("link", name="R2", exact=True)).to_be_visible()
    for regime in REGIMES:
        expect(page.get_by_text(f"{scores[regime]:.3f}", exact=True).first).to_be_attached()


def test_trials_filter_by_regime_and_fold(page, address):
    page.goto(address)
    page.get_by_role("button", name="Arms").click()
    page.get_by_text("Trials", exact=True).click()
    expect(page.get_by_role("columnheader", name="inner_loss").first).to_be_visible()
    search = page.get_by_test_id("search-box")
    search.fill("tags.level = 'trial' and tags.regime = 'serial' and tags.fold = '1'")
    search.press("Enter")
    expect(page.get_by_role("link", name="trial ")).to_have_count(3)


def test_two_studies_can_be_compared(page, address):
    page.goto(f"{address}/#/experiments")
    for study in ("small", "other"):
        page.get_by_role("row").filter(has_text=study).get_by_role("checkbox").check()
    page.get_by_role("button", name="Compare").click()
    search = page.get_by_test_id("search-box")
    search.fill("tags.results = 'latest'")
    search.press("Enter")
    expect(page.get_by_role("link", name="serial (cnn, regression)")).to_have_count(2)


def test_an_arm_has_its_data_digests_report_and_figures(page, address):
    page.goto(address)
    page.get_by_role("link", name="transfer (cnn, regression)").click()
    expect(page.get_by_text("main (").first).to_be_visible()
    page.get_by_role("tab", name="Artifacts").click()
    expect(page.get_by_text("figures", exact=True).first).to_be_visible()
    page.get_by_text("report.html", exact=True).first.click()
    expect(page.frame_locator("iframe").locator("#answer")).to_contain_text("character")
