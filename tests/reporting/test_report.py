"""The write-up of tests/formats/small: a small study on drawn faces, stored without weights."""

import csv
import json
import re
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from rich.console import Console

import raytraits
from raytraits import RaytraitsError
from raytraits.data.drawn.dataset import draw_dataset
from raytraits.reporting.figures import plan_figures
from raytraits.reporting.learning_curve import about_curve
from raytraits.reporting.methods import methods
from raytraits.reporting.pages import model_card, report_page
from raytraits.reporting.plot_data import settings_that_mattered
from raytraits.reporting.references import cited_in
from raytraits.reporting.saving import save
from raytraits.reporting.sections import sections
from raytraits.reporting.tables import largest_errors, subgroup_table
from raytraits.results.answer import how_well, which_arm
from raytraits.results.folder import write_stored
from raytraits.results.stored import load_stored
from raytraits.results.summary import analyse
from raytraits.study.dataset import Drawn
from raytraits.study.reading import load_study
from tests.studies import ODD_TRAIT, SHIPPED, stored_results


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.sources, self.text = set(), [], ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return raytraits.report(stored_results(tmp_path_factory.mktemp("copied")))


def test_results_of_format_1_give_the_scores_that_they_were_released_with(results, tmp_path):
    released = pd.read_csv(stored_results(tmp_path) / "scores.csv")
    rebuilt = pd.read_csv(results.folder / "scores.csv")
    # Correlations, spread and intervals have been corrected since; the changelog says why.
    same = released.query("metric not in ['pearson', 'spearman', 'spread']")
    same = same.drop(columns=["low", "high"]).reset_index(drop=True)
    pd.testing.assert_frame_equal(same.drop(columns="value").merge(rebuilt)[same.columns], same)
    assert [path.name for path in results.folder.parent.iterdir()] == ["small"]


def test_the_report_is_one_file_that_opens_with_the_answer_and_shows_no_face(results):
    page = Page(results.folder / "report.html")
    text = " ".join(page.text.split())
    parts = ["Table 1.", "reliability", "cnn: a small", " ".join(results.answer), "Contents"]
    assert (places := [text.index(part) for part in parts]) == sorted(places)
    figures = list(results.folder.glob("figures/*.png"))
    assert len(figures) == text.count("Saved as figures/") == 8
    assert all(source.startswith(("data:image/png", "#")) for source in page.sources)
    for figure in figures:
        assert figure.with_suffix(".pdf").read_bytes().startswith(b"%PDF")
        assert "character" in pd.read_csv(figure.with_suffix(".csv")).note[0]
    for fact in (
        "for 40 photos of 20 people",
        "3-fold",
        "3 trials",
        "pretrained on tags (20 photos",
    ):
        assert fact in page.text


def test_users_names_stay_text(results):
    page = Page(results.folder / "report.html")
    assert ODD_TRAIT in page.text and "b" not in page.tags
    assert (results.folder / "report.html").read_text().count("<script") == 1  # the page's own
    card = (results.folder / "model-card.md").read_text()
    assert "<b>" not in card.replace("\\<", "") and "=\\<b\\>" in card
    for table in results.folder.rglob("*.csv"):
        cells = pd.read_csv(table, header=None, dtype=str).stack().dropna()
        assert not cells.str.startswith("=").any()


def test_the_model_card_gives_data_licences_scores_subgroups_and_misuses(results):
    card = (results.folder / "model-card.md").read_text()
    assert "| main | target | Drawn for tests | 40 | 20 |" in card and "| hair: long |" in card
    assert "not for hiring, lending, policing" in card and "\n| selected | " in card


def test_the_answer_says_no_clear_difference_unless_the_test_finds_one(results):
    def words(verdict):
        facts = results.stored, results.scores, results.comparisons.assign(verdict=verdict)
        return f"{how_well(*facts, 'regression')} {which_arm(*facts, 'regression')}"

    unclear, clear = words("no clear difference"), words("first is better")
    assert "not clearly better" in unclear and "no clear difference from" in unclear
    assert "clearly ahead" not in unclear and "no clear" not in clear and "clearly ahead" in clear


