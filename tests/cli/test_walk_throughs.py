"""The tutorial and the guide to a task, followed as they are written."""

import re
import shlex

from tests.harness import ROOT, bench, rows


def follow(page, folder):
    """Save each file that the page names, and run each of its commands. Returns what they said."""
    steps = r"Save (?:this|it) as `(\S+)`.*?```\w+\n(.*?)```|```sh\n(.*?)```"
    said = ""
    for name, content, commands in re.findall(steps, (ROOT / "docs" / page).read_text(), re.S):
        if name:
            (folder / name).write_text(content)
        for command in commands.splitlines():
            said += bench(*shlex.split(command)[1:], cwd=folder)
    return said


def test_the_tutorial_ends_with_a_papers_tables(tmp_path):
    assert follow("tutorial.md", tmp_path).count("\nok ") == 6
    results = tmp_path / "results/paper"
    for table in re.findall(r"\\input\{(.*)\}", (ROOT / "docs/tutorial.md").read_text()):
        assert "SumNet, latest visit only" in (tmp_path / f"{table}.tex").read_text()
    assert {row["attribute"] for row in rows(results / "groups.csv")} == {"age", "history"}


def test_the_guides_task_passes_its_check_and_runs_on_ray(tmp_path):
    said = follow("adding-a-task.md", tmp_path)
    assert said.count("\nok ") == 3 and "Running on" in said
    scores = rows(tmp_path / "results/stays/scores.csv")
    assert {(row["model"], row["split"]) for row in scores if row["metric"] == "auroc"} == {
        (model, split) for model in ("prevalence", "logistic") for split in "01"
    }
