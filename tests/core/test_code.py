import sys

import pytest

from visitbench.core import code

FILES = {
    "mine.py": """
import numpy as np
import parts.maths
from parts import layers
from parts.starred import *
SCALE = 2
assert SCALE, "It is zero."
TABLE = {}
TABLE["key"] = 3
TABLE["key"] += 4
import parts.patch
_ = np.random.seed(17)
class Mine:
    space = {"depth": [21]}
    cost = 22
    def fit(self):
        if self.cost < 0:
            raise ValueError("It is negative.")
        from parts.late import late
        return layers.used(SCALE) + parts.maths.square(star()) + late() + import_module("parts.named").N
class Other:
    size = 5
""",
    "parts/layers.py": "from .maths import cube\ndef used(x): return cube(x) + 7\ndef unused(): return 8",
    "parts/maths.py": "def square(x): return x ** 12\ndef cube(x): return x ** 13\ndef root(): return 14",
    "parts/starred.py": "def star(): return 15",
    "parts/patch.py": "import numpy\nnumpy.pi = 18",
    "parts/named.py": "N = 19",
    "parts/late.py": "def late(): return 16",
}


@pytest.fixture
def digest(tmp_path_factory, monkeypatch):
    def after(old="", new=""):
        folder = tmp_path_factory.mktemp("code")
        (folder / "parts").mkdir()
        assert any(old in text for text in FILES.values())
        for name, text in FILES.items():
            (folder / name).write_text(text.replace(old, new))
        monkeypatch.setattr(sys, "path", [str(folder), *original])
        code._find.cache_clear()
        code.code_digest.cache_clear()
        return code.code_digest("mine:Mine")

    original = list(sys.path)
    return after


@pytest.mark.parametrize(
    "old",
    ["SCALE = 2", '"] = 3', "+ 7", "** 12", "** 13", "return 15", "return 16", "(17", "= 18", "= 19", "= 22"],
)
def test_editing_anything_that_the_model_uses_changes_its_digest(digest, old):
    assert digest(old, old + "0") != digest()


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("size = 5", "size = 6"),
        ("[21]", "[21, 23]"),
        ("It is negative.", "It is below zero."),
        ("return 8", "return 9"),
        ("return 14", "return 9"),
        ("SCALE = 2", "# Why.\nSCALE = (\n    2\n)"),
        ("class Mine:", 'class Mine:\n    """Told."""'),
        ("import numpy as np", "import numpy as np\nimport pandas"),
    ],
)
def test_comments_layout_and_other_definitions_do_not(digest, old, new):
    assert digest(old, new) == digest()


def test_the_order_of_a_modules_statements_counts(digest):
    assert digest('] = 3\nTABLE["key"] += 4', '] += 4\nTABLE["key"] = 3') != digest()
