"""The records of the 2014 i2b2/UTHealth risk factor task, now distributed by n2c2."""

import tarfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import pandas as pd

from visitbench.core.errors import InputError
from visitbench.core.names import NOTE_LABELS, NOTES
from visitbench_cohorts.formats import N2C2_RECORD
from visitbench_cohorts.sources.reader import Reader, SourceData, missing

_CONDITIONS = {
    "CAD": ("coronary artery disease",),
    "DIABETES": ("diabetes mellitus",),
    "HYPERLIPIDEMIA": ("hyperlipidemia",),
    "HYPERTENSION": ("hypertension",),
}
_RISK_FACTORS = {*_CONDITIONS, "OBESE", "MEDICATION", "SMOKER", "FAMILY_HIST"}
_FULL_SIZE = 1_304


class _Record(NamedTuple):
    patient: str
    visit: str
    time: int
    text: str
    label: tuple[str, ...]
    annotated: bool
    """Whether it has any tag of the risk factor track."""


def _documents(path: Path) -> Iterator[tuple[Path, bytes]]:
    """Each record's path and content. Archives are read in place."""
    if N2C2_RECORD.fullmatch(path.name):
        yield path, path.read_bytes()
        return
    try:
        with tarfile.open(path, "r:gz") as archive:
            for member in archive:
                inner = path / member.name.lstrip("/")
                name = inner.name
                if N2C2_RECORD.fullmatch(name) and member.isfile() and (file := archive.extractfile(member)):
                    yield inner, file.read()
    except (tarfile.TarError, EOFError, zlib.error):
        raise InputError(f"{path.name} is cut off or damaged. Copy or download it again.") from None


def _record(name: str, content: bytes, mentions_only: bool) -> _Record:
    try:
        root = ElementTree.fromstring(content)
    except ElementTree.ParseError as error:
        raise InputError(f"{name}, line {error.position[0]}: this is not well-formed XML.") from None
    # The answers are in the same file, so nothing outside TEXT may reach the note.
    if (text := root.findtext("TEXT")) is None:
        raise InputError(f"{name} has no TEXT element.")
    tags = root.findall("TAGS/*")
    counted = {tag.tag for tag in tags if not mentions_only or tag.get("indicator") == "mention"}
    annotated = any(tag.tag in _RISK_FACTORS for tag in tags)
    visit = Path(name).stem
    patient, number = visit.split("-")
    labels = tuple(sorted(counted & _CONDITIONS.keys()))
    return _Record(patient, visit, int(number), text.strip(), labels, annotated)


class N2C2Reader(Reader):
    def _records(self, labelled: bool) -> dict[str, _Record]:
        folders: dict[Path, list[_Record]] = {}
        for part in self.source.parts:
            for path, content in _documents(part):
                record = _record(path.name, content, self.settings.mentions_only)
                folders.setdefault(path.parent, []).append(record)
        records: dict[str, _Record] = {}
        for folder, found in folders.items():
            if labelled and not any(record.annotated for record in found):
                raise InputError(
                    f"No record in {folder} has a risk factor tag, so these are untagged copies or belong to "
                    "the de-identification track. Give only the RiskFactors Gold sets."
                )
            for record in found:
                if records.setdefault(record.visit, record) != record:
                    raise InputError(
                        f"Two different records are named {record.visit}.xml. "
                        "Give only the RiskFactors Gold sets."
                    )
        return records

    def read(self) -> SourceData:
        records = self._records(NOTE_LABELS in self.wanted.needed)
        if not records:
            raise InputError(
                f"{self.source.parts[0]} is an archive without n2c2's records, which are named like "
                "100-01.xml. Unpack it, and give the folder."
            )
        if others := [
            stream
            for stream in (*self.wanted.needed, *self.wanted.offered)
            if stream not in (NOTES, NOTE_LABELS)
        ]:
            raise missing(others[0], "this kind of data has only notes")
        self.ledger.source, self.ledger.full_release = "n2c2", len(records) == _FULL_SIZE
        self.ledger.files |= dict.fromkeys(self.source.parts, "records")
        self.ledger.count("in the data", "notes", len(records))
        if not self.ledger.full_release:
            self.ledger.caveats.append("This is not the full release of n2c2 2014.")
        rows = pd.DataFrame(records.values())
        visits = rows[["patient", "visit"]].assign(start=rows.time.astype(float), end=float("nan"))
        rows = rows.assign(visit=rows.index, time=visits.start)
        events = {
            NOTES: rows[["visit", "time", "text"]],
            NOTE_LABELS: rows[["visit", "time", "label"]].explode("label"),
        }
        return SourceData(visits, events, visits[[]], descriptions=dict(_CONDITIONS), dated=False)
