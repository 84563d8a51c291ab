"""The order, titles and roles that a report gives a cohort's models."""

from collections.abc import Sequence

from visitbench.store.records import Entrant, ReportSettings, Role


def ours_of(models: Sequence[Entrant], settings: ReportSettings) -> list[str]:
    """The names of our model and then of its ablations: those named, its variants, and its built-in ones."""
    by_name = {model.name: model for model in models}
    named = [name for name in settings.ours if name in by_name]
    if not named:
        return []
    main = by_name[named[0]]
    related = [
        model.name
        for model in models
        if model.id == main.id
        or (model.role == "ablation" and model.reference == main.reference and not model.variant)
    ]
    return list(dict.fromkeys([*named, *related]))


def _title(model: Entrant, titles: dict[str, str]) -> str:
    if model.name not in titles and model.id in titles:
        return titles[model.id] + model.name.removeprefix(model.id)
    return titles.get(model.name, model.title)


def _role(model: Entrant, ours: Sequence[str]) -> Role:
    if model.name in ours:
        return "proposed" if model.name == ours[0] else "ablation"
    return "baseline" if ours and model.role in ("proposed", "ablation", "user") else model.role


def lineup(models: Sequence[Entrant], settings: ReportSettings) -> list[Entrant]:
    """Ours come last, in the place of a paper's model, which becomes a baseline."""
    ours = ours_of(models, settings)
    shown = {
        model.name: model.model_copy(
            update={"title": _title(model, settings.titles), "role": _role(model, ours)}
        )
        for model in models
    }
    return [model for name, model in shown.items() if name not in ours] + [
        shown[name] for name in ours[1:] + ours[:1]
    ]
