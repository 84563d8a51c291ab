"""The Medical Expenditure Panel Survey (MEPS): AHRQ's public files, as a folder of own tables."""

import re
import struct
import zipfile
import zlib
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import pandas as pd
from platformdirs import user_cache_path

from visitbench.core.errors import InputError
from visitbench.core.files import new_file
from visitbench_cohorts.downloads import obtain
from visitbench_cohorts.errors import plain_file_errors
from visitbench_cohorts.formats import files_under, table_name
from visitbench_cohorts.sources.own.files import MEPS_NOTICE

USUAL_YEARS = "2017-2021"
_BASE = "https://meps.ahrq.gov/mepsweb/data_files/pufs"
_ADVICE = "Without internet, give `bench data meps` a --mirror, and run with --data."
TERMS = """\
MEPS is the Medical Expenditure Panel Survey of the US Agency for Healthcare Research and Quality (AHRQ).
Use it for statistical reporting and analysis only. Never try to identify anyone in it, and do not link it to
identifiable records. Cite AHRQ's MEPS, and the Multum Lexicon for drug names."""


class PublicFile(NamedTuple):
    name: str
    rows: int
    """No hashes are published, so a download is checked by its rows."""


FILES = {
    year: [PublicFile(*file) for file in files]
    for year, *files in (
        (2017, ("h197a", 310_487), ("h199", 112_630), ("h201", 31_880)),
        (2018, ("h206a", 319_666), ("h207", 91_970), ("h209", 30_461)),
        (2019, ("h213a", 293_125), ("h214", 87_561), ("h216", 28_512)),
        (2020, ("h220a", 279_755), ("h222", 80_802), ("h224", 27_805)),
        (2021, ("h229a", 303_394), ("h231", 94_641), ("h233", 28_336)),
        (2022, ("h239a", 232_605), ("h241", 83_173), ("h243", 22_431)),
        (2023, ("h248a", 192_275), ("h249", 63_656), ("h251", 18_919)),
    )
}
"""Each year's medicines, conditions and people."""

_COLUMNS = {
    "prescriptions": {"drug": "RXDRGNAM", "ndc": "RXNDC"},
    "diagnoses": {"code": "ICD10CDX"},
    "visits": {
        "age": "AGE53X",
        "sex": "SEX",
        "race": "RACETHX",
        "income": "POVCAT{yy}",
        "insurance": "INSCOV{yy}",
        "region": "REGION53",
        "hospitalised": "IPDIS{yy}",
        "emergency": "ERTOT{yy}",
    },
}
_CATEGORIES = {
    "sex": "male female",
    "race": "hispanic white black asian other",
    "income": "poor near-poor low middle high",
    "insurance": "private public none",
    "region": "northeast midwest south west",
}
"""In the order of their codes, from 1."""


def parse_years(text: str) -> list[int]:
    """Such as `2017-2021` or `2019,2020`."""
    years: set[int] = set()
    for part in text.split(","):
        match = re.fullmatch(r"\s*(\d{4})\s*(?:[-–]\s*(\d{4})\s*)?", part)
        span = set(range(int(match[1]), int(match[2] or match[1]) + 1)) if match else set()
        if not span or span - FILES.keys():
            raise InputError(f"--years must lie in {min(FILES)}-{max(FILES)}, as {USUAL_YEARS} does.")
        years |= span
    return sorted(years)


def _read(archive: Path, file: PublicFile, columns: Sequence[str]) -> pd.DataFrame:
    try:
        with zipfile.ZipFile(archive) as opened:
            member = next(name for name in opened.namelist() if name.lower().endswith(".dta"))
            content = opened.read(member)
        with pd.read_stata(BytesIO(content), iterator=True, convert_categoricals=False) as reader:
            spelled = {name.upper(): name for name in reader.variable_labels()}
            rows = reader.read(columns=[spelled[name] for name in columns]).set_axis(columns, axis=1)
    except KeyError as error:
        raise InputError(f"{archive.name} has no column {error}: it is not AHRQ's file.") from None
    except (zipfile.BadZipFile, zlib.error, struct.error, StopIteration, ValueError, EOFError):
        raise InputError(f"{archive.name} is cut off, or is an error page and not AHRQ's file.") from None
    if len(rows) != file.rows:
        raise InputError(f"{archive.name} has {len(rows):,} rows, where AHRQ's file has {file.rows:,}.")
    return rows


