"""The small vocabularies that every layer shares."""

from typing import Literal

Protocol = Literal["clean", "published"]
PUBLISHED = "-published"
"""What the published protocol adds to a run's name."""

ObjectiveName = Literal["sets", "labels", "binary"]
"""A set out of many labels, such as drugs; several labels that are each judged alone; or one label."""

DRUGS, DIAGNOSES, PROCEDURES, NOTES = "drugs", "diagnoses", "procedures", "notes"
CODES = (DRUGS, DIAGNOSES, PROCEDURES)
STREAMS = (*CODES, NOTES)
"""The streams that can be offered to models."""
NOTE_LABELS = "labels"
"""The stream of what each visit's note is labelled with. It is never an input."""
ATTRIBUTES = "attributes"
"""In `Model.reads`, any attribute that the cohort offers."""

SHARED_KEYS = ("epochs", "patience", "lr", "batch_size", "width", "encoder")
"""The config keys that mean the same in every model that has them."""