def test_the_setting_that_decides_the_loss_is_the_one_that_mattered(results):
    draws = np.random.default_rng(0).random(len(results.trials))
    trials = results.trials.assign(dropout=draws, inner_loss=draws + results.trials.fold)
    first = settings_that_mattered(trials, results.study.setting_names).iloc[0]
    assert first.setting == "dropout" and first.share > 0.4


def test_a_study_that_gave_no_trial_and_no_score_is_still_written_up(results):
    stored = results.stored
    floor = stored.predictions[stored.predictions.regime == "floor"]
    failed = analyse(replace(stored, predictions=floor, trials=stored.trials[:0].astype(object)))
    assert "search-history-regression" not in [plot.name for plot in plan_figures(failed)]
    card = model_card(failed)
    assert "No arm finished" in card and "on the test fold" not in card and "tested by" not in card


def test_a_newer_format_and_damaged_files_are_refused(tmp_path):
    folder = stored_results(tmp_path)
    rows = (folder / "predictions.csv").read_text().splitlines(keepends=True)
    (folder / "predictions.csv").write_text("".join(rows[:-3]))
    with pytest.raises(RaytraitsError, match="incomplete or was edited"):
        raytraits.report(folder)
    (folder / "provenance.json").write_text(json.dumps({"format_version": 3}))
    with pytest.raises(RaytraitsError, match="format version 3, from a newer raytraits"):
        raytraits.report(folder)
    with pytest.raises(RaytraitsError, match="not a results folder"):
        raytraits.report(tmp_path)


def with_only(results, regime):
    """The results as they would be if the study had asked for one regime."""
    stored = results.stored
    study = stored.study.model_copy(update={"regimes": {regime: stored.study.regimes[regime]}})
    predictions = stored.predictions[stored.predictions.regime.isin(["floor", regime])]
    return analyse(replace(stored, study=study, predictions=predictions))


def in_terminal(results):
    with (console := Console(width=500)).capture() as captured:
        console.print(results)
    return captured.get()


@pytest.mark.parametrize("place", [0, 13])
def test_a_column_added_to_the_predictions_changes_nothing(results, tmp_path, place):
    folder = stored_results(tmp_path)
    table = pd.read_csv(folder / "predictions.csv", dtype=str)
    table.insert(place, "noise", "0.5")  # a name that scoring would otherwise read
    table.to_csv(folder / "predictions.csv", index=False)
    pd.testing.assert_frame_equal(load_stored(folder).predictions, results.predictions)


@pytest.mark.parametrize(
    ("name", "damage", "words"),
    [
        ("predictions.csv", lambda t: t.replace("main", "Zoë").encode("cp1252"), ".*CSV UTF-8"),
        ("predictions.csv", lambda t: t.replace(",", ";").encode(), ".*has no column model"),
        ("predictions.csv", lambda t: t.rsplit(",", 3)[0][:-2].encode(), ".*last row is cut off"),
        ("predictions.csv", lambda t: t.rsplit("\n", 3)[0].encode(), ".*80 predictions"),
        ("faces.csv", lambda t: t.replace("status", "state").encode(), ".*has no column status"),
        ("trials.csv", lambda t: t.encode("utf-16"), "cannot be read"),
        ("history.json", lambda t: t[:100].encode(), "is incomplete"),
    ],
)
def test_a_file_that_cannot_be_read_is_named(tmp_path, name, damage, words):
    path = stored_results(tmp_path) / name
    path.write_bytes(damage(path.read_text("utf-8-sig")))
    with pytest.raises(RaytraitsError, match=f"{name} {words}"):
        load_stored(path.parent)


