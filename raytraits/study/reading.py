"""Finds a study file, applies overrides and refuses what is wrong."""

import posixpath
from collections.abc import Mapping
from dataclasses import replace
from importlib import resources
from pathlib import Path
from typing import Any, ClassVar

import yaml
from pydantic import ValidationError

from raytraits.errors import RaytraitsError, nearest_hint
from raytraits.models.registry import DEFAULT_KIND
from raytraits.study.messages import describe
from raytraits.study.schema import Study
from raytraits.study.space import DEFAULT_SPACE, dump_space
from raytraits.study.tables import on_s3

MAX_BYTES = 1_000_000
MAX_VALUES = 100_000
MAX_DEPTH = 20


class _TextLoader(yaml.SafeLoader):
    """Leaves scalars as text for the schema to type: YAML would misread 001, no and 1e-5."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        start: [(tag, pattern) for tag, pattern in rules if tag.endswith((":null", ":merge"))]
        for start, rules in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            if key.value in seen:
                raise ValueError(f"line {key.start_mark.line + 1} repeats the key {key.value!r}")
            seen.add(key.value)
        return node


def load_study(
    study: str | Path, data: str | Path | None = None, overrides: Mapping[str, object] | None = None
) -> tuple[str, Study]:
    """Return the study's name and content, with absolute paths. `overrides` has dotted keys."""
    path, default_base = _find(str(study))
    if path.stat().st_size > MAX_BYTES:
        raise RaytraitsError(f"{path} is larger than a study file may be ({MAX_BYTES:,} bytes).")
    content = _parse(path.read_bytes(), str(path))
    if not isinstance(content, dict):
        raise RaytraitsError(f"{path} is not a study file: it needs the keys target and datasets.")
    for key, value in (overrides or {}).items():
        _override(content, key, value)
    try:
        parsed = Study.model_validate(content)
    except ValidationError as error:
        raise RaytraitsError("\n  ".join([f"{path.name} is refused:", *describe(error)])) from None
    return path.stem, _with_absolute_paths(parsed, str(data or default_base))


def parse_override(assignment: str) -> tuple[str, object]:
    """Split KEY=VALUE, reading the value as a study file would."""
    key, equals, value = assignment.partition("=")
    if not (key.strip() and equals):
        raise RaytraitsError(f"--set {assignment}: write KEY=VALUE, as in --set training.epochs=5")
    return key.strip(), _parse(value, f"--set {assignment}")


def dump_study(study: Study) -> str:
    """Write YAML that reads back as the same study, with every default that affects a result."""
    content = study.model_dump(mode="json")
    brief = study.model_dump(mode="json", exclude_defaults=True)
    content["datasets"] = brief["datasets"]
    content["space"] = dump_space(study.space)
    for arm in study.trained_arms:
        if "training" not in study.kind(arm.model).sections:
            space = dump_space(study.space_of(arm.model))
            content["models"][arm.model] |= {"training": vars(study.settings(arm)), "space": space}
    content = {key: value for key, value in content.items() if key not in study.idle_sections}
    return yaml.safe_dump(content, sort_keys=False, allow_unicode=True, default_flow_style=None)


def _find(study: str) -> tuple[Path, Path]:
    """Return the file, and the folder that its relative paths start from by default."""
    path = Path(study).expanduser()
    if path.is_file():
        return path, path.parent
    folder = Path(str(resources.files("raytraits.search_spaces")))
    shipped = {file.stem: file for file in sorted(folder.glob("*.yaml"))}
    if file := shipped.get(study.removesuffix(".yaml")):
        return file, Path.cwd()
    beside = [str(file) for file in sorted(path.parent.glob("*.y*ml"))]
    hint = nearest_hint(study, [*shipped, *beside])
    raise RaytraitsError(f"There is no study {study!r}; {hint}.")


