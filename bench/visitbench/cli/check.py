"""`bench check`."""

from pathlib import Path
from textwrap import indent
from typing import Annotated

from typer import Argument, Exit, Option

from visitbench.cli import options


def check(
    subject: Annotated[
        str, Argument(metavar="module:Class", help="Your model or task, or a built-in one's name.")
    ],
    set_: options.Set = None,
    data: Annotated[
        list[Path] | None, Option(metavar="PATH", help="Check a task on these, not on invented records.")
    ] = None,
    reference: options.Reference = None,
) -> None:
    """Test a model or a task against the contract that the benchmark relies on."""
    from visitbench.cli.display import say
    from visitbench.contract.subjects import is_task, model_verdicts, task_verdicts
    from visitbench.planning.settings import parse_settings

    settings, failed = parse_settings(set_ or ()), False
    verdicts = (
        task_verdicts(subject, settings, data or (), reference, say)
        if is_task(subject)
        else model_verdicts(subject, settings, say)
    )
    for verdict in verdicts:
        if verdict.problem:
            say(f"FAIL  {verdict.check}\n{indent(verdict.problem, ' ' * 6)}")
            failed = True
        else:
            say(f"ok    {verdict.check}")
    raise Exit(int(failed))
