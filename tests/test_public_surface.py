"""All that docs/commands.md names, as it was released. Entries may be added here, and never taken away."""

import csv
import dataclasses
import inspect
import io
import json
import re
import signal
from pathlib import Path

import pytest
from scipy import sparse
from sklearn.datasets import load_wine
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

import fptc_tui
from fptc_store.jobs import Allocation, Job, StepLine
from fptc_store.trends import RunFacts
from fptc_tui.cli import cli as commands
from fptc_tui.measure.host import this_host
from tests.helpers import ROOT, TINY, made_up_results, other_host, start, stored_timings, wait_for

READING = (
    " --target --task --drop --keep --no-scale --separator --decimal --encoding --header --no-header"
    " --skip-rows --dates --missing --sheet --text --no-text"
)
SLURM = " --partition --account --qos --constraint --sbatch --setup --queue-limit"
ASKING = (
    "--model --prepare --param --grid --cv --method --budget --name --host --deadline --json --cores"
    + READING
    + SLURM
)
OPTIONS = {
    "predict": ASKING
    + " --rows --features --classes --format --script -m --scale --trust --allow-network --no-save"
    " --allow-loading --show-output --effort",
    "plan": ASKING
    + " --vary --options --scoring --ordered --script -m --trust --allow-network --allow-loading"
    " --show-output",
    "history": "--name --host --json --limit --all --check --accept",
    "watch": "-m --name --deadline --detach --budget --no-rehearsal --trust --allow-network --allow-loading"
    " --notify --quiet",
    "submit": "-m --cores --time --mem --dry-run --wait --name --deadline --budget --no-rehearsal --trust"
    " --allow-network --allow-loading --notify --quiet --retries" + SLURM,
    "doctor": "--json",
    "jobs": "--json --limit --name --since",
    "stop": "",
    "prune": "--older-than --dry-run",
    "inspect": "--json" + READING,
    "calibrate": "--preset --model --rounds --features --rows --pool-rows --pool-features --trees --max-iter"
    " --seed --dry-run --detach --fresh --nodes" + SLURM,
    "evaluate": "--model --runs --detach --fresh" + READING + SLURM,
    "status": "--json",
    "pause": "",
    "resume": "--detach",
    "cancel": "",
    "report": "--about --answer --format -o --figures --run --intercept --host --json",
    "runs": "",
    "hosts": "--json",
    "compare": "--json",
    "export": "--host",
    "import": "",
}
CHOICES = {
    ("predict", "--format"): "text sbatch",
    ("predict", "--method"): "auto probe model fptc",
    ("plan", "--vary"): "rows trees iterations",
    ("report", "--format"): "markdown csv latex json",
    ("report", "--about"): "study predictions",
    ("report", "--figures"): "svg png",
}
INSPECTED = "dataset rows columns features target task classes sparse notes"
TIMING = "round features rows classes seconds cpu_seconds load threads hit_max_iter"
# A command's words, and the keys at each path of its JSON. A path goes through every item of a list.
KEYS = {
    "predict sklearn:wine --model forest --grid max_depth=2,3 --cv 2 --deadline 1h": {
        "": "seconds low high method cost_seconds peak_bytes warnings rows features breakdown"
        " deadline_seconds meets_deadline curve model complete cores tree writes stopped"
        " host partition core_hours enough_cores sandbox blocked id warning_codes device device_peak_bytes"
        " scale peak_low_bytes peak_high_bytes idle_seconds",
        "scaling": "cores seconds low high",
        "tree": "name seconds count file line loop parts",
        "breakdown": "name seconds",
        "curve": "rows seconds low high",
    },
    "predict --script fails.py --trust": {
        "stopped": "reason file line stderr",
        "blocked": "what file line remedy harmless",
    },
    "doctor": {
        "": "sandbox unprotected layers scratch gpu_devices store load slurm libraries",
        "libraries": "name version oldest problems",
        "scratch": "folder limit_bytes problems",
        "store": "path exists free_bytes problems",
        "load": "average cores free_bytes problems",
        "slurm": "installed partitions problems",
    },
    "plan sklearn:wine --model forest --deadline 15m": {
        "": "rows params seconds low high headroom_rows method warnings cores host partition model"
        " warning_codes"
    },
    "plan sklearn:wine --model SVC --deadline 15m --options": {
        "": "notes",
        "options": "kind change code seconds low high cores meets_deadline same_model needs_other_machine"
        " metric score score_low score_high close_to_first",
    },
    "predict --rows 50 --features 2 --model forest --model SVC": {"answers": "model seconds"},
    "report --about predictions": {"answers": "at data actual seconds", "fits": "name predicted seconds"},
    "report --about predictions --answer last": {"answers": "command seconds"},
    "history": {
        "": "total drift warnings",
        "runs": "id name started seconds predicted usual state late stopped peak_bytes tree",
        "fits": "name model rows features predicted seconds several changed",
    },
    "jobs": {
        "jobs": "id name host state elapsed remaining low high current overdue started finish deadline pid"
        " exit_status memory_bytes peak_bytes log log_tail steps cpu_seconds slurm_id cause late stopped",
        "jobs.allocation": "partition cores seconds memory_bytes",
        "jobs.steps": "depth state name seconds",
    },
    "inspect sklearn:wine": {"": INSPECTED},
    "inspect tables": {"": "datasets skipped", "datasets": INSPECTED},
    "status": {"": "state done total eta_seconds title queued pid error cluster"},
    "hosts": {"hosts": "fingerprint label origin parts"},
    "compare node-7": {"": "a b slopes", "slopes": "model features a b ratio"},
    "report": {
        "host": "fingerprint label parts",
        "calibrations": "id model current complete protocol failures timings slopes anova corrected",
        "calibrations.timings": TIMING,
        "calibrations.slopes": "features median per_round intercept r_squared spread noisy outlier_rounds",
        "calibrations.anova": "excluded p_value kruskal_p eta_squared median_ratio verdict",
        "calibrations.corrected": "slopes anova",
        "evaluations": "id dataset model current complete rows features classes seconds hit_max_iter"
        " failures uses_true_q errors methods",
        "evaluations.errors": "slope_features predicted rmse mape",
        "evaluations.methods": "method predicted mape",
    },
}
ESTIMATE = "seconds low high method cost_seconds peak_bytes warnings breakdown"
X, y = load_wine(return_X_y=True)


