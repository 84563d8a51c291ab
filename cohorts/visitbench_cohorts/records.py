"""What every source yields: visits with their drugs, or with their notes."""

from dataclasses import dataclass

import pandas as pd


@dataclass(frozen=True)
class DrugRecords:
    visits: pd.DataFrame
    """A row for each visit: `patient` and `visit` IDs, and `time`, a number that orders them."""
    rows: pd.DataFrame
    """A row for each drug given: `visit`, a position in `visits`, and categorical columns for the drug.

    `atc`, `ndc`, `rxcui` and `name` are codes to map. `drug` is whatever the data calls it.
    """


@dataclass(frozen=True)
class NoteRecords:
    visits: pd.DataFrame
    """A row for each visit: `patient`, `visit`, `time` and `text`."""
    labels: pd.DataFrame | None = None
    """A row for each true label: `row`, in the index of `visits`, and `label`. None if not asked for."""
    descriptions: dict[str, tuple[str, ...]] | None = None
    """The texts that describe each label, true of any visit or not."""
