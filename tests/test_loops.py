"""Rehearsals of real training loops: written by hand, in PyTorch, and in its frameworks."""

import textwrap
from pathlib import Path

import numpy as np
import pytest

from fptc_tui import Estimate, estimate, rehearse
from fptc_tui.predict.core.machine import Machine
from fptc_tui.predict.core.pricing import price
from fptc_tui.predict.core.work import Part, Steps, Work
from tests.helpers import branches, contents, needs_sandbox

pytestmark = needs_sandbox
TORCH = """\
import time, torch
from torch import nn
from torch.utils.data import DataLoader, Dataset, TensorDataset
X, y = torch.randn(6410, 8), torch.randint(2, (6410,))
class Slow(nn.Linear):
    def forward(self, x):
        time.sleep(0.004)
        return super().forward(x)
"""


@pytest.fixture
def ask(cli, work, monkeypatch):
    monkeypatch.setenv("KERAS_BACKEND", "torch")
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)

    def answer(source, *words, start=""):
        pytest.importorskip("torch") if start else None
        Path("train.py").write_text(start + textwrap.dedent(source))
        return cli("predict", "--script", "train.py", "--json", *words).json

    return answer


def nodes(tree):
    for each in tree:
        yield each
        yield from nodes(each["parts"])


def counts(answer, *names):
    """The count of the first branch that has each name."""
    assert answer["complete"], answer["warnings"]
    return [
        round(next(each["count"] for each in nodes(answer["tree"]) if each["name"] == name)) for name in names
    ]


def test_a_loop_in_an_imported_module_is_sampled_and_leaves_no_bytecode(ask, cli):
    Path("online.py").write_text(
        textwrap.dedent("""\
        from sklearn.linear_model import SGDClassifier
        def learn(X, y, epochs):
            model = SGDClassifier()
            for epoch in range(epochs):
                for start in range(0, len(X), 10):
                    model.partial_fit(X[start : start + 10], y[start : start + 10], classes=[0, 1, 2])
        """)
    )
    answer = ask("import online, sklearn.datasets as d\nonline.learn(*d.load_iris(return_X_y=True), 10**5)")
    assert counts(answer, "epoch", "SGDClassifier.partial_fit") == [10**5, 15 * 10**5]
    epoch = answer["tree"][0]
    assert (epoch["loop"], Path(epoch["file"]).name, epoch["line"]) == (True, "online.py", 4)
    assert answer["writes"] == [] and not Path("__pycache__").exists()
    assert (answer["device"], answer["device_peak_bytes"]) == (None, None)


@pytest.mark.slow
def test_the_loop_of_a_call_is_sampled_too():
    from sklearn.tree import DecisionTreeRegressor

    def call():
        for shop in range(200_000):
            DecisionTreeRegressor().fit(np.arange(40.0)[:, None], np.arange(40) + shop)

    found = {each.name: round(each.count) for each in branches(rehearse(call).tree)}
    assert found["shop"] == found["DecisionTreeRegressor.fit"] == 200_000


@pytest.mark.slow
def test_a_loop_of_stand_ins_that_runs_for_a_set_time_is_priced_at_that_time(ask):
    answer = ask("""
        from datetime import datetime, timedelta
        from sklearn.datasets import load_digits
        from sklearn.ensemble import RandomForestClassifier
        X, y = load_digits(return_X_y=True)
        end = datetime.now() + timedelta(hours=2)
        while datetime.now() < end:
            RandomForestClassifier().fit(X, y)
    """)
    assert answer["complete"] and answer["tree"][0]["seconds"] == pytest.approx(7200, rel=0.01)
    assert answer["warnings"] == []


@pytest.mark.slow
def test_code_that_misses_a_skipped_turn_is_told_that_the_fault_may_be_ours(ask):
    answer = ask("""
        import joblib
        from sklearn.dummy import DummyRegressor
        for shop in range(50_000):
            joblib.dump(DummyRegressor().fit([[0], [1]], [0, 1]), f"{shop}.pkl")
        for shop in range(50_000):
            joblib.load(f"{shop}.pkl")
    """)
    assert not answer["complete"] and "sampled-results" in answer["warning_codes"]
    assert "may be our doing" in answer["stopped"]["reason"] and "train.py:4" in answer["stopped"]["reason"]