def options_of(name):
    return {word: each for each in commands.commands[name].params for word in each.opts + each.secondary_opts}


def objects_at(document, path):
    found = [document]
    for key in filter(None, path.split(".")):
        values = [each[key] for each in found]
        found = [item for value in values for item in (value if isinstance(value, list) else [value])]
    return found


@pytest.fixture
def filled(store):
    store.merge(made_up_results(this_host()))
    store.merge(made_up_results(other_host(), pace=2))
    with fptc_tui.track(model := DecisionTreeClassifier(), X, y, name="nightly", store=store.path):
        model.fit(X, y)
    store.registry.claim("a" * 12).close()
    steps, asked = [StepLine(0, "done", "fit", 1)], Allocation("big", 1, 60, 10**9)
    store.registry.end(
        Job("a" * 12, "train.py", "here", 1, 0, 1, "done", steps=steps, allocation=asked, facts=RunFacts())
    )
    Path("fails.py").write_text("input()")
    Path("tables").mkdir()
    Path("tables/a.csv").write_text("size,label\n1.5,a\n2.5,b\n3.5,a\n4.5,b\n")


@pytest.mark.parametrize("name", OPTIONS)
def test_commands_keep_their_options(cli, name):
    assert options_of(name).keys() >= {"--store", *OPTIONS[name].split()}
    assert cli(name, "--help").status == 0


@pytest.mark.parametrize(("name", "option"), CHOICES)
def test_options_keep_their_choices(name, option):
    assert set(options_of(name)[option].type.choices) >= set(CHOICES[name, option].split())


@pytest.mark.slow
@pytest.mark.parametrize("words", KEYS)
def test_json_keeps_its_keys(cli, filled, words):
    cli("predict", "--rows", 50, "--features", 2, "--model", "forest")
    document = cli(*words.split(), "--json").json
    for path, keys in KEYS[words].items():
        found = objects_at(document, path)
        assert found and all(each.keys() >= set(keys.split()) for each in found), path


def test_the_report_counts_iterations_or_trees(cli, filled):
    report = cli("report", "--json").json
    for run in (*report["calibrations"], *report["evaluations"]):
        counted = run["timings"][0] if "timings" in run else run
        assert {"logreg": "iterations", "forest": "trees"}[run["model"]] in counted
    assert "table" in next(csv.reader(io.StringIO(cli("report", "--format", "csv").out)))


def test_the_page_and_these_tests_name_the_same_things():
    page = (ROOT / "docs" / "commands.md").read_text()
    held = {word for words in OPTIONS.values() for word in words.split()} | {"--store", "--help"}
    assert set(re.findall(r"--[a-z][a-z-]+", page)) <= held
    keys = {key for paths in KEYS.values() for path in paths.items() for key in re.findall(r"\w+", str(path))}
    written = re.sub(
        r'"\w+"|: \[[a-z ]+\]|of a folder|of predictions', "", page.partition("## JSON")[2].split("```")[1]
    )
    assert set(re.findall(r"\w+", written)) - set(OPTIONS) == (keys - set(OPTIONS)) | {"iterations", "trees"}


@pytest.mark.parametrize("model", ["logreg", "forest", "SVC", "sklearn.naive_bayes.GaussianNB"])
@pytest.mark.parametrize("budget", ["90s", "15m", "2h"])
def test_the_spellings_of_models_and_durations(cli, model, budget):
    words = "predict", "--rows", 500, "--features", 5, "--classes", 3, "--json"
    assert cli(*words, "--model", model, "--budget", budget).json["method"] == "model"


