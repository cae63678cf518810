"""From a survey tool's export, through `init`, to each face's mean."""

import re
from pathlib import Path

import pandas as pd
import pytest

import raytraits
from raytraits import RaytraitsError
from raytraits.data.ratings.codes import hidden
from raytraits.data.ratings.labels import read_labels
from raytraits.data.ratings.row_account import tally
from raytraits.study.reading import dump_study, load_study
from tests import exports
from tests.commands.test_init import open_keys
from tests.exports import BOTH, DOMINANCE, EXPORTS, FACES, RATERS, TRUST, loop, qualtrics, text

ANSWERS = {"scale": (1, 7), "one_photo_per_person": True, "borrow": False}


@pytest.fixture
def init(tmp_path):
    (tmp_path / "photos").mkdir()
    for face in FACES:
        (tmp_path / "photos" / f"{face}.jpg").touch()

    def init(table, **answers):
        (tmp_path / "s.yaml").unlink(missing_ok=True)
        path = table(tmp_path) if callable(table) else exports.written(tmp_path / "t.csv", table)
        return raytraits.init(
            tmp_path / "photos", path, output=tmp_path / "s.yaml", **ANSWERS | answers
        )

    return init


def read(starter):
    (dataset,) = load_study(starter.file)[1].datasets.values()
    return read_labels("set", dataset)


def as_stored(starter):
    study = load_study(starter.file)[1]
    datasets = {name: hidden(one, Path) for name, one in study.datasets.items()}
    return dump_study(study.model_copy(update={"datasets": datasets}))


def means(starter):
    return {trait: pytest.approx(list(own[:8])) for trait, own in read(starter).labels.items()}


def choose(starter, label):
    """Remove the # from the lines under one candidate, as its user would."""
    with pytest.raises(RaytraitsError, match="you must choose"):
        load_study(starter.file)
    lines = re.search(rf"#   .*{label}.*\n((?:    # \w+: .*\n)+)", starter.text)
    starter.file.write_text(starter.text.replace(lines[0], "\n" + lines[1].replace("# ", "")))
    return starter


@pytest.mark.parametrize("export", EXPORTS)
def test_every_export_gives_the_right_means_and_knows_its_raters(init, export):
    starter = init(EXPORTS[export])
    if export == "mturk two photos":
        choose(starter, "several photos in each row")
    assert means(starter) == {trait: list(ratings.mean()) for trait, ratings in BOTH.items()}
    assert "trustworthiness (1 to 7): 40 ratings of 8 photos by 5 raters" in starter.understood
    assert (
        f"highest: {TRUST.mean()[::-1].idxmax()}.jpg {TRUST.mean().max():.2f}" in starter.understood
    )
    account = str(tally(read(starter).sources.row_outcomes, [f"{face}.jpg" for face in FACES]))
    assert not any(rater in account + starter.text for rater in RATERS)


@pytest.mark.parametrize(("status", "kind"), [("Survey Preview", "previews"), ("8", "spam")])
def test_previews_and_spam_are_left_out_unasked_and_unfinished_responses_on_request(
    init, status, kind
):
    starter = init(export := qualtrics(loop(), first=status))
    assert means(starter)["trustworthiness"] == list(TRUST[1:].mean())
    assert f"1 left out: leave_out_responses skips {kind} (row 4)" in starter.understood
    assert (
        f"unfinished 1. To leave them out, set leave_out_responses: [{kind}, unfinished]"
        in starter.understood
    )
    starter = init(export, leave_out_responses=[kind, "unfinished"])
    assert means(starter)["trustworthiness"] == list(TRUST[1:4].mean())
    assert means(init(export, leave_out_responses=[]))["trustworthiness"] == list(TRUST.mean())
    with pytest.raises(RaytraitsError, match="does not say which are rejected"):
        init(qualtrics(loop()), leave_out_responses="rejected")


def test_a_hand_written_pattern_takes_the_photo_from_the_question_and_not_the_turn(init, tmp_path):
    for number, face in enumerate(FACES, 1):
        (tmp_path / "photos" / f"{face}.jpg").rename(tmp_path / "photos" / f"{number}.jpg")
    columns = [
        (name, re.sub(r"^[a-z]+", lambda m: str(FACES.index(m[0]) + 1), q), a)
        for name, q, a in loop()
    ]
    starter = init(qualtrics(columns), face_columns=r"(\d+)_Q1", traits=["trustworthiness"])
    assert means(starter) == {"trustworthiness": list(TRUST.mean())}


