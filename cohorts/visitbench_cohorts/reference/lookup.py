"""The reference tables of one request."""

import sys
from collections.abc import Sequence
from functools import partial

import pandas as pd

from visitbench.core.errors import InputError
from visitbench.core.summary import CohortRequest
from visitbench_cohorts.reference.location import COLUMNS, find_reference, reference_files
from visitbench_cohorts.tables.table import open_table

_MOLECULES = 3  # for each class, as in SafeDrug


class Reference:
    def __init__(self, request: CohortRequest) -> None:
        self._folder = find_reference(request)

    def _at_hand(self, name: str) -> bool:
        return self._folder is not None and name in reference_files(self._folder)

    def table(self, name: str) -> pd.DataFrame:
        """One table as text, fetching them all first if there are none."""
        if self._folder is None:
            from visitbench_cohorts.reference.fetch import fetch

            self._folder = fetch(None, None, partial(print, file=sys.stderr))
        if not self._at_hand(name):
            raise InputError(
                f"{self._folder} has no {name}.csv.gz. `bench reference fetch` builds the tables."
            )
        table = open_table(reference_files(self._folder)[name], COLUMNS[name])
        return table.read(*COLUMNS[name]).dropna().astype("str")

    def class_names(self, classes: Sequence[str]) -> dict[str, str]:
        names = dict(self.table("atc_names").to_numpy()) if self._at_hand("atc_names") else {}
        return {code: names[code] for code in classes if code in names}

    def classes_of_names(self) -> dict[str, set[str]]:
        found: dict[str, set[str]] = {}
        for name, code in self.table("name_atc").to_numpy() if self._at_hand("name_atc") else ():
            found.setdefault(name, set()).add(code)
        return found

    def interactions(self, classes: Sequence[str]) -> tuple[tuple[int, int], ...] | None:
        if not self._at_hand("ddi"):
            return None
        place = {code: number for number, code in enumerate(classes)}
        pairs = [(place[a], place[b]) for a, b in self.table("ddi").to_numpy() if a in place and b in place]
        return tuple(sorted({(min(pair), max(pair)) for pair in pairs if pair[0] != pair[1]}))

    def molecules(self, classes: Sequence[str]) -> tuple[tuple[str, ...], ...] | None:
        if not self._at_hand("atc_smiles"):
            return None
        table = self.table("atc_smiles").sort_values(["name", "smiles"]).drop_duplicates(["atc3", "smiles"])
        smiles = table.groupby("atc3").smiles.agg(list)
        found = tuple(tuple(smiles.get(code, ())[:_MOLECULES]) for code in classes)
        return found if any(found) else None
