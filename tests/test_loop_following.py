"""The position and the time left of loops that really run."""

import ast
import gc
import os
import sys
import textwrap
import threading
import warnings
import weakref
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.dummy import DummyRegressor
from sklearn.model_selection import KFold

from fptc_tui import track
from fptc_tui.instrument.counting import Count
from fptc_tui.instrument.script import syntax_of
from fptc_tui.instrument.variables import variables_of
from fptc_tui.live.forecast.turn_pace import TurnPace
from fptc_tui.live.turns.values import value_of
from tests.helpers import fptc, needs_sandbox, run_python, start, wait_for

BATCHES = list(range(782))


def shown(job, text):
    """Wait, in the loop, until the job says this."""
    return wait_for(lambda: text in ((now := job.progress()).current or "") and now, 10)


def test_a_block_with_no_model_shows_its_epoch_and_batch_and_a_time_left(cli):
    settings = {"epochs": 30}
    with track(name="nightly") as job:
        for epoch in range(1, settings["epochs"] + 1):
            for number, _ in enumerate(BATCHES):
                if (epoch, number) in ((1, 0), (2, 0), (3, 411)):
                    now = shown(job, f"epoch {epoch} of 30, batch {number + 1} of 782")
                    threading.Event().wait(0.4)
    assert 0 < now.low < now.remaining < now.high
    assert [(each["name"], each["state"]) for each in cli("jobs", "--json").json["jobs"]] == [
        ("nightly", "done")
    ]


def test_each_kind_of_loop_has_its_count():
    sales = pd.DataFrame({"shop": range(2000), "sold": 1.0})
    shops, step, most = sales["shop"].unique(), 0, 50
    with track() as job:
        for shop, rows in sales.groupby("shop"):
            if shop == 811:
                DummyRegressor().fit(rows, rows["sold"])
                shown(job, "shop 812 of 2,000")
        for shop in shops:
            shop == 5 and shown(job, "shop 6 of 2,000")
        for number, (_train, _test) in enumerate(KFold(4).split(sales)):
            number == 2 and shown(job, "fold 3 of 4")
        while step < most:
            step == 7 and shown(job, "step 8 of 50")
            step += 1
        found = [shown(job, "seed 4 of 9") if seed == 3 else None for seed in range(9)]
    assert found[3].current.startswith(Path(__file__).name)


def test_a_bar_gives_the_total_that_a_generator_lacks():
    tqdm = pytest.importorskip("tqdm").tqdm
    with track() as job:
        for chunk in tqdm((each for each in range(40)), total=40, mininterval=0, miniters=1):
            now = shown(job, "batch 12 of at most 40") if chunk == 11 else None
            if now:
                break
    assert now.elapsed > 0


def test_data_needs_its_model_but_a_block_with_no_data_still_runs():
    with pytest.raises(ValueError, match="together with its model"), track(X=[[1]]):
        pass
    with pytest.warns(RuntimeWarning, match="did not record"), track(model := DummyRegressor(), None):
        model.fit([[1], [2]], [1, 3])
    assert model.constant_ == 2


def test_reading_a_frame_neither_keeps_its_values_nor_empties_what_a_library_is_reading():
    class Tensor:
        pass

    def function():
        tensor = Tensor()
        alive = weakref.ref(tensor)
        assert variables_of(sys._getframe())["tensor"] is tensor
        del tensor
        gc.collect()
        assert alive() is None
        in_use = sys._getframe().f_locals
        variables_of(sys._getframe())
        assert "alive" in in_use

    function()


def test_variables_survive_being_read_from_inside_a_profiler():
    def function():
        kept = 1
        sys.setprofile(lambda frame, *_: variables_of(frame))
        len(())
        sys.setprofile(None)
        return kept

    assert function() == 1


def test_no_code_of_the_users_runs_to_find_a_total():
    class Lazy:
        __len__ = __getitem__ = __add__ = lambda *_: pytest.fail("it ran")
        epochs = property(__len__)

    for source in (
        "len(data)",
        "data.epochs",
        "data[0]",
        "data + 1",
        "range(data)",
        "data()",
        "data.items()",
    ):
        with pytest.raises(LookupError):
            value_of(ast.parse(source, mode="eval").body, {"data": Lazy(), "len": len, "range": range})


@given(st.integers(2, 40), st.floats(0.02, 0.95), st.floats(0, 0.15), st.floats(0, 3))
def test_the_time_left_of_even_epochs_covers_their_validation(epochs, share, validation, warm_up):
    pace, epoch_seconds = TurnPace(), 20 * (1 + validation)
    whole = warm_up + epochs * epoch_seconds
    for tick in range(int(10 * (end := max(share * whole, 12)))):
        epoch, within = divmod(max(tick / 10 - warm_up, 0), epoch_seconds)
        inner = (
            Count("batch", int(within * 10), 200)
            if within < 20
            else Count("batch", int((within - 20) * 10), 30)
        )
        pace.see(Count("epoch", int(epoch), epochs, inner=inner), tick / 10)
    left = pace.left(None, end)
    assert abs(end + left.seconds - whole) < 0.16 * whole and left.low <= left.seconds <= left.high


WAITING = """\
import os, time
from sklearn.linear_model import SGDRegressor
def train(model):
    model.partial_fit([[0.0]], [0.0])
    time.sleep(0.01)
model = SGDRegressor()
for epoch in range(300):
    train(model)
    while epoch == 99 and os.getppid() == {}:  # and so not in a rehearsal
        time.sleep(0.005)
"""


