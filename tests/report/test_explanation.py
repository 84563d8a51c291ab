from itertools import pairwise, product

import numpy as np

from tests.report.readers import AWKWARD, Page, chromium
from visitbench.core.explanation import Contributions, TemporalPaths, WordWeights
from visitbench.report.explanation import Case, write_explanation
from visitbench.report.papers.highlights import highlight
from visitbench.report.papers.paths import lay_out, strongest_path


def paths_of(*sizes, intents=4):
    rng = np.random.default_rng(0)
    visits = [[f"D{visit}{drug:02}" for drug in range(size)] for visit, size in enumerate(sizes)]
    attention = [rng.dirichlet(np.ones(before), (intents, after)) for before, after in pairwise(sizes)]
    return TemporalPaths(visits, attention, rng.dirichlet(np.ones(len(sizes))))


def test_the_strongest_path_is_the_best_of_all_paths():
    steps = [step[0] for step in paths_of(3, 5, 2, 4).attention]

    def weight(path):
        return np.prod([step[b, a] for step, (a, b) in zip(steps, pairwise(path), strict=True)])

    assert tuple(strongest_path(steps)) == max(product(*map(range, (3, 5, 2, 4))), key=weight)


def test_each_drug_is_joined_to_the_earlier_drug_that_it_attends_to_most():
    paths = TemporalPaths(
        [["A", "B"], ["C", "D"]], [np.array([[[0.1, 0.9], [0.6, 0.4]]])], np.array([0.5, 0.5])
    )
    (intent,) = lay_out(paths, {"C": "Insulins"}).intents
    links = {link.description: (link.weight, link.strongest) for link in intent.links}
    assert links == {"B → C Insulins": (0.9, True), "A → D": (0.6, False)}


def test_the_top_30_percent_of_words_are_highlighted_and_recurring_ones_marked():
    words = [["Sepsis", "fever", "fever", "cough", *"abcdef"], ["cough", "sepsis", "x"], []]
    weights = [np.arange(10.0)[::-1], np.array([0.3, 0.6, 0.1]), np.array([])]
    notes = highlight(WordWeights(words, weights))
    assert [[w.text for w in note if w.top] for note in notes] == [
        ["Sepsis", "fever", "fever"],
        ["sepsis"],
        [],
    ]
    assert [[w.text for w in note if w.recurring] for note in notes] == [["Sepsis"], ["sepsis"], []]


def test_the_page_is_private_says_what_it_is_and_keeps_text_as_text(tmp_path):
    scores = {f"L{number}": number / 20 for number in range(15)}
    explanations = [paths_of(2, 3), paths_of(4), WordWeights([[AWKWARD, "b"]], [np.array([0.7, 0.3])])]
    explanations.append(Contributions("L14", -2.0, [{"D000": -0.5}, {}], np.array([0.7, 0.3])))
    for explanation in explanations:
        path = tmp_path / "page.html"
        write_explanation(
            path,
            explanation,
            Case("Patient 7.", scores, ["L2"]),
            {"L14": "Heparins", "D000": AWKWARD},
            ["Simulated."],
        )
        page = Page(path.read_text(encoding="utf-8"))
        assert path.stat().st_mode & 0o777 == 0o600
        for words in (
            "patient-level",
            "not clinical advice",
            "Simulated.",
            "0.700",
            "Patient 7.",
            "L2",
            "yes",
            AWKWARD,
        ):
            assert words in page.text
        assert page.text.index("Heparins") < page.text.index("L13")
        assert not {"b", "script"} & set(page.tags)


def test_long_visits_get_a_diagram_for_each_intent_and_fit_a_phone(tmp_path):
    write_explanation(tmp_path / "page.html", paths_of(30, 28, 9, 31), Case("", {"A": 0.5}, None), {}, [])
    assert "360: [true,0,5];" in chromium(tmp_path, tmp_path / "page.html", [360])
