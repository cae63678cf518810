"""An entry of a study's `models`: what kind of model it is, and its own settings."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_serializer, model_validator

from raytraits.errors import nearest_hint
from raytraits.learn.settings import (
    AnySettings,
    KernelSettings,
    LayerSettings,
    RidgeSettings,
    Settings,
)
from raytraits.learn.shapes import CnnShape, CropName
from raytraits.study.base import Name, Section, only_keys
from raytraits.study.space import Range, dump_space, setting_names, typed_settings, typed_space
from raytraits.study.tables import Texts, listed

Kind = Literal["cnn", "encoder", "finetune", "landmarks", "ensemble"]
TUNED = ("regimes", "training", "space")
KEYS = {
    "cnn": TUNED,
    "encoder": ("encoder", "head", "crops", "hidden_units", *TUNED),
    "finetune": ("encoder", "top_blocks", *TUNED),
    "landmarks": TUNED,
    "ensemble": ("of",),
}
HEADS: dict[str, type[AnySettings]] = {
    "kernel": KernelSettings,
    "ridge": LayerSettings,
    "neural": Settings,
}
# An embedding cannot be augmented, and top_blocks does the freezing in fine-tuning.
IDLE = {"encoder": ("augmentation",), "finetune": ("frozen_layers",)}


class ModelEntry(Section):
    kind: Kind
    regimes: Texts | None = Field(default=None, min_length=1)
    encoder: str = Field(default="google/siglip-base-patch16-224", min_length=1)
    head: Literal["kernel", "ridge", "neural"] = "kernel"
    crops: Annotated[tuple[CropName, ...], BeforeValidator(listed)] = Field(
        default=("wide", "tight"), min_length=1, max_length=2
    )
    hidden_units: int = Field(default=128, ge=1, le=8192)
    top_blocks: Annotated[int, Field(ge=1)] | Literal["all"] = 2
    of: Texts | None = Field(default=None, min_length=1)
    training: dict[str, Any] = Field(default={})
    space: dict[str, Range] | None = None

    @property
    def settings_type(self) -> type[AnySettings]:
        if self.kind == "encoder":
            return HEADS[self.head]
        return RidgeSettings if self.kind == "landmarks" else Settings

    @property
    def is_network(self) -> bool:
        """Whether the training loop fits it, which pretraining needs."""
        return self.kind != "ensemble" and self.settings_type is Settings

    @property
    def idle_settings(self) -> dict[str, Any]:
        """With the value that turns each off."""
        return dict.fromkeys(IDLE.get(self.kind, ()) if self.is_network else (), 0)

    @property
    def keys(self) -> list[str]:
        return [key for key in KEYS[self.kind] if key != "hidden_units" or self.head == "neural"]

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        """Says where a misplaced key belongs, and offers only the keys of this kind."""
        if not isinstance(given, dict) or str(given.get("kind")) not in KEYS:
            return given
        for key, value in given.items():
            if key in setting_names(Settings) + setting_names(KernelSettings):
                raise ValueError(f"{key} is a setting; write training: {{{key}: {value}}}")
            if given["kind"] == "cnn" and key in setting_names(CnnShape):
                raise ValueError(f"{key} belongs at the top level, as cnn: {{{key}: {value}}}")
        only_keys({k: given[k] for k in given if k not in cls.model_fields}, KEYS[given["kind"]])
        return given

    @model_validator(mode="after")
    def _check_settings(self) -> Self:
        what = f"the {self.head} head" if self.kind == "encoder" else f"a model of kind {self.kind}"
        for key in sorted(self.model_fields_set - {"kind", *self.keys}):
            raise ValueError(f"{key} does nothing for {what}; its keys are {', '.join(self.keys)}")
        for name in set(self.idle_settings) & {*self.training, *(self.space or ())}:
            raise ValueError(f"the setting {name} does nothing for {what}; remove it")
        for name in {*self.training, *(self.space or ())} & set(setting_names(Settings)):
            if not self.is_network:
                raise ValueError(f"{what} is solved in one step, and has no {name}")
        if len(set(self.crops)) < len(self.crops):
            raise ValueError("crops: names one twice")
        # Their types depend on the kind, so no field can declare them.
        self.training.update(typed_settings(self.settings_type, self.training))
        if self.space:
            object.__setattr__(self, "space", typed_space(self.settings_type, self.space))
        return self

    @model_serializer(mode="wrap")
    def _as_written(self, dump: Any) -> Any:
        every = dump(self) | {"training": self.training or None}
        every["space"] = None if self.space is None else dump_space(self.space)
        stated = {key: every.get(key) for key in ("kind", *self.keys)}
        return {key: value for key, value in stated.items() if value is not None}


def by_name(given: Any) -> Any:
    """A list of names is short for entries with the defaults. A name is its entry's kind."""
    if isinstance(given, str):
        raise ValueError(f"{given!r} is not a list; write it in brackets, as in [{given}]")
    if isinstance(given, list | tuple):
        if not all(isinstance(name, str) for name in given):
            raise ValueError("to give options, remove the dashes and end each name with a colon")
        given = dict.fromkeys(given)
    if not isinstance(given, dict):
        return given
    entries: dict[Any, Any] = {
        name: {} if entry is None else entry for name, entry in given.items()
    }
    for name, entry in entries.items():
        if isinstance(entry, str) or "/" in str(name):
            raise ValueError("name an encoder as in {encoder: {encoder: facebook/dinov2-small}}")
        if isinstance(entry, dict) and "kind" not in entry:
            if name not in KEYS:
                raise ValueError(
                    f"{name!r} is no kind of model; {nearest_hint(name, KEYS)}. With a name of "
                    "your own, add its kind, as in kind: encoder"
                )
            entries[name] = {"kind": name} | entry
    return entries


Models = Annotated[dict[Name, ModelEntry], Field(min_length=1), BeforeValidator(by_name)]
