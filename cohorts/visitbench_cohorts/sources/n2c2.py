"""The records of the 2014 i2b2/UTHealth risk factor task, now distributed by n2c2."""

import tarfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from xml.etree import ElementTree

import pandas as pd

from visitbench.core.errors import InputError, TaskUnavailableError
from visitbench_cohorts.formats import N2C2_RECORD
from visitbench_cohorts.records import NoteRecords
from visitbench_cohorts.sources.reader import Reader

_CONDITIONS = {
    "CAD": ("coronary artery disease",),
    "DIABETES": ("diabetes mellitus",),
    "HYPERLIPIDEMIA": ("hyperlipidemia",),
    "HYPERTENSION": ("hypertension",),
}
_FULL_SIZE = 1_304


class _Record(NamedTuple):
    patient: str
    visit: str
    time: int
    text: str
    label: tuple[str, ...]


def _documents(path: Path) -> Iterator[tuple[str, bytes]]:
    """Each record's name and content. Archives are read in place."""
    if N2C2_RECORD.fullmatch(path.name):
        yield path.name, path.read_bytes()
        return
    try:
        with tarfile.open(path, "r:gz") as archive:
            for member in archive:
                name = PurePosixPath(member.name).name
                if N2C2_RECORD.fullmatch(name) and member.isfile() and (file := archive.extractfile(member)):
                    yield name, file.read()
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
    tags = {
        tag.tag for tag in root.findall("TAGS/*") if not mentions_only or tag.get("indicator") == "mention"
    }
    visit = Path(name).stem
    patient, number = visit.split("-")
    return _Record(patient, visit, int(number), text.strip(), tuple(sorted(tags & _CONDITIONS.keys())))


class N2C2Reader(Reader):
    def notes(self, labelled: bool) -> NoteRecords:
        records: dict[str, _Record] = {}
        for path in self.source.parts:
            for name, content in _documents(path):
                record = _record(name, content, self.request.settings.mentions_only)
                if records.setdefault(record.visit, record) != record:
                    raise InputError(
                        f"Two different records are named {name}. Give only the RiskFactors Gold sets."
                    )
        if not records:
            raise TaskUnavailableError(
                f"No notes: {self.source.parts[0].name} has no records named like 100-01.xml."
            )
        self.ledger.source, self.ledger.full_release = "n2c2", len(records) == _FULL_SIZE
        self.ledger.files += self.source.parts
        self.ledger.count("in the data", "notes", len(records))
        if not self.ledger.full_release:
            self.ledger.caveats.append("This is not the full release of n2c2 2014.")
        visits = pd.DataFrame(records.values())
        labels = visits.pop("label").explode().dropna().rename_axis("row").reset_index()
        return NoteRecords(visits, labels, dict(_CONDITIONS))
