"""Interprets the text in a table: ids, numbers, missing values and the names of columns."""

import re
import unicodedata

MISSING = {"", "na", "n/a", "nan", "null", "none", "#n/a", "<na>", ".", "-"}
LONGEST_CHOICE = 200
LABEL_LAST = r"\(?(?P<number>[+-]?\d+)[-\u2013\u2014 .):=(]*(?P<label>[^\W\d_]\D*)"
# A hyphen straight after a word could be a dash or a minus, so that does not match.
LABEL_FIRST = (
    r"(?P<label>[^\W\d_]\D*?)(?: [-\u2013\u2014] |[ :=(]+|(?<=\w)(?=\d))(?P<number>[+-]?\d+)\)?"
)
# An ordinal, or a number such as 4.3 that a spreadsheet has turned into the date 4-Mar.
NOT_A_LABEL = (
    r"st|nd|rd|th|(jan|ene|f[eé][bv]|m[aä]r|mrz|a[bpv]r|m[ae][iy]|ju[iln]|aug|ago|aoû|se[pt]|o[cku]t"
    r"|nov|d[eéi][cz])(\w|uary?|ruary?|ch|il|ust|t?ember|ober)?"
)
# Words that suggest what a column holds.
USUAL_TRAITS = {
    "attractiveness": r"att(r|ract(iv\w*|ion)?)?",
    "dominance": r"dom(in(an\w*)?)?",
    "trustworthiness": r"trust(w\w*)?",
}
# OMI's other attributes, under its names, since borrowing matches traits by name.
OMI_TRAITS = {
    **{"smart": "smart(ness)?", "typical": "typical(ity)?", "happy": "happy|happiness"},
    **{"familiar": "familiar(ity)?", "outgoing": "outgoing(ness)?", "memorable": r"memorab\w+"},
    **{"smug": "smug(ness)?", "dorky": "dork(y|iness)", "alert": "alert(ness)?"},
    **{"cute": "cute(ness)?", "privileged": "privileged", "electable": r"electab\w+"},
}
OTHER_TRAITS = {
    **{"warmth": "warm(th)?", "competence": "competen(t|ce)", "intelligence": "intelligen(t|ce)"},
    **{"likeability": r"like?ab\w+", "threat": "threat(ening)?", "health": "health(y|iness)?"},
    **{"masculinity": "masculin(e|ity)", "femininity": "feminin(e|ity)"},
    **{"aggressiveness": "aggressive(ness)?", "approachability": r"approachab\w+"},
}
KNOWN_TRAITS = USUAL_TRAITS | OMI_TRAITS | OTHER_TRAITS
IMAGE = r"(image|img|photo|pic|file|stim|face)\w*|target|model|item"
RATER = r"(rater|participant|judge|observer|respondent|worker)s?\d*"
TIMING = r"rt|time|timing|timestamp|date|started|stopped|onset|duration|elapsed|latency|index|click"
BOOKKEEPING = (
    rf"{TIMING}|age|row|trial|order|block|session|year|this|progress|finished|status|mouse"
)
SD, COUNT = r"sd|std|stdev|stddev", r"n|nu|count|raters|num"
NOT_A_RATING = rf"{RATER}|{BOOKKEEPING}|{SD}|{COUNT}|id|se|sem|var|variance|z|check|corr(ect)?|type"
RATING = r"ratings?|scores?|resp(onses?)?|value|answers?|judge?ment|keys|mean"
# Words that leave a trait's name what it is, as in Trust_mean or trust_slider.response.
FILLERS = (
    rf"{RATING}|m|avg|average|perceived|slider|key|task(answers)?"
    r"|q|raw|rated?|likert|scale|faces?"
)
# Any other word may change a question, as in 'How old is this attractive person?'.
ASKING = (
    r"how|to|what|extent|degree|please|indicate|is|are|was|be|do(es)?|did|would|you|think|find"
    r"|looks?|seems?|appears?|the|this|that|these|each|following|of|in|on|for|above|below|shown"
    r"|person|people|individual|(wo)?m[ae]n|s?he|him|her|they|them|photos?|pictures?|images?"
    r"|very|extremely|highly"
)


def fold(text: str) -> str:
    """Normalise case, spacing and Unicode, so that texts that look the same are equal."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def loose_id(text: str) -> str:
    """Make ids comparable after a spreadsheet has turned 007 into 7 or 7.0."""
    folded = fold(text)
    number = re.fullmatch(r"0*(\d+)(?:[.,]0+)?", folded)
    return number[1] if number else folded


def as_number(text: str) -> float | None:
    """Parse a number with a decimal point or comma. Other text, even 'inf', gives None."""
    digits = text.replace("\N{MINUS SIGN}", "-")
    if re.fullmatch(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d{1,2})?", digits):
        return float(digits.replace(",", "."))
    return None


def as_rating(text: str) -> float | None:
    """Parse a number, a key such as ['7'], or a choice with its label, such as '7 - Very much'."""
    if (number := as_number(text)) is not None or len(text) > LONGEST_CHOICE:
        return number
    plain = fold(re.sub(r"<[^<>]*>", " ", text)).replace("\N{MINUS SIGN}", "-")
    if key := re.fullmatch(r"\[?['\"]?(?:num_?)?(\d+)['\"]?\]?", plain):
        return float(key[1])
    choice = re.fullmatch(LABEL_LAST, plain) or re.fullmatch(LABEL_FIRST, plain)
    label = choice["label"].strip(" .") if choice else ""
    if choice and re.search(r"[^\W\d_]{2}", label) and not re.fullmatch(NOT_A_LABEL, label):
        return float(choice["number"])
    return None


def words(name: str) -> list[str]:
    """Split a name into words. A placeholder such as {n} is none."""
    return re.findall(r"[^\W\d_]+", fold(re.sub(r"(?<=[a-z])(?=[A-Z])|\{\w+\}", " ", name)))


def says(name: str, pattern: str) -> bool:
    return any(re.fullmatch(pattern, word) for word in words(name))


def traits_in(text: str) -> list[str]:
    return [trait for trait, pattern in KNOWN_TRAITS.items() if says(text, pattern)]


def plain_trait(name: str) -> str | None:
    """Return the trait that a column's name or a question plainly stands for."""
    known = f"{FILLERS}|{ASKING}" if " " in name else FILLERS
    is_plain = all(traits_in(word) or says(word, known) for word in words(name))
    return traits[0] if len(traits := traits_in(name)) == 1 and is_plain else None


def is_rating_name(name: str) -> bool:
    return bool(traits_in(name) or says(name, RATING)) and not says(name, NOT_A_RATING)
