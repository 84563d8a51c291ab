"""Which visits each example reads, and which of their events came in time."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from visitbench.core.events import Events
from visitbench.core.ragged import Ragged, spans
from visitbench.core.records import Records


def _latest_so_far(records: Records, times: np.ndarray) -> np.ndarray:
    """The largest of these times over each visit and the patient's earlier ones."""
    return records.visits.assign(time=times).time.groupby(records.patients).cummax().to_numpy()


def window(records: Records, own: np.ndarray, moments: np.ndarray, opens: np.ndarray, size: int) -> Ragged:
    """For each of the visits `own`, the latest `size` earlier ones that are open by its moment."""
    candidates = np.flatnonzero(opens < np.inf)
    stop = np.searchsorted(candidates, own)
    reach = stop - np.searchsorted(candidates, records.firsts[records.patients[own]])
    # Only an example with a visit that opens too late needs to look further back than its window.
    all_open = _latest_so_far(records, np.where(opens < np.inf, opens, -np.inf))[own - 1] <= moments
    reach = np.where(all_open, np.minimum(reach, size), reach)
    earlier = Ragged.from_lengths(reach, candidates[spans(stop - reach, reach)])
    earlier = earlier.where(opens[earlier.values] <= moments[earlier.owners])
    return earlier.where(earlier.remaining < size)


def union(windows: list[Ragged], visits: int) -> Ragged:
    if len(windows) == 1:
        return windows[0]
    pairs = np.unique(np.concatenate([found.owners * visits + found.values for found in windows]))
    return Ragged.from_lengths(np.bincount(pairs // visits, minlength=len(windows[0])), pairs % visits)


@dataclass(frozen=True)
class Readings:
    """The distinct forms in which examples read visits. Most are a whole visit, which many examples share."""

    history: Ragged
    """Each example's readings."""
    visits: np.ndarray
    """Each reading's visit."""
    codes: dict[str, Ragged]
    """What each reading shows of each stream."""


def readings(history: Ragged, streams: Mapping[str, Events], cutoffs: Mapping[str, np.ndarray]) -> Readings:
    """`cutoffs` has the latest time that may be shown of each stream, for each of `history.values`.

    A cutoff of −∞ hides the whole stream, as an example's own visit may.
    """
    hidden = np.zeros(len(history.values), np.int64)
    for name, events in streams.items():
        cut = np.flatnonzero(
            (events.bounds()[1][history.values] > cutoffs[name]) | (cutoffs[name] == -np.inf)
        )
        late = _late(events, history.values[cut], cutoffs[name][cut])
        hidden[cut] += np.bincount(
            np.repeat(np.arange(len(cut)), events.counts[history.values[cut]]), late, len(cut)
        ).astype(int)
    # Two cuts of a visit that hide equally many events hide the same ones, unless one is its own example's.
    own = np.any([times == -np.inf for times in cutoffs.values()], axis=0) & (hidden > 0)
    form = np.where(own, hidden.max(initial=0) + 1, hidden)
    keys = history.values.astype(np.int64) * (form.max(initial=0) + 1) + form
    _, firsts, numbers = np.unique(keys, return_index=True, return_inverse=True)
    visits, codes = history.values[firsts], {}
    for name, events in streams.items():
        whole, cut = events.codes.take(visits), np.flatnonzero(form[firsts])
        shown = np.ones(len(whole.values), bool)
        shown[spans(whole.offsets[cut], whole.lengths[cut])] = ~_late(
            events, visits[cut], cutoffs[name][firsts[cut]]
        )
        codes[name] = whole.where(shown)
    return Readings(Ragged(history.offsets, numbers.astype(np.int32)), visits, codes)


def _late(events: Events, visits: np.ndarray, cutoffs: np.ndarray) -> np.ndarray:
    """For the events of each of these visits, end to end: whether it comes after that visit's cutoff."""
    counts = events.counts[visits]
    times = events.times[spans(events.codes.offsets[visits], counts)]
    cutoffs = np.repeat(cutoffs, counts)
    return (times > cutoffs) | (cutoffs == -np.inf)


def count_cut(records: Records, events: Events, own: np.ndarray, moments: np.ndarray) -> int:
    """How many events come after the moment of some later example."""
    following = np.full(len(records), np.inf)
    later = records.earlier[own] > 0
    following[own[later] - 1] = moments[later]
    backwards = records.visits.assign(time=following).time.iloc[::-1]
    soonest = backwards.groupby(records.patients[::-1]).cummin().to_numpy()[::-1]
    cut = np.flatnonzero(events.bounds()[1] > soonest)
    return int(_late(events, cut, soonest[cut]).sum())
