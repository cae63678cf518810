"""The report, and MLflow's pages as `raytraits ui` serves them, in headless Chromium."""

import json
import re
import shutil
from dataclasses import replace

import pytest
from playwright.sync_api import expect, sync_playwright

import raytraits
from raytraits.results.stored import load_stored
from raytraits.results.summary import analyse
from tests.studies import ODD_TRAIT, mlflow_experiment, mlflow_runs, read, stored_results
from tests.tracking.workspaces import OLD, old_workspace, record, serving, with_trials

REGIMES = ["baseline", "transfer", "serial", "parallel"]
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """Of `small`, in a workspace that was then moved, as when fetched from a cluster.

    It also holds the first release's records of a study with both tasks, and `other`, which was
    run twice and whose arm `serial` failed the second time.
    """
    made = old_workspace(tmp_path_factory.mktemp("made"))
    stored = raytraits.report(stored_results(made.parent), quiet=True).stored
    record(stored, made, "other")
    failed = replace(
        stored,
        history={arm: replace(past, key="rerun") for arm, past in stored.history.items()},
        predictions=stored.predictions.query("regime != 'serial'"),
        provenance=stored.provenance | {"failed_arms": {"cnn-regression-serial": "it diverged"}},
    )
    record(failed, made, "other")
    record(with_trials(stored, lambda trial: replace(trial, outcome=timed(trial))), made)
    stored.folder.rename(made / "small")
    return analyse(load_stored(made.rename(made.with_name("moved")) / "small"))


def timed(trial):
    return replace(trial.outcome, seconds=90 if trial.number else 0)


@pytest.fixture(scope="module")
def port(results):
    with serving(results.folder.parent, "small") as (_, port):
        yield port


@pytest.fixture(scope="module")
def address(port):
    return f"http://127.0.0.1:{port}"


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "these tests need chromium on the PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    """On a laptop's screen."""
    with browser.new_context(viewport={"width": 1440, "height": 900}) as context:
        context.set_default_timeout(60_000)
        yield context.new_page()


def open_study(page, address, study):
    page.goto(f"{address}/#/experiments")
    page.get_by_role("link", name=study, exact=True).click()
    expect(page.get_by_text("matching runs")).to_be_visible()


def open_trials(page):
    page.get_by_role("button", name="Views").click()
    page.get_by_text("Trials", exact=True).click()


def link_of(page, name):
    """For those that would open a new tab."""
    return "/" + page.get_by_role("link", name=name, exact=True).first.get_attribute("href")


def cell(page, run, column):
    """The table draws a row in two parts, which share its number."""
    row = page.get_by_role("row").filter(has=page.get_by_role("link", name=run, exact=True))
    return page.locator(f'[row-index="{row.get_attribute("row-index")}"] [col-id="{column}"]')


def expect_on_screen(page, run, column, text):
    expect(found := cell(page, run, column)).to_have_text(text)
    expect(found).to_be_in_viewport(ratio=0.9)


def r2_of(results):
    scores = results.scores.query("metric == 'r2' and trait == 'mean'")
    return scores.set_index("regime").value.round(4)


def expect_scores(page, results):
    expect(page.get_by_text("5 matching runs")).to_be_visible()
    for regime in REGIMES:
        score = str(r2_of(results)[regime])
        expect_on_screen(page, f"{regime} (cnn, regression)", "metrics.`R2`", score)


def compare_all(page, axes):
    """Return the lines of the plot, with each point as its axis labels it."""
    page.get_by_role("columnheader").get_by_role("checkbox").first.check()
    page.get_by_role("button", name="Compare").click()
    expect(page.locator(".parcoords .axis-title")).to_have_text(axes)
    drawn = page.locator(".pcp-plot").evaluate("plot => plot.data[0].dimensions")
    columns = []
    for axis in drawn:
        labels = dict(zip(axis.get("tickvals", []), axis.get("ticktext", []), strict=True))
        columns.append([str(labels.get(value, value)) for value in axis["values"]])
    return set(zip(*columns, strict=True)), drawn


def test_the_report_shows_its_figures_and_asks_for_nothing(page, results):
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(address := (results.folder / "report.html").as_uri())
    expect(page.locator("#answer p")).to_have_text(list(results.answer))
    expect(page.locator("figure")).to_have_count(8)
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 500)")
    expect(page.get_by_role("rowheader", name=ODD_TRAIT).first).to_be_in_viewport()
    for link in page.locator("nav a").all():
        link.click()
        expect(heading := page.locator(":target h2")).to_contain_text(link.inner_text())
        expect(heading).to_be_in_viewport()
    assert [url for url in asked if not url.startswith("data:")] == [address]


