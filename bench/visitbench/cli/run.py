"""`bench run`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Exit, Option

from visitbench.cli import options


def run(
    suite: options.Suite,
    data: options.Data = None,
    test_data: Annotated[
        list[Path] | None, Option(metavar="PATH", help="Test on all of this other data set.")
    ] = None,
    reference: options.Reference = None,
    out: options.Out = options.RESULTS,
    name: Annotated[str | None, Option(help="The folder under --out. Default: the suite's name.")] = None,
    models: Annotated[
        list[str] | None,
        Option(metavar="ID,module:Class,file:PATH", help="Run these instead of the suite's models."),
    ] = None,
    splits: Annotated[int | None, Option(min=1, metavar="N", help="How many splits, or seeds.")] = None,
    seed: Annotated[int | None, Option(min=0, metavar="N", help="Seeds splits, models and searches.")] = None,
    search: Annotated[
        Literal["none", "greedy", "optuna", "halving"] | None,
        Option(case_sensitive=False, help="How to tune each model on each split."),
    ] = None,
    trials: Annotated[
        int | None, Option(min=1, metavar="N", help="Most trials for a model in a split. Default: 20.")
    ] = None,
    set_: options.Set = None,
    protocol: options.Protocol = "clean",
    gpus: options.Gpus = None,
    cpus: options.Cpus = None,
    address: Annotated[str | None, Option(metavar="HOST:PORT", help="Join this Ray cluster.")] = None,
    nodes: Annotated[
        int | None, Option(min=1, metavar="N", help="Wait until the cluster has this many.")
    ] = None,
    local: Annotated[bool, Option("--local", help="Run trials in this process, for a debugger.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Show the trials to do and the disk needed.")] = False,
) -> None:
    """Train and test a suite's models. The same command again resumes it."""
    from visitbench.cli import running
    from visitbench.cluster.sweep import Where
    from visitbench.core.words import split_list
    from visitbench.planning.request import Request
    from visitbench.planning.settings import parse_settings

    request = Request(
        suite_name=suite,
        data=data or (),
        reference=reference,
        name=name,
        models=[model for listed in models or () for model in split_list(listed)],
        splits=splits,
        seed=seed,
        search=search,
        trials=trials,
        settings=parse_settings(set_ or ()),
        protocol=protocol,
        test_data=test_data or (),
    )
    where = Where(cpus, gpus, address, local, nodes)
    raise Exit((running.preview if dry_run else running.sweep)(request, out, where))
