"""The checks that every adapter passes, and what happens when a library loses a name that one relies on."""

import inspect
import json
import os
import re
import textwrap
from importlib import import_module
from operator import attrgetter
from pathlib import Path
from types import CodeType

import pytest

from fptc_tui.instrument.names import missing
from fptc_tui.instrument.registry import ADAPTERS
from fptc_tui.instrument.support import support_of
from tests.helpers import ROOT, branches, fptc, needs_sandbox, run_python

START = """\
import numpy as np
X = np.random.default_rng(0).random((400, 4)); y = (X[:, 0] + X[:, 1] * X[:, 2] > 0.7).astype(int)
"""
LIGHTNING = """\
import torch, {} as L
class Net(L.LightningModule):
    def training_step(self, batch, _): return self.layer(batch).square().mean()
    def configure_optimizers(self): return torch.optim.SGD(self.parameters(), 0.1)
torch.manual_seed(0); net = Net(); net.layer = torch.nn.Linear(4, 1)
trainer = L.Trainer(max_epochs=1, logger=False, enable_progress_bar=False, enable_checkpointing=False)
trainer.fit(net, torch.utils.data.DataLoader(torch.tensor(X).float(), 99)); print(net.layer.weight)"""
# By library: code that prints a result, and the site of its last line in a tree, if it has one.
EXAMPLES = {
    "scikit-learn": (
        "from sklearn.svm import SVC\nprint(SVC().fit(X, y).n_support_)",
        "SVC.fit",
    ),
    "joblib": (
        "import joblib\nwith joblib.Parallel(2, prefer='threads') as pool:\n"
        "    print(pool(joblib.delayed(np.sum)(row) for row in X[:3]))",
        "Parallel",
    ),
    "optuna": (
        "import optuna\nstudy = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0))\n"
        "study.optimize(lambda t: t.suggest_float('x', 0, 1) + t.should_prune(), n_trials=3); "
        "print(study.best_value)",
        "optimize",
    ),
    "lightgbm": (
        "import lightgbm as lgb\nlgb.LGBMClassifier(n_estimators=3, verbose=-1, n_jobs=1).fit(X, y)\n"
        "print(lgb.train({'verbose': -1, 'nthread': 1}, lgb.Dataset(X, y), 4).predict(X[:2]))",
        "lightgbm.train",
    ),
    "xgboost": (
        "import xgboost as xgb\nrows = xgb.DMatrix(X, y)\n"
        "print(xgb.train({'nthread': 1}, rows, 4, [(rows, 'all')], verbose_eval=False).predict(rows)[:2])",
        "xgboost.train",
    ),
    "catboost": (
        "from catboost import CatBoost, CatBoostRanker\nCatBoost({'iterations': 4, 'verbose': 0}).fit(X, y)\n"
        "print(CatBoostRanker(4, verbose=0, thread_count=1)"
        ".fit(X, y, group_id=np.arange(400) // 20).predict(X[:2]))",
        "CatBoostRanker.fit",
    ),
    "statsmodels": (
        "from statsmodels.api import GLM\nprint(GLM(y, X).fit().params)",
        "GLM.fit",
    ),
    "torch": (
        "import torch\nw = torch.ones(4, requires_grad=True)\n"
        "(torch.tensor(X).float() @ w).sum().backward(); print(w.grad, torch.cuda.is_available())",
        None,
    ),
    "keras": (
        "import keras\nkeras.utils.set_random_seed(0); net = keras.Sequential([keras.layers.Dense(1)])\n"
        "net.compile('sgd', 'mse'); print(net.fit(X, y, verbose=0).history)",
        "Sequential.fit",
    ),
    "lightning": (LIGHTNING.format("lightning"), "Trainer.fit"),
    "pytorch-lightning": (LIGHTNING.format("pytorch_lightning"), "Trainer.fit"),
    "transformers": (
        "import torch, transformers as t\nt.set_seed(0); net = torch.nn.Linear(4, 1)\n"
        "net.forward = lambda x: {'loss': (x @ net.weight.T).square().mean()}\n"
        "settings = t.TrainingArguments('out', max_steps=3, use_cpu=True, logging_strategy='no')\n"
        "rows = [{'x': x} for x in torch.tensor(X).float()]\n"
        "print(t.Trainer(net, settings, train_dataset=rows).train().training_loss)",
        "Trainer.train",
    ),
    "skorch": (
        "import skorch, torch\ntorch.manual_seed(0); X = X.astype('float32')\n"
        "net = skorch.NeuralNetRegressor(torch.nn.Linear(4, 1), max_epochs=2, verbose=0)\n"
        "print(net.fit(X, X[:, :1]).history[:, 'train_loss'])",
        "NeuralNetRegressor.fit",
    ),
    "tqdm": ("import tqdm\nprint(sum(tqdm.trange(3)))", None),
    "pandas": ("import pandas as pd\nprint([len(rows) for _, rows in pd.DataFrame(X).groupby(y)])", None),
    "shap": (
        "import shap\nfrom sklearn.tree import DecisionTreeRegressor as Tree\n"
        "print(shap.TreeExplainer(Tree(max_depth=3, random_state=0).fit(X, y)).shap_values(X[:9])[0])",
        None,
    ),
    "mlflow": ("import mlflow\nprint(mlflow.get_experiment('0').name)", None),
}
HEAVY = "torch", "keras", "lightning", "pytorch-lightning", "transformers", "skorch", "shap", "mlflow"
NOT_TRAINING = (
    "joblib",
    "tqdm",
    "pandas",
    "mlflow",
)  # Optuna's example fits nothing either, but a study counts as training