@pytest.mark.parametrize("width", [360, 390])
def test_on_a_phone_every_cell_is_in_view_and_the_figures_can_be_read(page, results, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto((results.folder / "report.html").as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") == width
    # Labels of 8.5 points are 21 pixels high in the images.
    scales = page.evaluate("[...document.images].map(image => image.width / image.naturalWidth)")
    assert 21 * min(scales) > 11.5
    hidden = "boxes => boxes.filter(b => b.scrollWidth > b.clientWidth).map(b => b.innerText)"
    assert page.locator(".wide, td").evaluate_all(hidden) == []
    last = page.get_by_role("table", name="within each subgroup").locator("td").last
    assert last.evaluate("cell => getComputedStyle(cell, '::before').content") == '"people"'


def test_in_print_no_table_is_wider_than_the_page(page, results):
    page.set_viewport_size({"width": 680, "height": 1000})  # A4 within its margins
    page.emulate_media(media="print")
    page.goto((results.folder / "report.html").as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") == 680
    assert max(table.bounding_box()["width"] for table in page.locator("table").all()) <= 680


def test_the_scores_stay_after_a_reload_a_visit_to_a_run_and_the_list_of_studies(
    page, address, results
):
    page.goto(address)
    expect_scores(page, results)
    page.reload()
    expect_scores(page, results)
    page.get_by_role("link", name="transfer (cnn, regression)").click()
    expect(page.get_by_role("tab", name="Artifacts")).to_be_visible()
    page.go_back()
    expect_scores(page, results)
    open_study(page, address, "small")
    expect_scores(page, results)
    open_trials(page)
    expect(page.get_by_text("36 matching runs")).to_be_visible()
    page.get_by_role("button", name="Exit shared view").click()
    expect_scores(page, results)


def test_back_from_a_view_shows_the_earlier_columns(page, address, results):
    page.goto(address)
    expect_scores(page, results)
    open_trials(page)
    expect(page.get_by_text("36 matching runs")).to_be_visible()
    page.go_back()
    expect_scores(page, results)
    page.go_forward()
    first = "trial 0, fold 0, baseline (cnn, regression)"
    expect_on_screen(page, first, "metrics.`inner_loss`", re.compile(r"\d\.\d+"))


def test_a_browser_that_remembers_no_scores_gets_them_and_keeps_its_users_columns(
    page, address, port, results
):
    study = mlflow_experiment(port, "small")["experiment_id"]
    key = f'MLflowLocalStorage-1.1-ExperimentPage-["{study}"]-ReactComponentState'
    state = {"searchFilter": "", "selectedColumns": ["attributes.`Source`", "params.`seed`"]}
    page.goto(f"{address}/health")
    page.evaluate("([key, state]) => localStorage[key] = state", [key, json.dumps(state)])
    page.goto(address)
    expect_scores(page, results)
    page.get_by_role("button", name="Columns").click()
    page.get_by_placeholder("Search columns").fill("r2_mean_low")
    page.locator("strong", has_text="r2_mean_low").click()
    expect(page.get_by_role("columnheader", name="r2_mean_low")).to_have_count(0)
    page.reload()
    expect_scores(page, results)
    expect(page.get_by_role("columnheader", name="r2_mean_high").first).to_be_visible()
    expect(page.get_by_role("columnheader", name="r2_mean_low")).to_have_count(0)
    page.set_viewport_size({"width": 4000, "height": 900})
    expect(page.get_by_role("columnheader", name="seed").first).to_be_visible()


def test_a_study_that_starts_while_the_page_is_open_shows_its_scores(page, address, results):
    page.goto(address)
    expect_scores(page, results)
    record(results.stored, results.folder.parent, "later")
    client, (run, *_) = mlflow_runs(results.folder.parent, "later")
    try:
        page.evaluate("id => location.hash = `/experiments/${id}/runs`", run.info.experiment_id)
        expect(page.get_by_role("link", name="later", exact=True).first).to_be_visible()
        expect_scores(page, results)
    finally:
        client.delete_experiment(run.info.experiment_id)


def test_compare_plots_model_regime_and_score_and_a_failed_arm_below_all(page, address, results):
    open_study(page, address, "other")
    expect(page.get_by_text("5 matching runs")).to_be_visible()  # none from before the rerun
    expect_on_screen(page, "serial (cnn, regression)", "metrics.`R2`", "-")
    lines, (*_, r2) = compare_all(page, ["model", "regime", "R2"])
    assert ("cnn", "serial", "none") in lines and len(lines) == 5
    lowest, *others = sorted(r2["values"])
    assert lowest == r2["tickvals"][r2["ticktext"].index("none")]
    assert others == sorted(r2_of(results).drop(["floor", "serial"]))
    assert {line[:2] for line in lines} == {("selected",) * 2, *(("cnn", r) for r in REGIMES)}


def test_two_studies_show_their_names_and_scores(page, address, results):
    page.goto(f"{address}/#/experiments")
    for study in ("small", "other"):
        page.get_by_role("row").filter(has_text=study).get_by_role("checkbox").check()
    page.get_by_role("button", name="Compare").click()
    for _ in ("at first", "after a reload"):
        expect(page.get_by_text("10 matching runs")).to_be_visible()
        for study in ("small", "other"):
            rows = page.get_by_role("row").filter(has=page.get_by_role("link", name=study))
            expect(rows).to_have_count(5)
            expect(rows.get_by_text(str(r2_of(results).transfer)).first).to_be_in_viewport()
        page.reload()
    lines, _ = compare_all(page, ["study", "model", "regime", "R2"])
    assert {line[0] for line in lines if line[1] == "selected"} == {"small", "other"}


def test_trials_show_their_place_winner_and_duration_also_after_a_reload(page, address, results):
    page.goto(address)
    open_trials(page)
    expect(page.get_by_text("36 matching runs")).to_be_visible()
    search = page.get_by_test_id("search-box")
    search.fill("tags.level = 'trial' and tags.regime = 'serial' and tags.fold = '1'")
    search.press("Enter")
    names = [f"trial {number}, fold 1, serial (cnn, regression)" for number in range(3)]
    expect(page.get_by_role("link", name="trial ")).to_have_text(names)
    winners = results.trials.query("regime == 'serial' and fold == 1").winner
    for _ in ("at first", "after a reload"):
        for name, won, duration in zip(names, winners, ["", "1.5min", "1.5min"], strict=True):
            expect_on_screen(page, name, "duration", duration)
            expect(verdict := cell(page, name, "tags.`winner`")).to_have_text("yes" if won else "-")
            expect(verdict).to_be_in_viewport(ratio=0.7)
            expect_on_screen(page, name, "metrics.`inner_loss`", re.compile(r"\d\.\d+"))
        page.reload()
    page.get_by_role("columnheader").get_by_role("checkbox").first.check()
    page.get_by_role("button", name="Compare").click()
    expect(page.locator(".parcoords .axis-title").last).to_have_text("inner_loss")


def test_the_first_releases_records_of_both_tasks_have_all_these_pages(page, address, results):
    scores = read(results.folder.parent, "scores", OLD).query("trait == 'mean'")
    selected = scores.query("regime == 'selected'").set_index("metric").value.round(4)
    open_study(page, address, OLD)
    expect_on_screen(page, "selected (regression)", "metrics.`R2`", str(selected.r2))
    expect_on_screen(
        page, "selected (classification)", "metrics.`Accuracy`", str(selected.accuracy)
    )
    lines, _ = compare_all(page, ["task", "model", "regime", "R2", "Accuracy"])
    assert len(lines) == 20
    for task, _, _, r2, accuracy in lines:
        assert (r2 == "none", accuracy == "none") == (task != "regression", task == "regression")

    page.go_back()
    open_trials(page)
    expect(page.get_by_role("link", name="trial 0, fold 0, cnn baseline").first).to_be_visible()
    is_cut = "links => links.filter(a => a.scrollWidth > a.clientWidth).map(a => a.innerText)"
    assert page.get_by_role("link", name="trial ").evaluate_all(is_cut) == []
    expect(page.get_by_role("gridcell", name="yes").first).to_be_in_viewport()

    page.get_by_role("link", name="Models").first.click()
    expect(page.get_by_role("link", name="model", exact=True)).to_have_count(2)
    page.goto(address + link_of(page, "selected (regression)"))
    expect(page.get_by_text("Logged models (1)")).to_be_visible()
    page.goto(f"{address}{link_of(page, 'model')}/artifacts")
    page.get_by_text("MLmodel", exact=True).first.click()
    expect(page.get_by_text("raytraits.inference.pyfunc").first).to_be_visible()


def test_an_arm_has_its_data_digests_report_and_figures(page, address):
    page.goto(address)
    page.get_by_role("link", name="transfer (cnn, regression)").click()
    expect(page.get_by_text("main (").first).to_be_visible()
    page.get_by_role("tab", name="Artifacts").click()
    expect(page.get_by_text("figures", exact=True).first).to_be_visible()
    page.get_by_text("report.html", exact=True).first.click()
    expect(page.frame_locator("iframe").locator("#answer")).to_contain_text("character")
    report = page.frame_locator("iframe")
    (link := report.locator("nav a").last).click()
    expect(report.locator(f"{link.get_attribute('href')} h2")).to_be_in_viewport()
