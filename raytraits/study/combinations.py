"""Refuses combinations of models, regimes and settings that cannot work or have no effect."""

from typing import TYPE_CHECKING

from raytraits.errors import nearest_hint

if TYPE_CHECKING:
    from raytraits.study.schema import Study


def check_combinations(study: "Study") -> None:
    _check_stages(study)
    _check_names(study)
    _check_regimes(study)
    _check_ensembles(study)
    _check_settings(study)


def _check_stages(study: "Study") -> None:
    for title, regime in study.regimes.items():
        key = f"regimes.{title}"
        if regime.tasks and not set(regime.tasks) & set(study.tasks):
            raise ValueError(f"{key}: none of its tasks is among the study's; remove it")
        for stage in (stage.datasets for stage in regime.stages):
            for name in stage:
                study.require_dataset(key, name)
            if study.target in stage:
                raise ValueError(f"{key}: pretraining on the target would leak its test folds")
            if len(set(stage)) < len(stage):
                raise ValueError(f"{key}: the stage {list(stage)} names a data set twice")
            if len({bool(study.datasets[name].traits) for name in stage}) > 1:
                raise ValueError(
                    f"{key}: the stage {list(stage)} mixes traits and attributes, which have "
                    "different losses; give each kind its own stage"
                )


def _check_names(study: "Study") -> None:
    trained = [name for name, entry in study.models.items() if entry.kind.is_trained]
    if not trained:
        raise ValueError("models: an ensemble needs other models to combine")
    for name, entry in study.models.items():
        for key, given, valid in (
            ("regimes", entry.regimes, study.regimes),
            ("of", entry.kind.members(trained), trained),
        ):
            for wrong in (one for one in given or () if one not in valid):
                hint = nearest_hint(wrong, valid)
                raise ValueError(f"models.{name}.{key}: {wrong!r} is not valid; {hint}")


def _check_regimes(study: "Study") -> None:
    arms, plain = study.trained_arms, [n for n, r in study.regimes.items() if not r.stages]
    for task in set(study.tasks) - {arm.task for arm in arms}:
        raise ValueError(f"tasks: no regime runs {task}")
    for name in sorted(set(study.regimes) - {arm.regime for arm in arms}):
        raise ValueError(f"regimes.{name}: no model runs it; remove it")
    for arm in arms:
        kind = study.kind(arm.model)
        if study.stages(arm) and not (kind.is_network or kind.leaves_people_out):
            raise ValueError(
                f"models.{arm.model}: is solved in one step, so the pretraining of {arm.regime} "
                f"would do nothing. Give it regimes: [{next(iter(plain), 'one with no stages')}]"
            )
        for name in study.regimes[arm.regime].changes(arm.task):
            if name in kind.idle_settings or "training" not in kind.sections:
                raise ValueError(
                    f"regimes.{arm.regime}: its {name} does nothing for {arm.model}. Leave the "
                    f"regime out of models.{arm.model}.regimes"
                )


def _check_ensembles(study: "Study") -> None:
    for arm in study.arms[len(study.trained_arms) :]:
        if len(study.members(arm)) < 2:
            raise ValueError(f"models.{arm.model}: needs at least two arms of {arm.task}")
        if not study.trials:
            raise ValueError(f"models.{arm.model}: needs validation faces, and trials: 0 has none")


def _check_settings(study: "Study") -> None:
    for key in sorted(study.idle_sections & study.model_fields_set):
        own = " You can also move it to models.NAME." if key in ("training", "space") else ""
        raise ValueError(f"{key}: does nothing for {', '.join(study.models)}; remove it.{own}")
    for arm in study.trained_arms:
        alike = [other for other in study.trained_arms if other.model == arm.model]
        if study.trials > 1 and not any(map(study.searched, alike)):
            raise ValueError(
                f"space: is empty for {arm.model}, so {study.trials} trials would all be the same"
            )
        if not study.trials and vars(study.settings(arm)).get("patience"):
            raise ValueError("training.patience: needs validation faces, and trials: 0 has none")
