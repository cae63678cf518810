"""What every output says about its numbers."""

PERCEPTION = "Predicts what raters perceive in a photo, never anyone's character."
DRAWN = "The faces are drawn by the program and their ratings planted; this is no finding."
BY_PHOTO = "Folds are by photo, so a model is tested on people it has seen, which inflates scores."


def notice(drawn: bool, by_photo: bool = False) -> str:
    return " ".join([PERCEPTION, *[DRAWN] * drawn, *[BY_PHOTO] * by_photo])


def short_notice(drawn: bool, by_photo: bool = False) -> str:
    """The notice as it stands in every row of a table."""
    caveats = "drawn faces; " * drawn + "folds not by person; " * by_photo
    return f"{caveats}perceived by raters; not character"
