"""The keys that `layout` fills in before any file is read. Keys in the study file override them."""

from typing import Any, Literal

Layout = Literal["kdef", "celeba", "aflw", "bfd", "cfd", "omi", "amfd"]
# The first letter is the session, so AF01 and BF01 are one person.
KDEF_PERSON = r"(?i)^[AB]([FM]\d\d)"
CFD_PERSON = r"(?i)^CFD-([A-Z]{2}-\d+)-"
AMFD_PERSON = r"(?i)^[NS][FM]-(\d+)"
THREE_TRAITS = ("attractiveness", "dominance", "trustworthiness")
OMI_OTHER_TRAITS = (
    *("smart", "age", "gender", "weight", "typical", "happy", "familiar", "outgoing", "memorable"),
    *("well-groomed", "long-haired", "smug", "dorky", "skin-color", "hair-color", "alert", "cute"),
    *("privileged", "liberal", "asian", "middle-eastern", "hispanic", "islander", "native"),
    *("black", "white", "looks-like-you", "gay", "electable", "godly", "outdoors"),
)


def _three(*columns: str) -> dict[str, str]:
    return dict(zip(THREE_TRAITS, columns, strict=True))


DEFAULTS: dict[str, dict[str, Any]] = {
    "kdef": {"scale": (1, 7), "traits": {trait: trait for trait in THREE_TRAITS}},
    "celeba": {"scale": (-1, 1), "traits": {"attractiveness": "Attractive"}},
    "aflw": {
        "scale": (0, 1),
        "traits": {"dominance": "Dominance", "trustworthiness": "Trustworthiness"},
    },
    "bfd": {"scale": (1, 5), "traits": {"dominance": "agency", "trustworthiness": "communion"}},
    "cfd": {
        "scale": (1, 7),
        "traits": _three("Attractive", "Dominant", "Trustworthy"),
        "image_pattern": CFD_PERSON,
        "include": ("*-N.*",),  # only the neutral photo was rated
    },
    "omi": {
        "licence": "Peterson, Uddenberg, Griffiths, Todorov & Suchow 2022, One Million "
        "Impressions; CC BY-NC-SA 4.0",
        "scale": (0, 100),
        "traits": _three("attractive", "dominant", "trustworthy")
        | {trait: trait for trait in OMI_OTHER_TRAITS},
        "different_people": True,  # its faces are generated
    },
    "amfd": {
        "licence": "Chen, Norman & Nam 2021, American Multiracial Faces Database; CC BY 4.0, for "
        "academic research",
        "scale": (1, 7),
        "traits": _three("Attract_mean", "Dominant_mean", "Trust_mean"),
        "image_pattern": AMFD_PERSON,
    },
}
PEOPLE: dict[str, dict[str, Any]] = {
    "kdef": {"person_pattern": KDEF_PERSON},
    "cfd": {"person_pattern": CFD_PERSON},
    "omi": {"one_photo_per_person": True},
    "amfd": {"person_pattern": AMFD_PERSON},
}


def with_defaults(given: dict[str, Any], names_people: bool) -> dict[str, Any]:
    layout = str(given.get("layout"))
    defaults = dict(DEFAULTS.get(layout, {}))
    if not names_people:
        defaults |= PEOPLE.get(layout, {})
    if defaults and isinstance(traits := given.get("traits"), list):
        given = given | {"traits": {str(t): defaults["traits"].get(str(t), t) for t in traits}}
    # CelebA's labels are its attributes unless the file asks for the trait.
    if defaults and (given.get("attributes") or (layout == "celeba" and not given.get("traits"))):
        del defaults["traits"], defaults["scale"]
    return defaults | given