def cases(found):
    return [
        pytest.param(
            each,
            *more,
            id=" ".join([each.library, *more]),
            marks=[pytest.mark.heavy] * (each.library in HEAVY),
        )
        for each, *more in found
    ]


every_adapter = pytest.mark.parametrize("adapter", cases([each] for each in ADAPTERS), indirect=True)


@pytest.fixture
def adapter(request, monkeypatch):
    monkeypatch.setenv("KERAS_BACKEND", "torch")
    monkeypatch.setenv("KERAS_HOME", str(Path("keras-home").absolute()))
    pytest.importorskip(request.param.package)
    Path("train.py").write_text(START + EXAMPLES[request.param.library][0])
    yield request.param
    missing.cache_clear()


def test_the_adapters_import_none_of_their_libraries():
    loaded = run_python("import sys, fptc_tui.live.following.listener; print(*sys.modules)").split()
    assert "fptc_tui.instrument.adapters.optuna" in loaded
    assert not {"numpy", *(each.package for each in ADAPTERS)} & set(loaded)


def test_ci_tests_the_oldest_version_of_each_library():
    pins = "\n".join(file.read_text() for file in (ROOT / ".ci").iterdir())
    for each in ADAPTERS:
        assert f"{each.library} {each.oldest}" in (ROOT / "docs" / "commands.md").read_text().lower()
        assert re.search(rf"{each.library}(-cpu|-skinny)?=={re.escape(each.oldest)}\b", pins), each.library


@every_adapter
def test_the_library_has_all_that_its_adapter_relies_on(adapter):
    found = support_of(adapter)
    assert found["version"] and found["problems"] == []


def renamed(value, names):
    if isinstance(value, CodeType):
        fields = "co_names", "co_varnames", "co_cellvars", "co_freevars", "co_consts"
        return value.replace(**{field: renamed(getattr(value, field), names) for field in fields})
    if isinstance(value, tuple):
        return tuple(renamed(each, names) for each in value)
    return f"{value}_renamed" if isinstance(value, str) and value in names else value