def test_exit_statuses(cli, store):
    words = "sklearn:wine", "--model", "forest", "--json", "--deadline"
    assert [cli("predict", *words, limit).status for limit in ("1h", "soon", "1ms")] == [0, 2, 3]
    nothing = cli("plan", *words, "1ms")
    assert (nothing.status, nothing.json["rows"], nothing.json["high"]) == (3, 0, None)
    running = start("calibrate", *TINY, "--rounds", 500)
    wait_for(lambda: stored_timings(store))
    running.send_signal(signal.SIGINT)
    assert running.wait(60) == 130
    Path("no folder").write_text("a file")
    assert cli("--store", "no folder", "runs").status == 1


def test_the_store_is_the_option_else_the_variable_else_the_data_folder(cli, filled, monkeypatch, tmp_path):
    assert cli("export", "host.json").status == 0
    assert cli("history", "--store", "other", "--json").json["fits"] == []
    assert len(cli("history", "--json").json["fits"]) == 1
    monkeypatch.delenv("FPTC_STORE")
    monkeypatch.delenv("XDG_DATA_HOME", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    assert cli("import", "host.json").status == 0
    assert (tmp_path / ".local/share/fptc-tui").is_dir()


def test_python_keeps_its_names_and_arguments():
    def starts(function):
        return [(p.name, p.kind.name[0], p.default) for p in inspect.signature(function).parameters.values()]

    needed = [(name, "P", inspect.Parameter.empty) for name in ("model", "X")]
    common = {("name", "K", None), ("store", "K", None)}
    assert starts(fptc_tui.estimate)[:4] == [*needed, ("y", "P", None), ("budget", "P", None)]
    assert set(starts(fptc_tui.estimate)) >= {("method", "K", "auto"), *common}
    assert starts(fptc_tui.track)[:3] == [(name, "P", None) for name in ("model", "X", "y")]
    assert set(starts(fptc_tui.track)) >= {("progress", "K", False), ("deadline", "K", None), *common}
    with fptc_tui.track(DecisionTreeClassifier(), X, y) as job:
        now = job.progress()
    assert (now.remaining, now.low, now.high, now.current, now.overdue) == (None, None, None, None, False)
    assert 0 < now.elapsed <= job.progress().elapsed
    values = [2.0, 1.0, 3.0, "probe", 0.1, 9, [], [("forest", 2.0)]]
    made = fptc_tui.Estimate(*values)
    assert [getattr(made, name) for name in ESTIMATE.split()] == values and made.dearest == "forest"


def test_python_keeps_its_plans_and_the_fields_of_its_answers():
    names = "Estimate Family Option Plan Work check_family estimate plan rehearse track"
    assert all(hasattr(fptc_tui, name) for name in names.split()) and fptc_tui.__all__ == names.split()
    asked = {"fit_params": {"sample_weight": y + 1}, "method": "model", "name": "job", "store": "elsewhere"}
    guess = fptc_tui.estimate(DecisionTreeClassifier(), X, y, "5s", rows=500, **asked)
    facts = guess.model, guess.rows, guess.features, guess.cores, guess.complete, guess.measured
    assert facts == ("DecisionTreeClassifier", 500, 13, 1, True, False) and guess.meets(3600)
    assert guess.sbatch(load_seconds=600).startswith("#SBATCH --time=00:21:00\n")
    assert [*map(type, guess.warnings)] == [str] and json.dumps(dataclasses.asdict(guess))
    chosen = fptc_tui.plan(DecisionTreeClassifier(), X, y, deadline=3600, vary="rows", budget=5, **asked)
    assert (chosen.rows, chosen.params, chosen.method) == (178, {}, "model") and chosen.headroom_rows > 178
    assert chosen.low < chosen.seconds < chosen.high and isinstance(chosen.warnings, list)


def test_rehearse_keeps_its_arguments_and_the_fields_of_its_answer():
    def call():
        DecisionTreeClassifier().fit(X, y)
        Path("done").write_text("")
        raise KeyError

    guess = fptc_tui.rehearse(
        call, "1m", cores=4, scale=1, trust=True, allow_loading=False, allow_network=False
    )
    [fit] = (each for each in guess.tree if each.name == "DecisionTreeClassifier.fit")
    assert (fit.count, fit.file, fit.parts) == (1, __file__, ()) and fit.seconds > 0
    assert guess.sandbox in ("namespaces", "landlock", "none") and guess.blocked == []
    assert (guess.method, guess.writes) == ("rehearsal", [str(Path("done").absolute())])
    assert (guess.stopped.file, guess.stopped.line) == (__file__, fit.line + 2) and guess.stopped.reason


def test_python_takes_the_documented_data():
    tree, frame = DecisionTreeClassifier(), load_wine(as_frame=True).data
    texts = make_pipeline(CountVectorizer(), MultinomialNB()), [f"wine {label}{label}" for label in y]
    for model, data in ((tree, X), (tree, sparse.csr_matrix(X)), (tree, frame), texts):
        guess = fptc_tui.estimate(model, data, y, 60)
        assert isinstance(guess, fptc_tui.Estimate) and guess.method == "probe"
        assert 0 < guess.low < guess.seconds < guess.high and {*map(type, guess.warnings)} <= {str}
    with pytest.raises(ValueError, match="rows"):
        fptc_tui.estimate(tree, X, y[:5])
