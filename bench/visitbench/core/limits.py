"""Sizes beyond which the data is more likely misread than real."""

from dataclasses import dataclass

from visitbench.core.errors import InputError


@dataclass(frozen=True)
class Limit:
    most: int
    what: str
    advice: str

    def check(self, count: int) -> None:
        if count > self.most:
            raise InputError(f"Found {count:,} {self.what}; the limit is {self.most:,}. {self.advice}")


NOTE_LENGTH = Limit(1_000_000, "characters in one note", "Look for a quote that is not closed.")
VISITS = Limit(5_000, "visits for one patient", "Look for a placeholder ID that many patients share.")
LABELS = Limit(10_000, "labels", "Group them into broader classes.")
CODES = Limit(200_000, "different codes in one stream", "Remove doses from drug names, or give codes to map.")
CATEGORIES = Limit(
    1_000, "different values of an input attribute", "Group them, or leave it out of cohort.inputs."
)

SMALLEST_GROUP = 11
"""Nothing shareable describes a group of fewer patients."""
