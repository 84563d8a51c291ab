import pytest

from tests.harness import QUICK, planner_for
from visitbench.core.errors import InputError
from visitbench.core.words import split_list
from visitbench.planning.entrants import Terms, check_keys, class_of, trained
from visitbench.planning.request import Request
from visitbench.planning.serving import objectives_of
from visitbench.planning.settings import flatten, parse_settings
from visitbench.planning.suite import built_in_suites, load_suite
from visitbench.results.outputs import csv_text


def config(name, *layers):
    return Terms(layers).configure(name).config


def test_values_are_read_as_people_type_them():
    typed = ["lr=1e-3", " epochs = 3", "cohort.repeats=true", "encoder=a/b-1.0", "arci[heads=8].width=64"]
    assert parse_settings(typed) == {
        "lr": 0.001,
        "epochs": 3,
        "cohort.repeats": True,
        "encoder": "a/b-1.0",
        "arci[heads=8].width": 64,
    }
    assert split_list("arci[heads=8,lr=0.1], retain,") == ["arci[heads=8,lr=0.1]", "retain"]


def test_a_setting_reaches_every_model_with_the_key_or_the_one_named():
    typed = {"arci.epochs": 2, "epochs": 3}
    assert [config(name, typed)["epochs"] for name in ("arci", "arci[heads=8]", "retain")] == [2, 2, 3]
    assert config("logistic", typed) == config("logistic")
    assert config("arci", {"arci.epochs": 9}, {"epochs": 3})["epochs"] == 3
    assert config(QUICK, {"Quick.noise": 0.5})["noise"] == 0.5


def test_an_ablation_stays_one():
    assert config("arci-no-contrast", {"contrast_weight": 0.5})["contrast_weight"] == 0
    with pytest.raises(InputError, match="cannot be set"):
        config("arci-no-contrast", {"arci-no-contrast.contrast_weight": 0.5})


@pytest.mark.parametrize("name", built_in_suites())
def test_every_built_in_suite_is_valid(name):
    request = Request(name)
    for cohort, experiment in request.suite.cohorts.items():
        layers, defaults = request.layers(cohort), flatten(request.suite.defaults)
        for layer in (defaults, *layers):
            check_keys(layer, experiment.models)
        entrants = [Terms(layers, [defaults]).configure(model) for model in trained(experiment.models)]
        assert all(
            request.task(cohort).objective in objectives_of(class_of(entrant.name)) for entrant in entrants
        )
        assert request.task_settings[cohort]
    assert (request.suite.search != "none") == (name in ("mimic_full", "aki", "n2c2"))


def test_the_aki_suite_starts_its_search_from_the_papers_aki_settings(simulated_mimic, tmp_path):
    new, repeated = planner_for(simulated_mimic, tmp_path, "aki", models=["arci"]).run.cohorts
    arci = new.models[0]
    assert (arci.config["heads"], arci.config["contrast_weight"], "heads" in arci.space) == (6, 0.1, True)
    assert (new.settings["repeats"], repeated.settings["repeats"]) == (False, True)
    assert new.summary.examples == new.summary.patients


SUITE = '[cohorts.mine]\ntask = "prescriptions"\nmodels = ["popularity"]\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("serach = 'greedy'\n" + SUITE, "Did you mean 'search'"),
        (SUITE.replace("models", "model"), "Did you mean 'models'"),
        (SUITE + "splits = 0", "cohorts.mine.splits"),
        (SUITE + "splits =\n", "not valid TOML.*line 4"),
        (SUITE.replace("popularity", "dslam"), "a model for notes"),
        (SUITE + "set.cohort.repeat = true", "Did you mean 'repeats'"),
        ("set.trials_per_gpu = 2\n" + SUITE, "at the top"),
        ("search = 'Random'\n" + SUITE, "should be 'none', 'greedy', 'optuna' or 'halving'"),
        ("", "cohorts"),
        (SUITE.replace('"prescriptions"', '"outcomes"'), "Did you mean 'outcome'"),
        (
            "set.cohort.icu_filter = false\n" + SUITE,
            "a setting of notes, so it does nothing for prescriptions",
        ),
        (SUITE + "set.cohort.days = 7", "a setting of readmission"),
    ],
)
def test_a_faulty_suite_file_is_refused_with_its_cause(text, message, simulated_mimic, tmp_path):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        planner_for(simulated_mimic, tmp_path, tmp_path / "mine.toml", models=[])


def test_a_suite_saved_on_windows_is_the_same_suite(tmp_path):
    (tmp_path / "a.toml").write_text(SUITE)
    (tmp_path / "b.TOML").write_text(
        SUITE.replace('"prescriptions"', '"Prescriptions"'), encoding="utf-8-sig", newline="\r\n"
    )
    assert load_suite(str(tmp_path / "a.toml")) == load_suite(str(tmp_path / "b.TOML"))


def test_text_stays_text_in_a_spreadsheet():
    assert csv_text([["=1+1", "@a", "-a", "-12", -1.5, "a=b"]]) == "'=1+1,'@a,'-a,-12,-1.5,a=b\n"


def test_a_cohort_setting_reaches_the_tasks_that_have_it():
    settings = Request("demo", settings={"cohort.targets": "latest", "cohort.min_visits": 3}).task_settings
    assert (settings["prescriptions"].targets, settings["notes"].min_visits) == ("latest", 3)
    with pytest.raises(InputError, match="does nothing for notes"):
        assert Request("notes", settings={"cohort.targets": "latest"}).task_settings


NETWORKS = ["retain", "safedrug", "arci"]


@pytest.mark.parametrize(
    ("changes", "widths", "epochs", "patience"),
    [
        ({}, [256, 256, 256], 1000, 5),
        ({"settings": {"width": 32}}, [32, 32, 32], 1000, 5),
        ({"search": "greedy"}, [128, 64, 256], 1000, 5),
        ({"protocol": "published"}, [128, 64, 256], 20, 0),
    ],
)
def test_untuned_networks_share_a_width_and_the_published_protocol_keeps_the_papers(
    changes, widths, epochs, patience, simulated_mimic, tmp_path
):
    models = planner_for(simulated_mimic, tmp_path, models=NETWORKS, **changes).run.cohorts[0].models
    assert [model.config["width"] for model in models] == widths
    assert {(model.config["epochs"], model.config["patience"]) for model in models} == {(epochs, patience)}


def test_a_search_leaves_out_keys_that_do_nothing(simulated_mimic, tmp_path):
    models = ["micron", "arci", "arci-no-contrast", "dr-agent"]
    new, repeated = planner_for(simulated_mimic, tmp_path, "aki", models=models).run.cohorts
    micron, arci, no_contrast, dr_agent = (model.space for model in new.models)
    assert "add_above" in repeated.models[0].space and "add_above" not in micron
    assert "temperature" in arci and "temperature" not in no_contrast
    assert "mix" not in dr_agent


@pytest.mark.parametrize(("protocol", "splits"), [("clean", 3), ("published", 1)])
def test_the_published_protocol_repeats_notes_on_one_split_with_several_seeds(
    protocol, splits, simulated_mimic, tmp_path
):
    planner = planner_for(
        simulated_mimic, tmp_path, "notes", models=["prevalence"], splits=3, protocol=protocol
    )
    specs = [search.first for search in planner.searches]
    assert (len({spec.rows for spec in specs}), len({spec.seed for spec in specs})) == (splits, 3)