def _parse(text: str | bytes, origin: str) -> Any:
    try:
        return _unshared(yaml.load(text, _TextLoader), [MAX_VALUES], MAX_DEPTH)
    except yaml.reader.ReaderError as error:
        problem = f"position {error.position} is not UTF-8 text; save the file as UTF-8"
    except RecursionError:
        problem = f"it is nested deeper than {MAX_DEPTH} levels"
    except (yaml.YAMLError, ValueError) as error:
        problem = str(error).replace('in "<byte string>", ', "")
        if "\N{NO-BREAK SPACE}".encode() in (text.encode() if isinstance(text, str) else text):
            problem += "\nIt holds no-break spaces, as copied text may. Type plain ones instead."
    raise RaytraitsError(f"{origin} is not valid YAML: {problem}")


def _unshared(value: Any, allowance: list[int], depth: int) -> Any:
    """Copy what YAML aliases share, so that an override changes one place only."""
    allowance[0] -= 1
    if depth < 0:
        raise RecursionError
    if allowance[0] < 0:
        raise ValueError(f"it holds more than {MAX_VALUES:,} values")
    if isinstance(value, dict):
        return {key: _unshared(item, allowance, depth - 1) for key, item in value.items()}
    if isinstance(value, list):
        return [_unshared(item, allowance, depth - 1) for item in value]
    return value


def _override(content: dict[str, Any], key: str, value: object) -> None:
    *parents, last = key.split(".")
    if parents[:1] == ["space"] and "space" not in content:
        content["space"] = dump_space(DEFAULT_SPACE)
    if parents[:1] == ["regimes"]:
        content.setdefault("regimes", {"baseline": []})
    kinds = content.get("models", [DEFAULT_KIND])
    if parents[:1] == ["models"] and isinstance(kinds, list):
        content["models"] = {str(kind): {} for kind in kinds}
    section = content
    for parent in parents:
        if section.get(parent) is None:
            section[parent] = {}
        section = section[parent]
        if not isinstance(section, dict):
            raise RaytraitsError(f"--set {key}: {parent} holds no keys; set {parent} as a whole.")
    if value is None and key in Study.model_fields:
        content.pop(key, None)
    elif value is None and parents in (["models"], ["regimes"], ["space"]):
        if last not in section:
            hint = nearest_hint(last, section)
            raise RaytraitsError(f"--set {key}: there is no {last!r}; {hint}.")
        del section[last]
    else:
        section[last] = value


def _with_absolute_paths(study: Study, base: str) -> Study:
    datasets = {}
    for name, dataset in study.datasets.items():
        given = dataset.model_dump(
            include={"images", "root", "ratings", "pose_file", "photo_names"}
        )
        absolute: dict[str, Any] = {key: _absolute(at, base) for key, at in given.items() if at}
        if info := dataset.info:
            absolute["info"] = info.model_copy(update={"table": _absolute(info.table, base)})
        datasets[name] = dataset.model_copy(update=absolute)
    models = {}
    for name, entry in study.models.items():
        kind: Any = entry.kind
        folders = {key: _folder_or_name(getattr(kind, key), base) for key in kind.path_options}
        models[name] = entry.model_copy(update={"kind": replace(kind, **folders)})
    return study.model_copy(update={"datasets": datasets, "models": models})


def _folder_or_name(name: str, base: str) -> str:
    """Make a folder's path absolute. Anything else is a name on Hugging Face and is kept."""
    path = Path(_absolute(name, "." if on_s3(base) else base))
    return str(path) if name.startswith(("/", ".", "~")) or path.is_dir() else name


def _absolute(location: str, base: str) -> str:
    if on_s3(location):
        return location
    path = Path(location).expanduser()
    if on_s3(base) and not path.is_absolute():
        joined = posixpath.normpath(f"{base.removeprefix('s3://')}/{location}")
        return f"s3://{joined}/" if location.endswith("/") else f"s3://{joined}"
    return str((Path(base).expanduser() / path).resolve())
