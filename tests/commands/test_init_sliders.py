"""Experiments' files in which a label, a direction or a norm could be taken for something else."""

# ruff: noqa: F811

import pytest

from raytraits import RaytraitsError
from raytraits.data.starter import prompts
from tests.commands.test_init import open_keys
from tests.commands.test_init_exports import as_stored, choose, init, means, read  # noqa: F401
from tests.exports import DOMINANCE, FACES, RATERS, TRUST, text, written

ENGLISH = {("Very untrustworthy", "Very trustworthy"): TRUST, ("Meek", "Very dominant"): DOMINANCE}
ONE_SCALE = dict(list(ENGLISH.items())[:1])
NAMED = {"traits": {"trustworthiness": "slider.response"}}
RIGHT = {"trustworthiness": list(TRUST.mean())}


def sliders(scales, flipped=(), labelled=True):
    header = ["participant", "image", "mouse.x", "trials.thisTrialN", "sliderDirection"]
    rows = [[*header, "slider.response", "leftText", "rightText"]]
    for rater in RATERS:
        for block, (ends, ratings) in enumerate(scales.items()):
            for turn, (face, rating) in enumerate(ratings.loc[rater].items()):
                own = ["b", 8 - rating, *ends[::-1]] if rater in flipped else ["a", rating, *ends]
                rows.append([rater, f"{face}.jpg", block / 8, (turn + block) % 8, *own])
    return text(row if labelled else row[:-2] for row in rows)


@pytest.fixture
def enter(monkeypatch):
    """Take what Enter gives at every question."""
    monkeypatch.setattr(prompts, "select", lambda *_: None)
    monkeypatch.setattr(prompts, "tick", lambda question, labels, ticked: ticked)
    monkeypatch.setattr(prompts, "text", lambda question, guess, problem: guess)


def test_the_high_end_names_the_trait_and_counters_are_no_candidates(init):
    starter = init(sliders({("悲伤", "快乐"): TRUST, ("女性", "男性"): DOMINANCE}))
    assert not any(one in starter.text for one in ("leftText", "mouse", "thisTrialN"))
    assert means(choose(starter, "a trait of its own"))["快乐"] == list(TRUST.mean())


def test_counterbalanced_scales_are_turned_round_and_keep_their_traits(init):
    starter = init(sliders(ENGLISH, RATERS[1::2]))
    assert open_keys(starter) == ["reversed_where"]
    starter = choose(starter, "start at Very trustworthy, Very dominant")
    assert means(starter) == RIGHT | {"dominance": list(DOMINANCE.mean())}


@pytest.mark.parametrize(
    ("flipped", "labelled", "label"),
    [
        (RATERS[:1], True, "start at Very trustworthy"),
        (RATERS, True, "start at Very trustworthy"),
        (RATERS[:2], False, "other way where 'sliderDirection' is b"),
    ],
)
def test_enter_does_not_settle_a_scales_direction(init, enter, flipped, labelled, label):
    starter = init(sliders(ONE_SCALE, flipped, labelled), ask=True, **NAMED)
    assert means(choose(starter, label)) == RIGHT


def test_both_directions_are_refused_in_a_study_that_does_not_mention_them(init):
    rule = {"participant": RATERS[:2]}
    starter = init(sliders(ONE_SCALE, RATERS[:2]), reversed_where=rule, **NAMED)
    assert means(starter) == RIGHT
    assert RATERS[0] not in as_stored(starter)
    starter.file.write_text(starter.text.replace("reversed_where", "# "))
    with pytest.raises(RaytraitsError, match=r"the other way in others.*reversed_where"):
        read(starter)


def test_a_named_column_that_holds_several_scales_gives_the_named_traits_rows(init, enter):
    table = sliders(dict(reversed(ENGLISH.items())))
    assert open_keys(init(table, **NAMED)) == ["where"]
    assert means(choose(init(table, ask=True, **NAMED), "is Very trustworthy")) == RIGHT
    assert open_keys(init(table, ask=True, traits={"kind": "slider.response"})) == ["where"]


def test_a_norm_beside_every_trial_is_no_set_of_single_ratings(init):
    rows = [(rater, face, TRUST[face].mean()) for rater in RATERS for face in FACES]
    table = text([("participant", "face", "mTrustworthy"), *rows])
    starter = init(table)
    assert means(starter) == RIGHT and not read(starter).sources.single_ratings
    with pytest.raises(RaytraitsError, match="exactly the same 'trustworthiness' for every photo"):
        init(table, single_ratings=True)


def test_raters_who_agree_perfectly_in_a_column_per_face_are_read(init):
    answers = TRUST.iloc[0]
    rows = [("participant", *FACES), *((rater, *answers) for rater in RATERS)]
    assert means(init(text(rows), traits=["warmth"])) == {"warmth": list(answers)}


@pytest.mark.parametrize("further", [[], ["note"]])
def test_enter_never_keeps_only_one_participants_file(init, enter, further):
    def files(folder):
        for n, rater in enumerate(RATERS[:2]):
            table = TRUST.loc[rater].rename("trust").rename_axis("face").reset_index()
            table = table.iloc[:, ::-1].assign(**dict.fromkeys(further, "x")) if n else table
            written(folder / "r" / f"p{n}.csv", table.to_csv(index=False))
        return folder / "r"

    starter = init(files, ask=True)
    if further:
        assert "no sheet or file is read but p" in starter.understood
        choose(starter, "all of them together")
    assert means(starter) == {"trustworthiness": list(TRUST[:2].mean())}


@pytest.mark.parametrize("column", ["trustee", "trust_responses", "responses", "dominoes"])
def test_a_column_that_only_begins_like_a_trait_or_may_be_a_count_is_asked_about(init, column):
    starter = init(text([("face", column), *TRUST.iloc[0].items()]))
    assert open_keys(starter) == ["traits"]


def test_a_column_that_is_added_later_is_no_rater(init, tmp_path):
    table = TRUST.set_axis(["Ann", "Bob (2)", "C. Em", "Dee", "Eli"]).T
    starter = choose(init(table.to_csv(), traits=["trustworthiness"]), "each rater")
    written(tmp_path / "t.csv", table.assign(overall=7).to_csv())
    assert means(starter) == RIGHT
    starter.file.write_text(as_stored(starter))
    assert means(starter) == RIGHT and "Bob" not in starter.file.read_text()
    assert "Bob (2)" in read(starter).sources.rater_ids["trustworthiness"]