@pytest.mark.parametrize(
    ("name", "column", "edit"),
    [
        ("predictions.csv", "prediction", lambda cells: cells.astype(float).round(2)),
        ("predictions.csv", "rating", lambda cells: cells.mask(cells.index == 7, "6.5")),
        ("predictions.csv", "group", np.sort),
        ("faces.csv", "count:attractiveness", lambda cells: "99"),
    ],
)
def test_changed_cells_are_refused_but_a_table_may_be_saved_again(
    results, tmp_path, name, column, edit
):
    write_stored(replace(results.stored, folder=tmp_path))
    table = pd.read_csv(tmp_path / name, dtype=str).assign(mine="x")
    table.to_csv(tmp_path / name, index=False, lineterminator="\r\n", quoting=csv.QUOTE_ALL)
    pd.testing.assert_frame_equal(load_stored(tmp_path).predictions, results.predictions)
    table.assign(**{column: edit(table[column])}).to_csv(tmp_path / name, index=False)
    with pytest.raises(RaytraitsError, match=f"{name} has changed .* column '{column}'"):
        raytraits.report(tmp_path)


def test_the_ceiling_has_one_interval(results):
    ends, ceilings = ["low", "high"], results.scores.query("metric == 'ceiling'")
    reliability = results.raters.query("measure == 'reliability'").set_index("trait")[ends]
    assert len(reliability) > 1
    for trait, interval in reliability.iterrows():
        assert (ceilings[ceilings.trait == trait][ends] == interval).all(axis=None)
    mean = ceilings.query("trait == 'mean'")[ends].iloc[0]
    assert list(mean) == pytest.approx(list(reliability.mean()))


def test_the_reliability_is_called_no_limit_and_no_bound(results):
    assert "The mean ratings have a reliability of 0.88 (95% interval 0." in results.answer[0]
    for text in (
        Page(results.folder / "report.html").text,
        model_card(results),
        in_terminal(results),
    ):
        assert not re.search("ceiling|lower bound|at least 0|best R²|more raters", text)


def test_a_study_of_one_arm_names_its_model_and_does_not_sound_like_a_failure(results):
    single = with_only(results, "baseline")
    assert "the model cnn predicts" in single.answer[0]
    assert "asked for one way of training" in single.answer[1]
    assert "R² of the model cnn" in in_terminal(single)
    assert "R² of the model cnn" in model_card(single)


def test_the_selected_arms_are_counted_in_folds(results):
    assert "baseline in 2 folds and transfer in 1 fold." in in_terminal(results)


def test_the_methods_say_that_an_arm_was_not_pretrained_only_if_another_was(results):
    assert "The arm baseline was not pretrained on another data set" in methods(results)
    assert "pretrained on" not in methods(with_only(results, "baseline"))


def test_the_first_table_has_each_trait_and_then_their_mean(results):
    table, scores = results.by_trait("regression"), results.scores
    assert [row[0] for row in table.rows] == ["attractiveness", ODD_TRAIT, "mean"]
    raised = scores.value.mask((scores.regime == "selected") & (scores.metric == "r2"), 0.45)
    row = replace(results, scores=scores.assign(value=raised)).by_trait("regression").rows[0]
    assert row[1:] == ["0.45 [-0.38, 0.21]", "0.15 [-0.45, 0.66]", "-0.12", "0.90"]
    terminal = in_terminal(results)
    assert terminal.index("reliability") < terminal.index("floor (mean)")


def titles(results):
    return [section.title for section in sections(results, [])]


def test_a_section_with_nothing_to_say_is_left_out(results):
    arms, subgroups, raters = "Which way of training is best?", "Subgroups of faces", "The raters"
    assert titles(results) == ["The predictions", arms, subgroups, raters, "Data", "Methods"]
    stored = with_only(results, "baseline").stored
    plain = stored.faces.drop(columns=stored.faces.filter(regex="subgroup:|count:|variance:"))
    bare = analyse(replace(stored, faces=plain, raters=stored.raters[:0]))
    assert titles(bare) == ["The predictions", "Data", "Methods"]
    assert "nothing to compare" not in report_page(bare, [])


def test_the_largest_errors_are_named(results):
    rows = results.predictions.query("regime == 'selected' and trait == 'attractiveness'")
    errors = (rows.prediction - rows.rating).set_axis(rows.image)
    worst = errors[errors.abs().nlargest(5).index]
    listed = largest_errors(results).rows[1:6]
    assert [(row[0], row[3]) for row in listed] == [(k, f"{v:+.2f}") for k, v in worst.items()]


