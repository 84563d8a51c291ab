"""`bench check`."""

from pathlib import Path
from textwrap import indent
from typing import Annotated, Literal

from typer import Argument, Exit, Option

from visitbench.cli import options


def check(
    subject: Annotated[
        str, Argument(metavar="module:Class", help="Your model or task, a built-in one's name, or `all`.")
    ],
    set_: options.Set = None,
    data: Annotated[
        list[Path] | None, Option(metavar="PATH", help="Check a task on these, not on invented records.")
    ] = None,
    reference: options.Reference = None,
    device: Annotated[
        Literal["cpu", "cuda"], Option(case_sensitive=False, help="Compare models on a GPU with the CPU.")
    ] = "cpu",
) -> None:
    """Test a model or a task against the contract that the benchmark relies on."""
    from visitbench.cli.display import say
    from visitbench.cluster.cards import card_problem, no_card_works
    from visitbench.contract.subjects import all_verdicts, is_task, model_verdicts, task_verdicts
    from visitbench.core.errors import InputError
    from visitbench.planning.settings import parse_settings

    if device == "cuda" and (problem := card_problem()):
        raise InputError(no_card_works(problem))
    settings, failed = parse_settings(set_ or ()), False
    if subject == "all":
        verdicts = all_verdicts(settings, device)
    elif is_task(subject):
        verdicts = task_verdicts(subject, settings, data or (), reference, say)
    else:
        verdicts = model_verdicts(subject, settings, device, say)
    for verdict in verdicts:
        if verdict.problem:
            say(f"FAIL  {verdict.check}\n{indent(verdict.problem, ' ' * 6)}")
            failed = True
        else:
            say(f"ok    {verdict.check}")
    raise Exit(int(failed))