def take_away(patch, names, inner):
    found = attrgetter(names.path)(module := import_module(names.module))
    if not inner:
        outer, _, name = names.path.rpartition(".")
        owner = attrgetter(outer)(module) if outer else module
        for home in getattr(owner, "__mro__", [owner]):
            if name in vars(home):
                patch.delattr(home, name)
    for member in (vars(found).values() if isinstance(found, type) else [found]) if inner else ():
        if inspect.isfunction(member):
            function = inspect.unwrap(member)
            patch.setattr(function, "__code__", renamed(function.__code__, inner.split("|")))
    missing.cache_clear()


@every_adapter
def test_doctor_lists_each_name_that_is_taken_away(adapter, monkeypatch):
    for names in (*adapter.required(), *adapter.reads):
        for inner in ("", *names.inner.split()):
            with monkeypatch.context() as patch:
                take_away(patch, names, inner)
                said = " ".join(support_of(adapter)["problems"])
            assert (f"`{inner}` in {names}" if inner else str(names)) in said and "fault is ours" in said


@pytest.mark.slow
@every_adapter
def test_its_calls_are_told_and_give_the_same_result(adapter):
    told = run_python(f"""
        import runpy
        from fptc_tui.instrument import events, hooks
        heard = set()
        handlers = {{events.Call: lambda call: heard.add(type(call)) or call.run()}}
        hooks.install(hooks.Listener(handlers, print))
        runpy.run_path("train.py")
        [adapter] = (each for each in hooks.ADAPTERS if each.library == {adapter.library!r})
        kinds = {{*adapter.functions.values(), *adapter.models.values()}}
        assert heard & kinds or not kinds
    """)
    # Transformers prints how long it took before its result.
    assert told.splitlines()[-1] == run_python("import runpy; runpy.run_path('train.py')").splitlines()[-1]


@needs_sandbox
@pytest.mark.slow
@every_adapter
def test_a_rehearsal_and_a_watched_run_give_its_call_the_same_site(adapter, cli):
    source, name = Path("train.py").read_text(), EXAMPLES[adapter.library][1]
    answer = cli("predict", "--script", "train.py", "--allow-loading", "--json").json
    assert answer["complete"] and "adapter-fault" not in answer["warning_codes"]
    assert ("network-stayed-open" in answer["warning_codes"]) == (adapter.library in NOT_TRAINING)
    assert fptc("watch", "--no-rehearsal", "train.py").returncode == 0
    steps = [step["name"] for step in cli("jobs", "--json").json["jobs"][0]["steps"]]
    if name:
        line = source.count("\n") + 1
        assert (name, line) in [(each["name"], each["line"]) for each in answer["tree"]]
        assert f"train.py:{line} {name}" in steps


RENAMING = """
    import os, re
    from importlib.machinery import SourceFileLoader
    package, name = os.environ["TEST_RENAMES"].split()
    usual, found = SourceFileLoader.get_code, re.compile(rf"(?<!_object\\.)\\b({name})\\b".encode())
    def get_code(self, module):
        if module.partition(".")[0] == package and found.search(source := self.get_data(self.path)):
            return self.source_to_code(found.sub(rb"\\1_renamed", source), self.path)
        return usual(self, module)
    SourceFileLoader.get_code = get_code
"""
# A public name cannot go without breaking the user's code too.
PRIVATE = [
    (each, name)
    for each in ADAPTERS
    if each.library not in HEAVY  # compiling these anew takes a minute each
    for names in each.required()
    for name in (*filter(re.compile("_(?!_)").match, names.path.split(".")), *names.inner.split())
]


def rename_in_children(monkeypatch, package, name):
    (site := Path("site").absolute()).mkdir()
    (site / "sitecustomize.py").write_text(textwrap.dedent(RENAMING))
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(filter(None, [str(site), os.environ.get("PYTHONPATH")])))
    monkeypatch.setenv("TEST_RENAMES", f"{package} {name}")


