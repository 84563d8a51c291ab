"""The reference tables of one request."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence

import pandas as pd

from visitbench.core.errors import InputError
from visitbench.core.task import CohortRequest
from visitbench_cohorts.reference.location import COLUMNS, find_reference, reference_files
from visitbench_cohorts.tables.table import open_table

_MOLECULES = 3  # for each class, as in SafeDrug


class Reference:
    def __init__(self, request: CohortRequest) -> None:
        self._folder = find_reference(request)

    def at_hand(self, name: str) -> bool:
        return self._folder is not None and name in reference_files(self._folder)

    def table(self, name: str) -> pd.DataFrame:
        """One table as text, fetching them all first if there are none."""
        if self._folder is None:
            from visitbench_cohorts.reference.fetch import fetch, warn

            self._folder = fetch(None, None, warn)
        if not self.at_hand(name):
            raise InputError(
                f"{self._folder} has no {name}.csv.gz. `bench reference fetch` builds the tables."
            )
        table = open_table(reference_files(self._folder)[name], COLUMNS[name])
        return table.read(*COLUMNS[name]).dropna().astype("str")

    def class_names(self, classes: Sequence[str]) -> dict[str, str]:
        names = dict(self.table("atc_names").to_numpy()) if self.at_hand("atc_names") else {}
        return {code: names[code] for code in classes if code in names}

    def classes_of_names(self) -> dict[str, set[str]]:
        found: dict[str, set[str]] = {}
        if self.at_hand("name_atc"):
            for name, code in self.table("name_atc").to_numpy():
                found.setdefault(name, set()).add(code)
        return found

    def ccs(self, codes: Sequence[str]) -> list[str | None]:
        """The CCS category of each code such as `ICD10:I4811`. A newer one takes its nearest parent's."""
        table = self.table("icd_ccs")
        known = pd.Series(table.ccs.array, "ICD" + table.icd_version + ":" + table.icd_code).sort_index()
        categories, names, values = known.to_dict(), known.index.tolist(), known.tolist()

        def of_parent(code: str) -> str | None:
            for length in range(len(code), len("ICD10:I48") - 1, -1):
                parent = code[:length]
                if family := values[bisect_left(names, parent) : bisect_left(names, f"{parent}~")]:
                    return categories.get(parent) or Counter(family).most_common(1)[0][0]
            return None

        return [
            categories.get(code) or (of_parent(code) if code.startswith("ICD10:") else None) for code in codes
        ]

    def interactions(self, classes: Sequence[str]) -> tuple[tuple[int, int], ...] | None:
        if not self.at_hand("ddi"):
            return None
        place = {code: number for number, code in enumerate(classes)}
        pairs = [(place[a], place[b]) for a, b in self.table("ddi").to_numpy() if a in place and b in place]
        return tuple(sorted({(min(pair), max(pair)) for pair in pairs if pair[0] != pair[1]}))

    def molecules(self, classes: Sequence[str]) -> tuple[tuple[str, ...], ...] | None:
        if not self.at_hand("atc_smiles"):
            return None
        table = self.table("atc_smiles").sort_values(["name", "smiles"]).drop_duplicates(["atc3", "smiles"])
        smiles = table.groupby("atc3").smiles.agg(list)
        found = tuple(tuple(smiles.get(code, ())[:_MOLECULES]) for code in classes)
        return found if any(found) else None
