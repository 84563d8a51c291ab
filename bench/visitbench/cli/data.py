"""`bench simulate`, `bench data meps` and `bench reference fetch`."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from visitbench.core.loading import resolve

Mirror = Annotated[str | None, Option(metavar="URL|DIR", help="Take the upstream files from here instead.")]


def simulate(
    folder: Annotated[Path, Argument(metavar="DIR", help="Where to write the files.")],
    patients: Annotated[int, Option(min=1, metavar="N", help="The default is the ARCI paper's size.")] = 6442,
    seed: Annotated[int, Option(min=0, metavar="N", help="The same seed gives the same files.")] = 0,
) -> None:
    """Write invented patients as MIMIC-III files, with invented reference tables."""
    from visitbench.planning.request import SIMULATE

    resolve(SIMULATE)(folder, patients, seed)
    print(f"Wrote {patients:,} invented patients. Try: bench cohort --suite prescriptions --data {folder}")


def meps(
    folder: Annotated[Path, Argument(metavar="DIR", help="Where to write the files.")],
    years: Annotated[str, Option(metavar="FIRST-LAST", help="Any of 2017 to 2023.")] = "2017-2021",
    mirror: Mirror = None,
) -> None:
    """Download AHRQ's Medical Expenditure Panel Survey, and write it as a folder for --data."""
    resolve("visitbench_cohorts.meps:fetch")(folder, years, mirror, partial(print, flush=True))
    print(f"MEPS is in {folder}. Try: bench run --suite meps --data {folder}")


def fetch(
    to: Annotated[Path | None, Option(metavar="DIR", help="Default: your cache, where runs look.")] = None,
    mirror: Mirror = None,
) -> None:
    """Download the public drug and diagnosis files, and build the reference tables."""
    folder = resolve("visitbench_cohorts.reference.fetch:fetch")(to, mirror, print)
    print(f"The reference tables are in {folder}.")