@needs_sandbox
@pytest.mark.slow
@pytest.mark.parametrize(("adapter", "name"), cases(PRIVATE), indirect=["adapter"])
def test_without_a_name_the_code_still_runs_and_the_fault_is_ours(adapter, name, monkeypatch):
    rename_in_children(monkeypatch, adapter.package, name)
    answer = json.loads(fptc("predict", "--script", "train.py", "--json").stdout)
    assert (answer["stopped"], answer["complete"], answer["warning_codes"]) == (
        None,
        False,
        ["adapter-fault"],
    )
    watched = fptc("watch", "--no-rehearsal", "train.py")
    assert watched.returncode == 0 and watched.stdout
    assert all(name in said and "fault is ours" in said for said in (answer["warnings"][0], watched.stderr))


@pytest.mark.slow
def test_without_a_counter_only_the_time_left_suffers_and_the_log_has_the_cause(monkeypatch, cli):
    rename_in_children(monkeypatch, "sklearn", "iboost")
    Path("train.py").write_text(
        START
        + "from sklearn.ensemble import AdaBoostClassifier\nAdaBoostClassifier(n_estimators=900).fit(X, y)"
    )
    quiet, logged = (
        fptc("watch", "--no-rehearsal", "train.py", env=os.environ | {"FPTC_DEBUG": on}) for on in "01"
    )
    assert quiet.stderr.count("`iboost`") == 1 and "Traceback" not in quiet.stderr
    assert "fptc-tui debug" in logged.stderr and "KeyError: 'iboost'" in logged.stderr
    assert cli("jobs", "--json").json["jobs"][0]["steps"][0]["name"] == "train.py:4 AdaBoostClassifier.fit"


@needs_sandbox
@pytest.mark.slow
def test_statsmodels_fits_are_named_once_each_and_timed():
    from statsmodels.api import GLM, OLS

    from fptc_tui import rehearse

    def call():
        for _ in range(3):
            GLM([0.0, 1, 1, 2], [1.0, 2, 3, 4]).fit()  # which fits a WLS of its own
        OLS([0.0, 1, 1, 2], [1.0, 2, 3, 4]).fit_regularized(alpha=0.1)

    fits = {each.name: each.count for each in branches(rehearse(call).tree) if each.kind == "fit"}
    assert fits == {"GLM.fit": 3, "OLS.fit_regularized": 1}


@needs_sandbox
@pytest.mark.slow
def test_a_slip_of_ours_in_a_rehearsal_is_named_as_ours_and_a_wrong_call_is_not(cli):
    fit = "from sklearn.svm import SVC\nSVC().fit"
    broken = "from fptc_tui.predict.rehearsal.leaves import stand_ins; stand_ins.cheapened = None\n"
    for source, is_ours in ((f"{broken}{fit}(X, y)", True), (f"{fit}(X, y, colour=1)", False)):
        Path("train.py").write_text(START + source)
        reason = cli("predict", "--script", "train.py", "--json").json["stopped"]["reason"]
        assert "TypeError" in reason and ("fptc-tui itself failed" in reason) == is_ours


@needs_sandbox
@pytest.mark.slow
@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_a_boosters_own_function_is_priced_to_its_limit_if_it_is_validated_on_its_training_rows(library, cli):
    call = {
        "lightgbm": "import lightgbm as lib; data = lib.Dataset; train = lambda rows, other: lib.train("
        "{'verbose': -1, 'early_stopping_round': 20}, rows, 9000, [other])",
        "xgboost": "import xgboost as lib; data = lib.DMatrix; train = lambda rows, other: lib.train("
        "{}, rows, 9000, evals=[(other, 'v')], early_stopping_rounds=20)",
    }[library]
    for other, may_stop in (("rows", False), ("data(X[:99] + 0.1, y[:99])", True)):
        Path("train.py").write_text(f"{START}{call}\nrows = data(X, y)\ntrain(rows, {other})")
        answer = cli("predict", "--script", "train.py", "--json").json
        assert answer["complete"] and ("may-stop-early" in answer["warning_codes"]) == may_stop
