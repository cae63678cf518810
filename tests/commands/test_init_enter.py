"""Tables that tempt a guess. Enter alone gives the right study or none, and answers give it."""

# ruff: noqa: F811

import json

import numpy as np
import pandas as pd
import pytest
from openpyxl import Workbook

from raytraits import RaytraitsError
from raytraits.data.starter import prompts
from tests import exports
from tests.commands.test_init import open_keys
from tests.commands.test_init_exports import choose, init, long, means, read  # noqa: F401
from tests.commands.test_init_sliders import RIGHT, enter  # noqa: F401
from tests.exports import BOTH, DOMINANCE, EXPORTS, FACES, RATERS, TRUST, mturk, qualtrics, text

UNANSWERED = {"ask": True, "scale": None, "one_photo_per_person": None}


@pytest.mark.parametrize("export", EXPORTS)
def test_enter_alone_gives_the_right_means_or_no_study(init, enter, export):
    starter = init(EXPORTS[export], ask=True)
    if export == "mturk two photos":  # they may be a pair to choose from
        assert not starter.complete
    else:
        assert means(starter) == {trait: list(own.mean()) for trait, own in BOTH.items()}


def test_enter_settles_neither_a_scale_nor_who_is_pictured(init, enter):
    starter = init(long(["trust"], lambda r, f, m, n: [TRUST[f][r]]), **UNANSWERED)
    assert open_keys(starter) == ["scale", "one_photo_per_person"]


def test_enter_never_learns_a_column_that_only_holds_numbers(init, enter):
    cells = [(face, n / 10, 1 + n % 7) for n, face in enumerate(FACES)]
    assert (
        open_keys(init(text([("face", "Q_RecaptchaScore", "x"), *cells]), ask=True))[0] == "traits"
    )


def test_a_column_called_score_is_no_proof_beside_another_that_may_be_the_ratings(init, enter):
    table = long(["kindness", "score"], lambda r, f, m, n: (TRUST[f][r], (m + n) % 2))
    assert open_keys(init(table, ask=True))[0] == "traits"


def test_a_block_that_was_answered_in_words_is_not_skipped(init, enter):
    table = long(["block", "trust"], lambda r, f, m, n: (m % 2, "High" if m % 2 else TRUST[f][r]))
    assert not init(table, ask=True).complete


def test_a_pair_in_one_cell_does_not_share_its_answer(init):
    rows = [(json.dumps([f"{a}.jpg", f"{b}.jpg"]), len(a + b) % 2) for a in FACES for b in FACES]
    with pytest.raises(RaytraitsError, match="lists 2 photos, but 1 values"):
        init(text([("stimulus", "response"), *rows]))


def test_labels_that_put_the_trait_at_the_low_end_are_asked_about(init, enter):
    labels = {1: "1 - Very trustworthy", 7: "7 - Very untrustworthy"}
    table = long(["trust"], lambda r, f, m, n: [labels.get(8 - TRUST[f][r], 8 - TRUST[f][r])])
    assert means(choose(init(table, ask=True), "yes")) == RIGHT


@pytest.mark.parametrize("mark", "|;")
def test_a_mark_between_trials_is_not_taken_for_the_delimiter(init, mark):
    rows = [(r, mark.join(FACES), mark.join(map(str, TRUST.loc[r]))) for r in RATERS]
    assert means(init(text([("participant", "faces", "trust"), *rows]))) == RIGHT


def test_choices_that_answer_two_questions_are_not_pooled(init):
    table = trials(
        2, lambda pair: ["al"[pair[0] < pair[1]], len(pair[0] + pair[1]) % 2], ["keys", "question"]
    )
    stated = {"shown": ["pic_1", "pic_2"], "traits": {"kind": "keys"}, "scale": None}
    assert open_keys(init(table, **stated)) == ["answers", "where"]


def test_a_column_with_a_value_for_each_rater_is_no_condition(init, enter):
    header = ["expStart", "expName", "trust_slider.response"]
    table = long(header, lambda r, f, m, n: (f"2025-02-0{m} 09h00", "faces", TRUST[f][r]))
    assert means(init(table, ask=True)) == RIGHT


def test_a_tidy_table_needs_at_most_four_questions(init, monkeypatch):
    asked = []
    answers = {"select": 0, "tick": [0, 1], "text": "1 to 7", "confirm": False}
    for name, answer in answers.items():
        monkeypatch.setattr(prompts, name, lambda *q, answer=answer: asked.append(q[0]) or answer)
    table = long(["kind", "bossy"], lambda r, f, m, n: (TRUST[f][r], DOMINANCE[f][r]))
    starter = init(table, **UNANSWERED, borrow=None)
    assert means(starter) == {"kind": list(TRUST.mean()), "bossy": list(DOMINANCE.mean())}
    assert len(asked) == 4