@pytest.mark.parametrize("name", ["{1}", "https://example.org/Graphic.php?IM=IM_{1}x"])
def test_turns_and_addresses_that_are_no_photos_names_need_a_list(init, tmp_path, name):
    export = qualtrics(loop("https://example.org/Graphic.php?IM=IM_{1}x"))
    with pytest.raises(RaytraitsError, match="--photo-names"):
        init(export)
    names = [(name.format("", turn), face) for turn, face in enumerate(reversed(FACES), 1)]
    exports.written(tmp_path / "names.csv", text([("name", "image"), *names]))
    starter = init(export, photo_names=tmp_path / "names.csv")
    assert means(starter) == {trait: list(ratings.mean()) for trait, ratings in BOTH.items()}


def test_repeated_headers_are_never_pooled(init):
    columns = [(name.replace("Q1", "trust"), "Rate it", a) for name, _, a in exports.TWO_BLOCKS]
    columns = [(f"{FACES[int(name[0])]}{name[1:]}", *rest) for name, *rest in columns]
    with pytest.raises(RaytraitsError, match="are both headed 'bex_trust'"):
        init(qualtrics(columns))


def test_answers_that_are_only_words_wait_for_their_numbers(init):
    words = {1: "Not at all", 7: "Extremely"}
    export = qualtrics(loop(answer=lambda rating: words.get(rating, rating)))
    assert "Some answers are words" in init(export).open_questions[0]
    starter = init(export, answers={"not at all": 1, "Extremely": 7}, reversed="dominance")
    assert means(starter) == {
        "trustworthiness": list(TRUST.mean()),
        "dominance": list(8 - DOMINANCE.mean()),
    }


def long_table(column, values, between=False):
    rows = [
        (rater + (value if between else ""), f"{face}.jpg", value, ratings[face][rater])
        for value, ratings in zip(values, BOTH.values(), strict=True)
        for rater in RATERS
        for face in FACES
    ]
    return pd.DataFrame(rows, columns=["participant", "face", column, "response"])


@pytest.mark.parametrize(
    "table",
    [
        long_table("screen", ["a", "b"]),
        long_table("block", ["1", "2"]),
        long_table("question_id", ["1", "2"], between=True),
        long_table("x", ["Is it kind?", "Is it strong?"], between=True),
        long_table("condition", ["a", "b"], between=True),
        long_table("order", ["kind", "scary"], between=True),
        long_table("x", ["a", "b"]).drop(columns="participant"),
        long_table("x", ["a", "b"])
        .pivot(columns="face", index=["participant", "x"])
        .droplevel(0, axis=1)
        .reset_index(),
    ],
)
def test_answers_to_different_questions_are_never_pooled_unasked(init, table):
    second = table.filter(regex="^(x|screen|condition|order|block|question_id)$").iloc[-1, 0]
    starter = choose(init(table.to_csv(index=False)), f"only where .* is {re.escape(second)}")
    assert means(starter) == {"impression": list(DOMINANCE.mean())}
    starter = choose(init(table.to_csv(index=False)), "is a trait of its own")
    assert list(means(starter).values()) == [list(TRUST.mean()), list(DOMINANCE.mean())]


def test_many_questions_or_means_by_kind_of_rater_are_not_pooled_unasked(init):
    items = [(face, f"word {item}", 1 + item % 7) for face in FACES for item in range(20)]
    assert "differ in 'item'" in init(text([("face", "item", "response"), *items])).text
    sexes = [(face, sex, len(face + sex) / 2) for face in FACES for sex in ("men", "women")]
    starter = choose(init(text([("face", "rater_sex", "trust"), *sexes])), "is women")
    assert means(starter) == {"trustworthiness": [len(face) / 2 + 2.5 for face in FACES]}


def test_only_a_sliders_last_position_counts(init):
    events = ["response_slider_changed"] * 2 + ["response_slider_endValue"]
    rows = [
        (1, rater, zone, TRUST[face][rater] if "end" in zone else 1, face)
        for rater in RATERS
        for face in FACES
        for zone in events
    ]
    starter = init(
        text([("Event Index", "Participant Private ID", "Zone Type", "Response", "face"), *rows])
    )
    assert means(starter) == {"impression": list(TRUST.mean())}


def test_repeats_that_no_column_explains_are_asked_about(init):
    starter = init(long_table("x", ["a", "a"]).to_csv(index=False))
    assert "Was it the same question each time?" in starter.open_questions[0]
    assert means(choose(starter, "yes")) == {"impression": list((TRUST + DOMINANCE).mean() / 2)}


def test_two_answers_after_one_photo_are_not_averaged(init):
    rows = [row for face in FACES for row in ([f"{face}.jpg", ""], ["", 1 + len(face)], ["", 2])]
    with pytest.raises(RaytraitsError, match="row 4 is a second answer"):
        init(text([["stimulus", "response"], *rows]))


def test_a_participants_file_is_not_counted_twice(init):
    def files():
        yield from (own := list(exports.psychopy_files()))
        yield "copy.csv", own[0][1]

    with pytest.raises(RaytraitsError, match=r"are also in copy\.csv"):
        init(exports.folder_of(files))


