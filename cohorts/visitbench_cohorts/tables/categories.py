"""Work on categorical columns, done once for each distinct value rather than for each row."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

_SPACES = "[\\x00-\\x20\xa0\u200b]+"


def values_of(column: pd.Series) -> pd.Series:
    return pd.Series(column.cat.categories, dtype="str")


def spread(column: pd.Series, results: pd.Series | np.ndarray, blank: object) -> pd.Series:
    """Give each row its value's result."""
    results = np.asarray(results)
    extended = np.append(results, np.array(blank, results.dtype))
    return pd.Series(extended[column.cat.codes], column.index, name=column.name, copy=False)


def matching(column: pd.Series, pattern: str) -> pd.Series:
    return spread(column, values_of(column).str.contains(pattern, case=False), False)


def recode(column: pd.Series, change: Callable[[pd.Series], pd.Series]) -> pd.Series:
    """Change the values. Some may merge, or become blank."""
    old = values_of(column)
    new = change(old)
    if new.equals(old):
        return column
    codes, values = pd.factorize(new)
    return as_column(spread(column, codes.astype(np.int32), -1), values)


def as_column(codes: pd.Series, values: pd.Index) -> pd.Series:
    return pd.Series(pd.Categorical.from_codes(codes, values, validate=False), codes.index, name=codes.name)


def positions(column: pd.Series, among: pd.Series) -> pd.Series:
    """Each row's position among these distinct values; -1 where it is blank or not there."""
    return spread(column, pd.Index(among.astype("str")).get_indexer(values_of(column)).astype(np.int32), -1)


def distinct(frame: pd.DataFrame) -> tuple[np.ndarray, pd.DataFrame]:
    """The distinct rows as text, after each row's position among them."""
    groups, count = np.zeros(len(frame), np.int32), 1
    for name in frame:
        keys = groups.astype(np.int64)
        keys *= len(frame[name].cat.categories) + 1
        keys += frame[name].cat.codes.to_numpy()
        keys, found = pd.factorize(keys, size_hint=1 << 16)
        groups, count = keys.astype(np.int32), len(found)
    samples = np.empty(count, np.int64)
    samples[groups] = np.arange(len(frame), dtype=np.int32)
    return groups, frame.iloc[samples].astype("str").reset_index(drop=True)


def stack(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """`pd.concat` for frames with the same columns, keeping categorical ones categorical."""
    if len(frames) == 1:
        return frames[0]

    def join(parts: list[pd.Series]) -> object:
        if parts[0].dtype != "category":
            return pd.concat(parts, ignore_index=True)
        return pd.api.types.union_categoricals(
            [part.cat.rename_categories(values_of(part).array) for part in parts]
        )

    return pd.DataFrame({name: join([frame[name] for frame in frames]) for name in frames[0]})


def one_line(values: pd.Series) -> pd.Series:
    return values.str.normalize("NFC").str.replace(_SPACES, " ", regex=True).str.strip()


def folded(values: pd.Series) -> pd.Series:
    """Text without differences of letter case, spacing, Unicode form or a closing full stop."""
    return one_line(values.str.normalize("NFKC")).str.lower().str.removesuffix(".")


def one_spelling(values: pd.Series, counts: np.ndarray) -> pd.Series:
    """Values that are the same once `folded`, each as the commonest of them."""
    uses = pd.Series(counts).groupby(one_line(values).to_numpy()).sum()
    spellings = pd.Series(uses.sort_values(ascending=False, kind="stable").index, dtype="str")
    return folded(values).map(spellings.groupby(folded(spellings)).first()).astype("str")
