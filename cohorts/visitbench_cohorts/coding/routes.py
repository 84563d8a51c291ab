"""Which of a drug's ATC classes fit the route by which it was given.

ATC files one ingredient under each of its uses, so ibuprofen is also a throat spray and a pain gel. A class
that is not named here is systemic.
"""

import re
from collections.abc import Iterable, Set
from dataclasses import dataclass
from functools import cache


@dataclass(frozen=True)
class Route:
    words: str
    """A pattern for it in a drug's name or a route column."""
    abbreviations: str
    """More for a route column alone, since in a name they may mean anything."""
    classes: str
    """The classes that are meant for it, or their beginnings. They come before systemic ones."""
    fallback: str = ""
    """Local classes that serve where the drug has no systemic one."""


# The first that matches counts, so an "ophthalmic ointment" is for the eye and an "oral rinse" for the mouth.
ROUTES = (
    Route(r"opht?h\w*|eyes?|\w*ocular|intravitreal|\w*conjunctival", "ou|os|od", "S01", "S03"),
    Route(r"otic|ears?|\w*auricular", "au|as|ad", "S02", "S03 S01"),
    Route(r"(?:intra)?nasal|nose|nostrils?|nares", "nu|nas|in|ns", "R01A"),
    Route(r"inhal\w*|neb|nebuli\w+|mdi|hfa|respiratory", "ih|inh", "R03A R03B"),
    Route(r"(?:intra)?vaginal\w*", "vg|pv|vag", "G01 G02B G02C"),
    Route(r"enema", "", "A07E"),
    Route(r"rectal\w*|suppositor\w+", "pr|rc", "", "A07E C05A"),
    Route(r"rinse|mouthwash|lozenges?|troches?|oromucosal|dental|swish|throat", "mm", "A01A R02A", "A07A"),
    Route(r"irrigat\w+", "irr?", "B05C"),
    Route(r"(?:hemo|haemo)?dialys\w*|intraperitoneal", "ip", "B05D B05Z"),
    Route(
        r"topical\w*|cream|ointment|lotion|shampoo|cutaneous|skin",
        "tp|top",
        "D01A D02 D03 D04 D05A D06 D07 D08 D09 D10A D11 M02A P03",
        "A01A C05",
    ),
    Route(
        r"iv|intravenous\w*|intramuscular\w*|subcutaneous\w*|inject\w*|infusion|parenteral",
        r"iv\w+|im|sc|sq|subcut|subq|inj|ij|pb",
        "B05A B05B B05X",
    ),
    Route(
        r"oral\w*|mouth|tablets?|capsules?|enteral|nasogastric|tube", "po|ng|og|peg", "A07A", "A01A A07E R02A"
    ),
)
_UNKNOWN = Route("", "", "")

# For a use that no route tells: diagnosis, nutrition, or an odd second use of a common drug.
_OCCASIONAL = "B05 C01E V04 V06 V07 V08 V09"
_NOT_SYSTEMIC = " ".join([_OCCASIONAL, *(f"{route.classes} {route.fallback}" for route in ROUTES)])


@cache
def _named_in(text: str, abbreviated: bool) -> Route | None:
    for route in ROUTES:
        pattern = (
            f"{route.words}|{route.abbreviations}" if abbreviated and route.abbreviations else route.words
        )
        if re.search(rf"\b(?:{pattern})\b", text):
            return route
    return None


def route_of(column: str, name: str) -> Route:
    """From the route column, or else the words of the drug's name."""
    return _named_in(column.lower().replace(".", ""), True) or _named_in(name.lower(), False) or _UNKNOWN


def _among(classes: Set[str], beginnings: str) -> set[str]:
    return {code for code in classes if code.startswith(tuple(beginnings.split()))}


def _fitting(classes: Set[str], route: Route) -> set[str]:
    systemic = set(classes) - _among(classes, _NOT_SYSTEMIC)
    return _among(classes, route.classes) or systemic or _among(classes, route.fallback) or set(classes)


def for_route(classes: Set[str], ingredients: Iterable[Set[str]], route: Route) -> set[str]:
    """Those of a product's classes that fit the route, with one at least for each of its ingredients."""
    kept = _fitting(classes, route)
    missed = [own for ingredient in ingredients if kept.isdisjoint(own := ingredient & classes)]
    return kept.union(*(_fitting(own, route) for own in missed))