@pytest.mark.slow
def test_a_loop_over_something_that_is_none_fails_as_the_users(ask):
    stop = ask("import os\nfor epoch in os.environ.get('NO_EPOCHS'):\n    os.getpid()")["stopped"]
    assert stop["line"] == 2 and stop["reason"].startswith("TypeError")


def test_a_device_goes_into_the_answer_and_its_sbatch_lines():
    found = price(Steps((Part("step", Work(9.0)),), device=("A100", 2**30)), Machine(1))
    assert (found.device, found.device_peak_bytes) == ("A100", 2**30)
    assert found.sbatch().endswith("#SBATCH --gres=gpu:1")
    asked = Estimate(**vars(found) | {"sbatch_options": {"gres": "gpu:a100:1"}})
    assert asked.sbatch().count("--gres") == 1 and asked.sbatch().endswith("gpu:a100:1")


@pytest.mark.heavy
def test_epochs_batches_and_validation_are_counted_and_the_checkpoint_stays(ask, cli):
    Path("best.pt").write_text("last night's")
    answer = ask(
        """
        model, loader = Slow(8, 2), DataLoader(TensorDataset(X, y), 32, shuffle=True)
        optimizer = torch.optim.SGD(model.parameters(), 0.1)
        for epoch in range(500):
            for step, (xb, yb) in enumerate(loader):
                nn.functional.cross_entropy(model(xb), yb).backward()
                optimizer.step()
            guesses = []
            with torch.no_grad():
                for xb, _ in DataLoader(TensorDataset(X, y), 16):
                    guesses.append(model(xb).argmax(1))
            print((torch.cat(guesses) == y).float().mean())
            torch.save(model.state_dict(), "best.pt")
        """,
        start=TORCH,
    )
    assert counts(answer, "epoch", "validation") == [500, 500] and answer["warnings"] == []
    assert sorted(round(each["count"]) for each in nodes(answer["tree"]) if each["name"] == "batch") == [
        500 * 201,
        500 * 401,
    ]
    assert Path("best.pt").read_text() == "last night's"
    text = cli("predict", "--script", "train.py").out
    assert all(line in text for line in ("500 × epoch", "201 × batch", "401 × batch", " validation"))


@pytest.mark.heavy
@pytest.mark.parametrize("workers", [0, 2])
def test_waiting_for_data_is_told_apart_and_the_workers_memory_counts(ask, workers):
    answer = ask(
        f"""
        class Files(Dataset):
            held = None
            def __len__(self): return 40_010
            def __getitem__(self, index):
                self.held = self.held or b"x" * 400_000_000
                time.sleep(0.002)
                return X[index % 6410]
        model, found = nn.Linear(8, 1), []
        for batch in DataLoader(Files(), 16, num_workers={workers}):
            model(batch).sum().backward()
            found.append(batch[:, 0])
        assert len(torch.cat(found)) == 40_010
        """,
        start=TORCH,
    )
    assert counts(answer, "batch") == [2501] and answer["tree"][0]["parts"][0]["name"] == "waiting for data"
    assert (
        "waits-for-data" in answer["warning_codes"] and answer["peak_bytes"] > (workers or 1) * 400e6 + 200e6
    )


@pytest.mark.heavy
@pytest.mark.parametrize(
    "start", ["import os; os.environ['LOCAL_RANK']", "torch.distributed.init_process_group('gloo')"]
)
def test_several_devices_are_not_priced(ask, start):
    answer = ask(start, start=TORCH)
    assert not answer["complete"] and "several GPUs or nodes, which is not priced" in answer["warnings"][0]


LIGHTNING = """
    import {package} as L
    class Net(L.LightningModule):
        def __init__(self):
            super().__init__()
            self.layer = Slow(8, 2)
        def training_step(self, batch, _):
            return nn.functional.cross_entropy(self.layer(batch[0]), batch[1])
        def validation_step(self, batch, _):
            self.log("loss", self.training_step(batch, _))
        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.1)
    loader = DataLoader(TensorDataset(X, y), 32)
"""


