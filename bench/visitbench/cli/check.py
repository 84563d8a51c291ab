"""`bench check`."""

from textwrap import indent
from typing import Annotated

from typer import Argument, Exit

from visitbench.cli import options


def check(
    model: Annotated[str, Argument(metavar="module:Class", help="Your model, or a built-in model's ID.")],
    set_: options.Set = None,
) -> None:
    """Test a model against the contract that the benchmark relies on."""
    from visitbench.cli.display import say
    from visitbench.contract.checks import check_model
    from visitbench.contract.fitting import quick_settings
    from visitbench.core.loading import load_model_class
    from visitbench.sweep.entrants import check_keys, enter, entry_of
    from visitbench.sweep.settings import parse_settings

    settings, quick = parse_settings(set_ or ()), quick_settings(load_model_class(entry_of(model).reference))
    check_keys(settings, [model])
    entrant = enter(model, [settings], quick, search=False)
    config = entrant.record.config
    entrant.footprint(config)
    shown = ", ".join(f"{key}={value}" for key, value in config.items() if key in quick)
    say(f"Checking {model} on invented patients" + (f", with {shown}." if shown else "."))
    failed = False
    for verdict in check_model(entrant.model_class, config):
        say(
            f"FAIL  {verdict.check}\n{indent(verdict.problem, ' ' * 6)}"
            if verdict.problem
            else f"ok    {verdict.check}"
        )
        failed |= bool(verdict.problem)
    raise Exit(int(failed))