def test_the_answer_names_a_subgroup_column_only_if_it_gives_much_of_the_score(results):
    stored, rows = results.stored, results.predictions
    skilled = rows.prediction.where(rows.regime == "floor", (rows.prediction + rows.rating) / 2)
    stored = replace(stored, predictions=rows.assign(prediction=skilled))
    assert "knowing only" not in analyse(stored).answer[0]
    high = stored.faces.attractiveness > stored.target_faces.attractiveness.median()
    faces = stored.faces.assign(**{"subgroup:smile": np.where(high, "yes", "no")})
    told = analyse(replace(stored, faces=faces))
    alone = told.beyond_subgroups.query("subgroup == 'smile'").alone.iloc[0]
    assert f"knowing only smile gives R² of {alone:.2f} for attractiveness" in told.answer[0]
    row = (
        told.of_leading_arm(told.beyond_subgroups, "regression")[1]
        .query("subgroup == 'smile' and trait == 'attractiveness'")
        .iloc[0]
    )
    interval = f"(95% interval {row.added_low:z.2f} to {row.added_high:z.2f})"
    assert f"the model adds {row.added:.2f} {interval} for attractiveness" in told.answer[0]
    assert "knowing only smile" in in_terminal(told) and "hair" not in told.answer[0]


def test_tables_say_how_their_scores_were_found(results):
    table, within = results.by_trait("regression"), subgroup_table(results, "regression")
    for text in (table.remark, within.remark, " ".join(in_terminal(results).split())):
        assert "r compares only faces in the same fold" in text
    assert table.title.endswith("(way of training chosen by validation)")
    assert "without that person" in table.remark
    by_photo = replace(results.stored, study=results.study.model_copy(update={"folds_by": "photo"}))
    remark = replace(results, stored=by_photo).by_trait("regression").remark
    assert "may have seen other photos of the same person" in remark


def test_the_cleaning_figure_counts_all_kept_photos_as_the_table_does(results):
    faces = results.faces.copy()
    faces.loc[:3, "reason"] = "landmarks outside the photo"
    plots = plan_figures(replace(results, stored=replace(results.stored, faces=faces)))
    (cleaning,) = (plot for plot in plots if plot.name == "cleaning")
    assert list(cleaning.numbers.query("dataset == 'main'").photos) == [40]
    assert "include 4 with this note: landmarks outside" in cleaning.caption


def with_curve(results, borrowing):
    scores = {"baseline": [0.2, 0.4, 0.45, 0.5], "transfer": borrowing}
    rows = [
        ("cnn", "regression", regime, trait, people, r2, "a note")
        for regime, curve in scores.items()
        for trait in [*results.study.traits, "mean"]
        for people, r2 in zip([10, 20, 40, 82], curve, strict=True)
    ]
    columns = ["model", "task", "regime", "trait", "people", "r2", "note"]
    stored = replace(results.stored, learning_curve=pd.DataFrame(rows, columns=columns))
    return replace(results, stored=stored)


@pytest.mark.parametrize(
    ("borrowing", "words"),
    [
        ([0.4, 0.52, 0.55, 0.6], "transfer scores 0.52 with 20 people, against 0.50 for baseline"),
        ([0.51, 0.49, 0.55, 0.6], "transfer scores 0.55 with 40 people"),
        ([0.2, 0.3, 0.4, 0.6], "transfer scores 0.60 with 82 people"),
        ([0.2, 0.3, 0.4, 0.49], "transfer scores 0.49 with 82 people, against 0.50"),
    ],
)
def test_the_learning_curve_names_only_a_size_that_was_measured(results, borrowing, words):
    assert words in about_curve(with_curve(results, borrowing))


def test_a_learning_curve_is_stored_and_drawn_and_promises_nothing(results, tmp_path):
    stored = replace(with_curve(results, [0.4, 0.52, 0.55, 0.6]).stored, folder=tmp_path)
    write_stored(stored)
    curved = analyse(load_stored(tmp_path))
    pd.testing.assert_frame_equal(curved.learning_curve, stored.learning_curve)
    (plot,) = (plot for plot in plan_figures(curved) if plot.name == "learning-curve")
    page = report_page(curved, [save(plot, curved.study, tmp_path)])
    assert '<a href="#learning-curve">How many faces should I have rated?' in page
    assert page.count('alt="R² against the number of people in training') == 3
    assert "does not tell what a larger study would reach" in page and "more faces" not in page