@pytest.mark.slow
@needs_sandbox
@pytest.mark.parametrize("rehearses", [False, True])
def test_a_first_run_has_a_time_left_that_includes_its_later_stages(cli, rehearses):
    def left(more):
        Path("train.py").write_text(WAITING.format(os.getpid()) + more)
        process = start("watch", *["--no-rehearsal"] * (not rehearses), "train.py")
        job = wait_for(
            lambda: [
                each
                for each in cli("jobs", "--json").json["jobs"]
                if "epoch 100 of 300" in (each["current"] or "") and each["pid"] == process.pid
            ]
        )[0]
        process.kill()
        process.wait()
        assert "train.py:7 epoch 100 of 300" in [step["name"] for step in job["steps"]]
        return job["remaining"]

    assert 0 < 10 * left("") < left("for epoch in range(90_000):\n    train(model)\n")


@pytest.mark.heavy
def test_a_watched_torch_loop_gives_the_same_bits_and_shows_its_batches(cli):
    pytest.importorskip("torch")
    source = textwrap.dedent("""
        import hashlib, os, time, torch
        from torch.utils.data import DataLoader
        def main():
            torch.manual_seed(0)
            model = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.Dropout()).train()
            optimizer, steps = torch.optim.Adam(model.parameters()), 0
            loader = DataLoader(torch.randn(1564, 8), 2, True)
            for epoch in range(3):
                for rows in loader:
                    model(rows).square().sum().backward()
                    optimizer.step()
                    steps += 1
                    while steps == 2 * 782 + 412 and not os.path.exists("go"):
                        time.sleep(0.02)
                model.eval()
            print(hashlib.sha256(model[0].weight.detach().numpy()).hexdigest())
        main()
    """)
    Path("train.py").write_text(source)
    process = start("watch", "--no-rehearsal", "train.py", stdout=-1, text=True)
    wait_for(lambda: "epoch 3 of 3, batch 412 of 782" in str(cli("jobs", "--json").json))
    Path("go").touch()
    assert process.communicate()[0] == run_python(source)


FRAMEWORKS = {
    "lightning": """
        import lightning as L
        class Net(L.LightningModule):
            def training_step(self, batch, _): return layer(batch).sum()
            def configure_optimizers(self): return torch.optim.SGD(layer.parameters(), 0.01)
        L.Trainer(max_epochs=3, logger=False).fit(Net(), torch.utils.data.DataLoader(X, 4))
    """,
    "transformers": """
        from transformers import Trainer, TrainingArguments
        net = torch.nn.ModuleList([layer])
        net.forward = lambda x: {"loss": layer(x).sum()}
        settings = TrainingArguments("out", per_device_train_batch_size=4)
        Trainer(net, settings, train_dataset=[{"x": x} for x in X]).train()
    """,
    "keras": """
        import keras
        net = keras.Sequential([keras.layers.Dense(1)])
        net.compile("sgd", "mse")
        waiting = keras.callbacks.LambdaCallback(on_train_batch_begin=lambda *_, **__: layer(X))
        net.fit(X, X[:, 0], 4, 3, callbacks=[waiting])
    """,
    "skorch": """
        import skorch
        skorch.NeuralNetRegressor(layer, max_epochs=3, batch_size=4, train_split=None).fit(X, X[:, :1])
    """,
}


@pytest.mark.heavy
@pytest.mark.parametrize("library", FRAMEWORKS)
def test_a_frameworks_epoch_and_batch_are_shown(library, cli, monkeypatch):
    pytest.importorskip("torch")
    monkeypatch.setenv("KERAS_BACKEND", "torch")
    Path("train.py").write_text(
        "import itertools, time, torch\n"
        "X, layer, calls = torch.randn(80, 8), torch.nn.Linear(8, 1), itertools.count()\n"
        "layer.register_forward_hook(lambda *_: time.sleep(0.05 if next(calls) < 27 else 99))\n"
        + textwrap.dedent(FRAMEWORKS[library])
    )
    start("watch", "--no-rehearsal", "train.py")
    wanted = "epoch 2 of 3, " + ("step 7" if library == "transformers" else "batch 8") + " of 20"
    [job] = wait_for(
        lambda: [each for each in cli("jobs", "--json").json["jobs"] if wanted in (each["current"] or "")]
    )
    assert job["remaining"] > 0


@pytest.mark.slow
def test_watch_never_rewrites_the_code():
    Path("train.py").write_text(
        "def fit(w):\n    for step in range(9):\n        w -= abs(w)\nprint(fit.__code__.co_code.hex())"
    )
    assert fptc("watch", "--no-rehearsal", "train.py").stdout == run_python(Path("train.py").read_text())


@pytest.mark.parametrize("library", ["optuna", "scipy"])
def test_a_loop_that_a_library_calls_again_and_again_is_not_taken_for_the_whole(library):
    seen = []

    def objective(*_):
        for _epoch in range(8):
            threading.Event().wait(0.08 * (not seen))
            DummyRegressor().fit([[0]], [0])
            now = job.progress()
        seen.append(now)
        return 0.0

    study, optimize = pytest.importorskip("optuna").create_study(), pytest.importorskip("scipy.optimize")
    with track() as job:
        study.optimize(objective, 20) if library == "optuna" else optimize.minimize_scalar(objective)
    assert seen[0].remaining is None or seen[0].high > 5 * seen[0].elapsed


def test_parsing_the_users_file_neither_warns_nor_swaps_their_warning_filters(monkeypatch):
    Path("escapes.py").write_text("pattern = '\\d'")
    parse, during = ast.parse, []
    with warnings.catch_warnings(action="error"), monkeypatch.context() as patch:
        theirs, before = warnings.filters, list(warnings.filters)
        patch.setattr(ast, "parse", lambda *given: during.append(warnings.filters) or parse(*given))
        assert syntax_of(str(Path("escapes.py").absolute())).body
        assert during[0] is theirs and theirs == before
