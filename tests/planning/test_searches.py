import pytest

from visitbench.planning.strategies import FAILED, start_search

SPACE = {"a": [1, 2, 3, 4, 5, 6], "b": [1, 2, 3, 4, 5], "c": ["x", "y"]}
START = {"a": 1, "b": 1, "c": "x", "fixed": 0}


def bowl(choice):
    return 1 - ((choice["a"] - 5) ** 2 + (choice["b"] - 2) ** 2 + (choice["c"] == "x")) / 100


def course(search, score=bowl, seed=0):
    steps, tried, scores = start_search(search, START, SPACE, seed, 4), [], None
    try:
        while True:
            batch = steps.send(scores).choices
            tried, scores = tried + batch, [score(choice) for choice in batch]
    except StopIteration:
        return tried


def test_greedy_changes_one_key_at_a_time_from_the_best_so_far():
    points = [(choice["a"], choice["b"], choice["c"]) for choice in course("greedy")]
    assert points == [(a, 1, "x") for a in range(1, 7)] + [(5, b, "x") for b in range(2, 6)] + [(5, 2, "y")]


def test_greedy_keeps_the_earlier_of_equals():
    assert course("greedy", lambda choice: 0.5)[-1] == START | {"c": "y"}


@pytest.mark.parametrize("score", [bowl, lambda choice: FAILED])
def test_tpe_starts_from_the_defaults_and_tries_each_point_once(score):
    tried = course("optuna", score)
    assert tried[0] == START
    assert len({tuple(choice.values()) for choice in tried}) == len(tried) == 60


def test_tpe_follows_its_seed_and_learns_from_scores():
    tried = course("optuna")
    assert tried == course("optuna") != course("optuna", seed=1)
    assert sum(map(bowl, tried[4:20])) / 16 > sum(map(bowl, tried)) / 60
