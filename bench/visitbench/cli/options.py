"""Options that several commands take."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

RESULTS = Path("results")

Suite = Annotated[str, Option(metavar="NAME|FILE.toml", help="A suite from `bench list`, or your own file.")]
Run = Annotated[
    str, Option("--suite", "--name", metavar="NAME", help="The suite, or the --name, that was run.")
]
AnyRun = Annotated[
    str | None,
    Option("--suite", "--name", metavar="NAME", help="One suite or --name. Default: all in --out."),
]
Data = Annotated[
    list[Path] | None,
    Option(
        metavar="PATH", help="A folder or file; repeat it for several. Default: $BENCH_DATA, then ./data."
    ),
]
Reference = Annotated[
    Path | None,
    Option(
        metavar="DIR", help="Reference tables. Default: DATA/reference, $BENCH_REFERENCE, then your cache."
    ),
]
Out = Annotated[Path, Option(metavar="DIR", help="The results folder.")]
Set = Annotated[
    list[str] | None,
    Option(
        "--set",
        metavar="KEY=VALUE",
        help="Such as epochs=3, arci.heads=8 or cohort.repeats=true. Repeatable.",
    ),
]
Protocol = Annotated[
    Literal["clean", "published"],
    Option(case_sensitive=False, help="`published` takes the papers' shortcuts, to measure their effect."),
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Gpus = Annotated[int | None, Option(min=0, metavar="N", help="GPUs to use. Default: all.")]
Cpus = Annotated[int | None, Option(min=1, metavar="N", help="CPU cores to use, one a trial. Default: all.")]