def test_each_candidate_says_what_it_gives_and_a_wrong_one_shows_no_agreement(init):
    rng = np.random.default_rng(0)
    table = long(["a", "b"], lambda r, f, m, n: (1 + n % 6 + m % 2, rng.integers(1, 8)), range(30))
    lines = [line for line in init(table).text.splitlines() if "240 of 240 ratings" in line]
    assert "8 photos, 30 raters, 240 of 240 ratings, 1 to 7, agreement 1.00" in lines[0]
    assert float(lines[1].split()[-1]) < 0.5


def test_a_slider_and_an_item_keep_their_own_scales_and_codes(init):
    slider, item = (TRUST * 14 + 1), DOMINANCE.astype(float)
    item.iloc[0, 0] = np.nan
    columns = [(f"{face}_trust", "", slider[face]) for face in FACES]
    columns += [(f"{face}_dom", "", item[face].fillna(99)) for face in FACES]
    starter = choose(init(qualtrics(columns), scale=None), "if 99 stands for no answer")
    assert (slider == 99).any().any()
    assert means(starter) == {
        "trustworthiness": list(slider.mean()),
        "dominance": list(item.mean()),
    }
    scales = {"trustworthiness": (0, 100), "dominance": (1, 7)}
    assert read(starter).dataset.scale == scales
    with pytest.raises(RaytraitsError, match="say whose numbers missing holds"):
        init(qualtrics(columns), scale=scales, missing=[99])


@pytest.mark.parametrize("codes", [[0, 0], [9, 9, 9], [77], [8, 9]])
def test_codes_near_the_scale_are_offered_as_no_answer(init, codes):
    coded = TRUST.astype(float)
    coded.iloc[0, : len(codes)] = codes
    starter = init(long(["trust"], lambda r, f, m, n: [coded[f][r]]), scale=None)
    starter = choose(starter, f"if {', '.join(map(str, dict.fromkeys(codes)))} stands")
    assert read(starter).dataset.scale == (1, 7)
    assert means(starter) == {"trustworthiness": list(coded.where(coded == TRUST).mean())}


def test_scores_with_no_scale_stay_as_they_are(init):
    ages = [23.5, -4, 61, 30.25, 1500, 44, 19, 52]
    starter = init(text([("face", "score"), *zip(FACES, ages, strict=True)]), scale="unbounded")
    assert means(starter) == {"impression": ages} and "(no fixed scale)" in starter.understood


def test_yes_and_no_give_a_share(init):
    def buttons(pair, rater):
        answers = (
            [f, *map(json.dumps, [bool(TRUST[f][rater] <= 3), bool(TRUST[f][rater] > 3)])]
            for f in pair
        )
        return [cell for own in answers for cell in own]

    names = [
        name.format(n) for n in (1, 2) for name in ("Input.p{}", "Answer.p{}.no", "Answer.p{}.yes")
    ]
    table = mturk(names, buttons, list(zip(FACES[:4], FACES[4:], strict=True)))
    starter = init(table, scale=None, image_column="Input.p{n}", traits={"kind": "Answer.p{n}"})
    assert means(starter) == {"kind": list((TRUST > 3).mean())}


@pytest.mark.parametrize("joined", [",".join, "|".join, json.dumps])
def test_several_trials_in_one_cell(init, joined):
    def cells(faces, rater):
        return joined([f"img/{f}.jpg" for f in faces]), joined(
            [str(TRUST[f][rater]) for f in faces]
        )

    names = ["Answer.shown", "Answer.trust"]
    assert means(init(mturk(names, cells, [FACES[:3], FACES[:2:-1]]))) == RIGHT
    short = mturk(
        names, lambda fs, r: (cells(fs, r)[0], cells(fs[r == RATERS[1] :], r)[1]), [FACES]
    )
    with pytest.raises(RaytraitsError, match="row 3 lists 8 photos, but 7 values"):
        init(short)


def test_a_photos_name_joined_to_the_traits(init, tmp_path):
    names = [f"{kind}{n}" for kind in ("Calm", "Stern") for n in (1, 2, 10, 11)]
    for face, name in zip(FACES, sorted(names), strict=True):
        (tmp_path / "photos" / f"{face}.jpg").rename(tmp_path / "photos" / f"{name}.jpg")
    wide = [own.set_axis(sorted(names), axis=1).add_suffix(t.title()) for t, own in BOTH.items()]
    starter = init(pd.concat(wide, axis=1).to_csv(index=False))
    assert means(starter) == {trait: list(own.mean()) for trait, own in BOTH.items()}


