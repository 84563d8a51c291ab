"""`bench export`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from visitbench.cli import options


def export(
    suite: options.Run,
    to: Annotated[
        Path | None, Option(metavar="FILE", help="A .parquet or .csv file. Default: a file in the store.")
    ] = None,
    examples: Annotated[
        bool, Option("--examples", help="Write each split's examples and their roles instead.")
    ] = False,
    out: options.Out = options.RESULTS,
) -> None:
    """Write each model's test predictions. The file is patient-level."""
    from visitbench.results.export import example_tables, prediction_tables
    from visitbench.results.patient_files import SUFFIXES, private_target, write_tables
    from visitbench.results.runs import load_results

    (results,) = load_results(out, suite)
    usual = ("examples", ".csv") if examples else ("predictions", ".parquet")
    to = private_target(results.store, to, SUFFIXES) if to else results.store.new_output(*usual)
    rows = write_tables(to, (example_tables if examples else prediction_tables)(results))
    print(f"Wrote {rows:,} rows to {to}. It holds patient-level data: keep it as you keep the source.")