def test_a_mistake_in_one_of_several_files_is_named_with_its_file_and_row(init):
    def files():
        yield from exports.files_with_their_own_columns()
        yield "z.csv", "image,trust\narlo,2\nbex,8\n"

    assert "(z.csv), row 3 is outside the scale" in init(exports.folder_of(files)).open_questions[0]
    with pytest.raises(RaytraitsError, match=r"\(z\.csv\), row 3, column 'trust': '8' is outside"):
        init(exports.folder_of(files), missing=[])


def test_means_and_single_ratings_in_one_zip_are_not_added_up(init):
    def files():
        yield "means.csv", TRUST.mean().rename_axis("face").rename("trust").to_csv()
        yield "raw.csv", TRUST.stack().rename_axis(["rater", "face"]).rename("trust").to_csv()

    assert "(face, trust), run init again with --set" in init(exports.zip_of(files)).text
    assert means(init(exports.zip_of(files), sheet="data/means.csv")) == {
        "trustworthiness": list(TRUST.mean())
    }


ASKED = {"kind": TRUST, "bossy": DOMINANCE}
TRUST_MEANS = TRUST.mean().rename_axis("face").rename("trust").to_csv()


def long(header, cells, raters=RATERS):
    rows = [[r, f, *cells(r, f, m, n)] for m, r in enumerate(raters) for n, f in enumerate(FACES)]
    return text([["participant", "face", *header], *rows])


@pytest.mark.parametrize("numbers", [[1, 2, 3, 5, 6, 7, 8, 9], range(8), range(8, 0, -1)])
def test_a_loops_turns_prove_no_photos_even_with_gaps_or_out_of_order(init, tmp_path, numbers):
    for number, face in enumerate(FACES, 1):
        (tmp_path / "photos" / f"{face}.jpg").rename(tmp_path / "photos" / f"{number}.jpg")
    starter = init(text([[f"{number}_trust" for number in numbers], *TRUST.to_numpy()]))
    assert open_keys(starter) == ["face_columns"]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("{0}_{1}.csv", ("trust", "bossy")),
        ("{1}{0}.csv", ("kind", "unkind")),
        ("{0}-{1}.csv", ("trustworthy", "untrustworthy", "dominant")),
    ],
)
def test_files_whose_names_may_say_what_was_asked_are_not_pooled(init, name, words):
    def files():
        for word in words:
            for rater, own in (TRUST if word == words[0] else DOMINANCE).iterrows():
                yield name.format(rater, word), text([["image", "rating"], *own.items()])

    starter = choose(init(exports.folder_of(files)), f"only those named {words[0]}")
    assert means(starter) == {"impression": list(TRUST.mean())}


def test_a_participant_with_two_files_is_one_rater_and_is_asked_about(init):
    def files():
        for number, ratings in enumerate(ASKED.values()):
            for rater, own in ratings.iterrows():
                rows = [[rater, *one] for one in own.items()]
                yield f"{rater}_{number}.csv", text([["participant", "image", "rating"], *rows])

    starter = init(exports.folder_of(files))
    assert "Was it the same question each time?" in starter.open_questions[0]
    assert "80 ratings of 8 photos by 5 raters" in starter.understood


@pytest.mark.parametrize(
    "table",
    [
        long(["word", "response"], lambda r, f, m, n: ([*ASKED][m % 2], TRUST[f][r])),
        long(["x", "response"], lambda r, f, m, n: (f"Is it {[*ASKED][n % 2]}?", TRUST[f][r])),
        long(["look", "trust"], lambda r, f, m, n: (["calm", "grin"][(m + n) % 2], TRUST[f][r])),
        long(["q", "response"], lambda r, f, m, n: (m % 2, TRUST[f][r])),
        text([["", *FACES], *([word, *own.mean()] for word, own in ASKED.items())]),
    ],
    ids=["between raters", "between photos", "counterbalanced", "coded", "a row of means each"],
)
def test_words_that_may_say_what_was_asked_or_shown_are_asked_about(init, table):
    assert open_keys(init(table)) == ["where"]
    if ",response" in table:  # a name that the user gives the trait does not settle it
        assert open_keys(init(table, traits={"warmth": "response"})) == ["where"]


def test_many_conditions_still_leave_a_study_and_the_choice_to_average(init):
    header = ["condition", "version", "group", "task", "response"]
    table = long(
        header, lambda r, f, m, n: (m % 2, m % 3, m % 5, m % 7, 1 + n % 3 + m % 2), range(60)
    )
    assert means(choose(init(table), "average over all")) == {
        "impression": [1.5 + n % 3 for n in range(8)]
    }


