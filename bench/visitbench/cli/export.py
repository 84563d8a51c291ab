"""`bench export`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from visitbench.cli import options


def export(
    suite: options.Run,
    to: Annotated[Path, Option(metavar="FILE.parquet", help="The file to write.")],
    out: options.Out = options.RESULTS,
) -> None:
    """Write each chosen trial's test predictions. The file is patient-level."""
    from visitbench.results.export import export_predictions, private_target
    from visitbench.results.runs import load_results

    (results,) = load_results(out, suite)
    rows = export_predictions(results, private_target(results.store, to, (".parquet",)))
    print(f"Wrote {rows:,} rows to {to}. It holds patient-level data: keep it as you keep the source.")
