"""What every output says about its numbers."""

PERCEPTION = "Predicts what raters perceive in a photo, never anyone's character."
DRAWN = "The faces are drawn by the program and their ratings planted; this is no finding."


def notice(drawn: bool) -> str:
    return f"{PERCEPTION} {DRAWN}" if drawn else PERCEPTION


def short_notice(drawn: bool) -> str:
    """The notice as it stands in every row of a table."""
    return ("drawn faces; " if drawn else "") + "perceived by raters; not character"