def test_a_header_that_was_cut_short_is_named_and_can_be_read(init):
    wide = pd.concat([TRUST.add_suffix("_trust"), DOMINANCE.add_suffix("_dominance")], axis=1)
    table = wide.rename(columns={"hob_dominance": "hob_domi"}).to_csv(index=False)
    with pytest.raises(RaytraitsError, match="its column 'hob_domi' is not read"):
        init(table)
    others = TRUST.add_suffix("_trust").assign(Hob_known=[0, 1, 0, 1, 1]).drop(columns="gale_trust")
    assert init(others.assign(gale_practice=range(1, 6)).to_csv(index=False)).complete
    starter = init(table, traits={"dominance": "dominance|domi"})
    assert means(starter) == {"dominance": list(DOMINANCE.mean())}
    assert "columns of numbers that are not read: 8 (arlo_trust, " in starter.understood


def test_headers_that_repeat_for_each_face_are_named(init, tmp_path):
    for number, face in enumerate(FACES, 1):
        (tmp_path / "photos" / f"{face}.jpg").rename(tmp_path / "photos" / f"{number}.jpg")
    rows = [[1 + n, *TRUST.iloc[n]] for n in (3, 1, 4, 0, 2)]
    with pytest.raises(RaytraitsError, match="repeats the headers 'Kind' up to 8 times"):
        init(text([["region", *["Kind"] * 8], *rows]))


def test_gorillas_other_events_never_count_as_answers(init):
    rows = [
        (1, rater, zone, int(TRUST[face][rater] > 3 and "button" in zone), face)
        for rater in RATERS
        for face in FACES
        for zone in ("content_audio", "response_button_text")
    ]
    table = text([("Event Index", "Participant Private ID", "Zone Type", "Correct", "face"), *rows])
    starter = init(table, scale=(0, 1), traits={"known": "Correct"})
    assert means(starter) == {"known": list((TRUST > 3).mean())}


def test_a_formula_without_a_saved_value_is_no_missing_rating(init):
    def workbook(folder):
        book = Workbook()
        for row in [("face", "trust"), *TRUST.mean().items()]:
            book.active.append(row)
        book.active["B4"] = "=AVERAGE(4,5)"
        book.save(folder / "t.xlsx")
        return folder / "t.xlsx"

    with pytest.raises(RaytraitsError, match=r"row 4, column 'trust'.*never calculated"):
        init(workbook)


def trials(count, answer, header):
    """Each rater sees every set of photos. The later a photo is in FACES, the better it is."""
    rng = np.random.default_rng(0)
    shown = [list(rng.choice(FACES, count, replace=False)) for _ in range(60)]
    rows = [[rater, *(f"{f}.jpg" for f in own), *answer(own)] for rater in RATERS for own in shown]
    return text([["participant", *(f"pic_{n + 1}" for n in range(count)), *header], *rows])


def test_a_key_that_chose_one_of_two_photos(init, enter):
    table = trials(2, lambda pair: [f"['{'al'[pair.index(max(pair))]}']"], ["choice.keys"])
    assert open_keys(init(table, ask=True, scale=None))[0] == "shown"
    stated = {"shown": ["pic_1", "pic_2"], "traits": {"kind": "choice.keys"}, "scale": None}
    scores = read(choose(init(table, **stated), "a chose pic_1, l chose pic_2")).labels.kind
    assert (
        scores.is_monotonic_increasing
        and scores.is_unique
        and scores.sum() == pytest.approx(0, abs=1e-4)
    )
    with pytest.raises(RaytraitsError, match="one answer for several photos"):
        init(
            table, image_column="pic_{n}", traits={"kind": "choice.keys"}, answers={"a": 1, "l": 2}
        )


def test_a_column_that_names_the_chosen_photo(init):
    starter = init(trials(2, lambda pair: [f"{max(pair)}.jpg"], ["chosen"]), scale=None)
    assert "raters chose among pic_1, pic_2; with chosen" in starter.text


def test_best_and_worst_of_four(init, tmp_path):
    table = trials(4, lambda own: [max(own), min(own)], ["most_kind", "least_kind"])
    starter = init(table, scale=None, shown=[f"pic_{n}" for n in range(1, 5)])
    labelled = read(choose(starter, "most_kind and least_kind"))
    assert labelled.labels.most_kind.is_monotonic_increasing and labelled.dataset.worst
    exports.written(tmp_path / "t.csv", table.replace(",hob,", ",nobody,"))
    with pytest.raises(RaytraitsError, match="does not say which of the shown photos"):
        read(starter)