def test_the_methods_claim_epochs_and_a_validation_split_only_where_there_are_any(
    results, monkeypatch
):
    assert "validated on 20% of the training data" in methods(results)
    monkeypatch.setitem(results.stored.provenance, "left_people_out", ["cnn"])
    provenance = json.loads(json.dumps(results.stored.provenance))
    provenance["pretraining"]["cnn"]["transfer"][0].update(epochs=0, kept_epoch=1)
    text = methods(replace(results, stored=replace(results.stored, provenance=provenance)))
    assert "pretrained on tags (20 photos)." in text
    assert "by leaving out each training person in turn" in text and "validated on" not in text


def test_every_work_that_the_methods_cite_is_in_the_references(results):
    text = methods(results)
    years = re.findall(r"\b(?:19|20)\d\d\b", text)
    assert len(years) == len(cited_in(text)) == 6
    assert sorted(years) == sorted(re.search(r"\((\d{4})", work)[1] for work in cited_in(text))


@pytest.mark.parametrize("name", SHIPPED)
def test_every_data_set_that_a_shipped_study_credits_is_in_the_references(name):
    for dataset in load_study(name)[1].datasets.values():
        if year := re.search(r"\b20\d\d\b", dataset.licence or ""):
            (work,) = cited_in(dataset.licence)
            assert f"({year[0]})" in work


def test_photos_of_other_people_under_the_same_names_are_refused(results, tmp_path):
    draw_dataset(tmp_path, "other", Drawn(people=20, photos_each=2), (1, 7))
    for path in list(tmp_path.glob("*.jpg")):
        path.rename(path.with_name(path.name.replace("other", "main")))
    assert all((tmp_path / image).exists() for image in results.stored.target_faces.index)
    with pytest.raises(RaytraitsError, match="are not those that these results were made from"):
        raytraits.report(results.folder, faces=tmp_path)
    assert not (results.folder / "report-with-faces.html").exists()


def test_a_non_commercial_source_is_named_with_the_arms_that_it_binds(results):
    study = results.study
    source = study.datasets["rated"].model_copy(update={"licence": "Lee 2020; CC BY-NC-SA 4.0"})
    study = study.model_copy(update={"datasets": study.datasets | {"rated": source}})
    bound = replace(results, stored=replace(results.stored, study=study))
    for text in (model_card(bound), report_page(bound, [])):
        assert "source of serial, parallel" in text and "Lee 2020; CC BY-NC-SA 4.0" in text
        assert "rated are non-commercial. They bind the models of serial and parallel" in text
    assert "are non-commercial" not in model_card(results)


def test_results_without_raters_csv_get_what_their_faces_can_tell(results):
    written = pd.read_csv(results.folder / "raters.csv").query("measure == 'reliability'")
    ceilings = results.scores.query("metric == 'ceiling' and regime == 'floor'").value
    assert list(written.value) == pytest.approx(list(ceilings[:2]), abs=1e-6)
    assert "ICC(1,k), was 0.897 [" in methods(results)


def test_a_study_of_classifiers_alone_gets_its_subgroups_and_raters(results):
    stored, rows = results.stored, results.predictions
    classes = {"rating": (rows.rating > 4) * 1.0, "prediction": rows.prediction / 8}
    classifiers = replace(
        stored,
        study=stored.study.model_copy(update={"tasks": ("classification",)}),
        predictions=rows.assign(task="classification", **classes),
        trials=stored.trials.assign(task="classification"),
    )
    page = report_page(found := analyse(classifiers), [])
    assert found.subgroups.r2.isna().all() and set(found.beyond_subgroups.metric) == {"accuracy"}
    assert "Table 1. Classification: out-of-fold accuracy" in page
    assert "The accuracy of each subgroup column alone" in page and "Agreement among" in page
