"""`bench report`."""

from typing import Annotated, Literal

from typer import Option

from visitbench.cli import options


def report(
    suite: options.AnyRun = None,
    out: options.Out = options.RESULTS,
    ours: Annotated[
        list[str] | None,
        Option(metavar="MODEL", help="The model that the tables are about, then any ablations."),
    ] = None,
    metrics: Annotated[
        list[str] | None, Option(metavar="A,B,module:function", help="The columns of the main table.")
    ] = None,
    groups: Annotated[
        list[str] | None,
        Option(metavar="A,B", help="Score by these attributes, or by history, frequency or repeats."),
    ] = None,
    interval: Annotated[
        Literal["student", "corrected"],
        Option(
            case_sensitive=False, help="`student` leaves out the correction for the overlap between splits."
        ),
    ] = "corrected",
) -> None:
    """Write tables, figures and report.html from whatever has finished."""
    from visitbench.cli.display import console, say
    from visitbench.report.build import write_report
    from visitbench.report.terminal import print_results
    from visitbench.results.reported import scored_runs

    given = {"ours": ours, "metrics": metrics, "groups": groups}
    asked = {key: ",".join(value or ()) for key, value in given.items()}
    with scored_runs(out, suite, asked, interval == "corrected") as runs:
        for results, scores in runs:
            print_results(console(), results, scores)
        written = write_report(runs, joined=suite is None)
    say("")
    for page, _ in written:
        say(f"Wrote {out / page.relative_to(out.absolute())}, with tables/ and figures/ beside it.")
