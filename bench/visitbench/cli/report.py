"""`bench report`."""

from typing import Annotated, Literal

from typer import Option

from visitbench.cli import options


def report(
    suite: options.AnyRun = None,
    out: options.Out = options.RESULTS,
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
    from visitbench.results.runs import load_results
    from visitbench.results.scores import score_run

    runs = [(results, score_run(results, interval == "corrected")) for results in load_results(out, suite)]
    for results, scores in runs:
        print_results(console(), results, scores)
    for page in write_report(runs, joined=suite is None):
        say(f"Wrote {out / page.relative_to(out.absolute())}")