@pytest.mark.parametrize("fixed", [lambda m, n: 1 + m, lambda m, n: 1 + n % 2])
def test_a_column_that_describes_the_rater_or_the_photo_proves_no_trait(init, fixed):
    table = long(["trust", "slider.response"], lambda r, f, m, n: (fixed(m, n), TRUST[f][r]))
    assert means(choose(init(table), "")) == {"impression": list(TRUST.mean())}


def test_the_mens_mean_is_not_taken_for_the_mean(init):
    rows = [[face, TRUST[face].mean(), DOMINANCE[face].mean()] for face in FACES]
    assert open_keys(init(text([["face", "trust_m", "trust_f"], *rows]))) == ["traits"]


def test_a_table_of_means_that_lists_two_photos_again_is_refused(init):
    with pytest.raises(RaytraitsError, match="say different things about arlo"):
        init(TRUST_MEANS + "arlo,2\nbex,3\n")


def test_alike_headers_over_different_questions_prove_no_trait(init):
    asked = ["How trustworthy is it?"] * 4 + ["How dominant is it?"] * 4
    columns = [(f"{face}_Q1", one, TRUST[face]) for face, one in zip(FACES, asked, strict=True)]
    starter = init(qualtrics(columns))
    assert open_keys(starter) == ["traits"] and "average different questions" in starter.text


def test_the_order_in_which_qualtrics_showed_the_photos_is_no_rating(init):
    order = [
        (f"Q1_DO_{n}", f"How trustworthy is this face? - Display Order - {face}", [n] * 5)
        for n, face in enumerate(FACES, 1)
    ]
    starter = init(qualtrics(exports.PHOTOS_AS_ROWS[:8] + order))
    assert means(starter) == {"trustworthiness": list(TRUST.mean())}


def test_totals_under_a_table_of_means_are_counted_and_stretch_no_scale(init):
    table = TRUST_MEANS + "Total,31.2\nSD,0.4\n"
    assert "Yours run from 3 to 4.8." in init(table, scale=None).text
    starter = init(table)
    assert "2 left out: it sums up the other rows" in starter.understood
    assert means(starter) == {"trustworthiness": list(TRUST.mean())}


def test_raters_names_over_the_columns_are_not_stored(init):
    names = ["Ann", "Bob", "Cem", "Dee", "Eli"]
    starter = choose(init(TRUST.set_axis(names).T.to_csv(), traits=["warmth"]), "each rater")
    assert means(starter) == {"warmth": list(TRUST.mean())}
    assert "Ann" not in as_stored(starter)


def test_a_photos_norm_and_expression_beside_each_trial_need_no_question(init):
    def cells(rater, face, m, n):
        return ["Hello.", "Bye."][(m + n) % 2], ["happy", "calm"][n % 2], TRUST[face].mean()

    starter = init(long(["statement", "look", "trust"], cells))
    assert means(starter) == {"trustworthiness": list(TRUST.mean())}


def test_totals_without_a_name_are_not_blamed_on_the_scale(init):
    with pytest.raises(RaytraitsError, match="row 10 has a rating, but 'face' is empty"):
        init(TRUST_MEANS + ",31.2\n")


@pytest.mark.parametrize(
    ("question", "trait"),
    [
        ("To what extent do you think this person looks attractive?", "attractiveness"),
        ("How old is this attractive person?", "impression"),
        ("How important is attractiveness to your judgement?", "impression"),
    ],
)
def test_a_question_that_only_mentions_a_trait_proves_none(init, question, trait):
    starter = init(qualtrics([(f"{face}_Q1", question, TRUST[face]) for face in FACES]))
    assert means(starter) == {trait: list(TRUST.mean())}


def test_the_question_about_the_last_photo_in_a_row_does_not_stand_for_all(init):
    shown = [(f"img{n}", f"img{n}", [f"{face}.jpg"] * 5) for n, face in enumerate(FACES)]
    asked = ["How dominant is it?"] * 4 + ["How trustworthy is it?"] * 4
    answers = [(f"V{n}x", asked[n], TRUST[face]) for n, face in enumerate(FACES)]
    starter = init(qualtrics(shown + answers))
    assert not starter.complete and "trustworthiness" not in starter.text


def test_a_label_at_an_end_of_the_scale_is_shown_and_asked_about(init):
    def cells(rater, face, m, n):
        return [(m + n * (m % 3)) % 11 or "0 - Do not know"]

    starter = init(long(["trust"], cells, range(40)), scale=None)
    assert "The ends are called 0 - Do not know." in starter.open_questions[0]


def test_an_answer_after_two_photos_is_not_given_to_the_second_unasked(init):
    rows = [
        row
        for face, other in zip(FACES, reversed(FACES), strict=True)
        for row in ([f"{face}.jpg", ""], [f"{other}.jpg", ""], ["", len(face)])
    ]
    assert open_keys(init(text([["stimulus", "response"], *rows]))) == ["image_column"]