def _download(file: PublicFile, columns: Sequence[str], mirror: str | None, folder: Path) -> pd.DataFrame:
    """AHRQ uses two layouts of address, and may answer the wrong one with a page."""
    archive = folder / f"{file.name}dta.zip"

    def from_address(url: str) -> pd.DataFrame:
        obtain(archive.name, url, mirror, archive, _ADVICE)
        return _read(archive, file, columns)

    if not mirror:
        with suppress(InputError):
            return from_address(f"{_BASE}/{file.name}/{archive.name}")
    return from_address(f"{_BASE}/{archive.name}")


def _values(name: str, column: pd.Series) -> pd.Series:
    """A negative number stands for a missing value, in columns of text too."""
    if name not in _COLUMNS["visits"]:
        texts = column.str.strip()
        return texts.mask(texts.str.fullmatch(r"-\d+|"))
    if name in _CATEGORIES:
        return column.map(dict(enumerate(_CATEGORIES[name].split(), 1)))
    numbers = column.where(column >= 0).astype("Int64")
    return numbers if name == "age" else numbers.clip(upper=1)


def _table(role: str, year: int, file: PublicFile, mirror: str | None, folder: Path) -> pd.DataFrame:
    columns = {name: column.format(yy=year % 100) for name, column in _COLUMNS[role].items()}
    raw = _download(file, ["DUPERSID", "PANEL", *columns.values()], mirror, folder)
    # Until 2017 an ID lacked the panel's number, which later years put before it.
    ids = raw.DUPERSID.mask(raw.DUPERSID.str.len() == 8, raw.PANEL.astype(int).astype("str") + raw.DUPERSID)
    rows = pd.DataFrame({"patient_id": ids, "visit_id": year, "time": year})
    rows = rows.assign(**{name: _values(name, raw[column]) for name, column in columns.items()})
    return rows.dropna(how="all", subset=list(columns)).drop_duplicates()


@plain_file_errors()
def fetch(folder: Path, years: str, mirror: str | None, say: Callable[[str], None]) -> None:
    """A visit is a year. Nothing is written unless every file is sound."""
    wanted = parse_years(years)
    others = [path for path in files_under(folder, 0) if table_name(path)] if folder.is_dir() else []
    if others and not (folder / MEPS_NOTICE).is_file():
        raise InputError(
            f"{folder} already holds {others[0].name}, which is left alone. Choose another folder."
        )
    say(TERMS)
    parts: dict[str, list[pd.DataFrame]] = {role: [] for role in _COLUMNS}
    with TemporaryDirectory(prefix="visitbench-") as downloads:
        for number, year in enumerate(wanted, 1):
            say(f"Fetching {year} ({number} of {len(wanted)})")
            for role, file in zip(_COLUMNS, FILES[year], strict=True):
                parts[role].append(_table(role, year, file, mirror, Path(downloads)))
    with ExitStack() as drafts:
        for role, tables in parts.items():
            draft = drafts.enter_context(new_file(folder / f"{role}.csv.gz", private=True))
            pd.concat(tables).to_csv(draft, index=False, compression={"method": "gzip", "compresslevel": 3})
        drafts.enter_context(new_file(folder / MEPS_NOTICE)).write_text(f"{TERMS}\n", encoding="utf-8")


def cached(say: Callable[[str], None]) -> Path:
    """The usual years, fetched once into the user's cache."""
    folder = user_cache_path("visitbench") / f"meps-{USUAL_YEARS}"
    if not all((folder / f"{role}.csv.gz").is_file() for role in _COLUMNS):
        fetch(folder, USUAL_YEARS, None, say)
    return folder
