"""The attributes that several sources derive alike."""

import pandas as pd

from visitbench.core.records import DAY

YEAR = 365.25 * DAY
_OLDEST = 90
"""De-identified data hides greater ages, and MIMIC-III writes them as 300."""
_SEXES = {"f": "female", "female": "female", "8532": "female", "m": "male", "male": "male", "8507": "male"}


def age(years: pd.Series) -> pd.Series:
    return (years // 1).clip(0, _OLDEST).astype(float)


def year_of(seconds: pd.Series) -> pd.Series:
    return pd.to_datetime(seconds.round(), unit="s").dt.year


def sex(values: pd.Series) -> pd.Series:
    return values.astype("str").str.lower().map(_SEXES).astype("str")


def words(values: pd.Series) -> pd.Series:
    return values.astype("str").str.lower()


def died_during(visits: pd.DataFrame, deaths: pd.Series) -> pd.Series:
    """`deaths` holds each visit's patient's time of death, which may be a bare date."""
    first_day, last_day = visits.start // DAY, visits.end.fillna(visits.start) // DAY
    return (deaths // DAY).between(first_day, last_day)


def known(attributes: dict[str, pd.Series], visits: pd.DataFrame) -> pd.DataFrame:
    """Those that some visit has."""
    return pd.DataFrame(attributes, visits.index).dropna(axis=1, how="all")