@pytest.mark.heavy
def test_lightning_counts_accumulation_and_max_steps_and_its_rare_validations(ask):
    settings = "max_steps=5100, accumulate_grad_batches=4, check_val_every_n_epoch=10, logger=False"
    answer = ask(
        LIGHTNING.format(package="lightning") + f"    L.Trainer({settings}).fit(Net(), loader, loader)",
        start=TORCH,
    )
    assert counts(answer, "epoch", "batch", "validation") == [100, 100 * 201, 10]


@pytest.mark.heavy
def test_lightning_counts_only_what_is_left_of_a_resumed_run_and_may_stop_early(ask):
    answer = ask(
        LIGHTNING.format(package="pytorch_lightning")
        + """
    first = L.Trainer(max_epochs=20, limit_train_batches=1, logger=False)
    first.fit(Net(), loader)
    first.save_checkpoint("then.ckpt")
    stopping = L.callbacks.EarlyStopping("loss", patience=4)
    second = L.Trainer(max_epochs=120, callbacks=[stopping], logger=False)
    second.fit(Net(), loader, loader, ckpt_path="then.ckpt")
        """,
        start=TORCH,
    )
    assert counts(answer, "epoch", "validation") == [100, 100] and "may-stop-early" in answer["warning_codes"]
    assert answer["low"] < 0.2 * answer["seconds"]


@pytest.mark.heavy
def test_transformers_counts_accumulation_and_the_rest_of_a_resumed_run(ask):
    answer = ask(
        """
        from transformers import Trainer, TrainingArguments
        class Net(nn.Module):
            def __init__(self):
                super().__init__()
                self.layer = Slow(8, 2)
            def forward(self, x, labels):
                logits = self.layer(x)
                return {"loss": nn.functional.cross_entropy(logits, labels), "logits": logits}
        rows = [{"x": a, "labels": b} for a, b in zip(X[:6400], y)]
        def trainer(**more):
            settings = TrainingArguments("out", gradient_accumulation_steps=2, use_cpu=True, **more)
            return Trainer(Net(), settings, train_dataset=rows, eval_dataset=rows)
        trainer(max_steps=4, eval_steps=1000, save_steps=5000).train()
        trainer(max_steps=20_000, eval_strategy="steps", eval_steps=1000, save_steps=5000).train(True)
        """,
        start=TORCH,
    )
    assert counts(answer, "step", "epoch", "validation", "checkpoint") == [19_996, 50, 20, 4]
    assert not Path("out").exists()


@pytest.mark.heavy
def test_a_model_that_was_never_downloaded_fails_at_once_and_names_the_way_out(ask):
    answer = ask(
        "import transformers\ntransformers.AutoConfig.from_pretrained('nobody/nothing')", start="import os\n"
    )
    assert "--allow-loading" in answer["stopped"]["reason"] and not answer["blocked"]


@pytest.mark.heavy
def test_keras_counts_from_its_initial_epoch_and_its_history_keeps_its_length(ask):
    answer = ask(
        """
        import keras
        model = keras.Sequential([keras.Input((8,)), keras.layers.Dense(1)])
        model.compile("sgd", "mse")
        found = model.fit(X, y, epochs=900, initial_epoch=100, validation_data=(X, y), validation_freq=8)
        assert len(found.history["loss"]) == 800 and found.epoch[-1] == 899
        """,
        start=TORCH,
    )
    assert counts(answer, "epoch", "batch", "validation") == [800, 800 * 201, 100]


@pytest.mark.heavy
def test_a_skorch_net_is_priced_alone_and_inside_a_search():
    skorch, torch = map(pytest.importorskip, ("skorch", "torch"))
    from sklearn.model_selection import GridSearchCV

    X, y = np.random.default_rng(0).random((5000, 8), "float32"), np.arange(5000) % 2
    net = skorch.NeuralNetClassifier(
        torch.nn.Linear(8, 2), criterion=torch.nn.CrossEntropyLoss, max_epochs=4000, verbose=0
    )
    before = contents()
    for model, epochs in ((net, 4000), (GridSearchCV(net, {"lr": [0.1, 0.2]}, cv=2), 5 * 4000)):
        found = estimate(model, X, y, store=Path("..", "elsewhere"))
        assert found.complete and not net.initialized_ and contents() == before
        assert round(sum(each.count for each in branches(found.tree) if each.name == "epoch")) == epochs
