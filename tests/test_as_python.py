"""Each of these scripts prints, exits and saves under `watch` exactly as under `python`."""

import re
import subprocess
import sys
import textwrap
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.helpers import FPTC

OWN = """
import numpy as np
from sklearn.base import BaseEstimator
X, y = np.arange(200.0).reshape(100, 2), np.arange(100) % 2
class Own(BaseEstimator):
    def fit(self, X, y=None, then=None):
        self.draw_ = np.random.random()
        if then:
            then()
        return self
"""
SCRIPTS = {
    "the interpreter": """
        import os, subprocess, sys, time
        def first_free():  # our thread holds one for a moment, now and then
            os.close(found := os.open(os.devnull, os.O_RDONLY)), time.sleep(0.01)
            return found
        print(min(first_free() for _ in range(20)))
        print(sys.flags, sys.argv, sys.orig_argv[1:], sys.path, __file__, __spec__, sorted(globals()))
        print(sorted(os.environ), sys.excepthook is sys.__excepthook__)
        print(subprocess._args_from_interpreter_flags(), sys.gettrace(), sys.getprofile())
    """,
    "a chained error": """
        try:
            {}["key"]
        except KeyError as error:
            raise ValueError("second") from error
    """,
    "its own hook for errors": """
        import sys, traceback
        sys.excepthook = lambda *error: traceback.print_exception(*error, file=sys.stdout)
        1 / 0
    """,
    "descriptors closed and used again": """
        import os, time
        os.closerange(3, 1024)
        files = [open(f"part{n}", "w") for n in range(250)]
        time.sleep(1.2)
        if not os.fork():
            [print("child", file=file, flush=True) for file in files], os._exit(0)
        print(os.wait()[1])
    """,
    "modules beside it": f"""{textwrap.indent(OWN, " " * 8)}
        from joblib import Parallel, delayed
        Own().fit(X, y)
        print(len(Parallel(2)(delayed(Own().fit)(X, y) for _ in range(2))))
        import rich.cells, msgspec
        print(rich.cells.whose, msgspec.whose)
        Own().fit(X, y)
    """,
    "estimators": f"""{textwrap.indent(OWN, " " * 8)}
        import inspect, logging, pickle, traceback, warnings
        np.random.seed(0)
        class Augmented:
            def __len__(self): return 100
            def __getitem__(self, row): return [np.random.random(), [row][row > 99]]
        class Noisy:
            def __repr__(self): return str(np.random.random())
        for data in (Augmented(), [Noisy()] * 100, np.array([[Noisy()]] * 100)):
            print(Own().fit(data, y).draw_)
        try:
            Own(alpha=1)
        except TypeError:
            traceback.print_exc()
        Own().fit(X, y, lambda: warnings.warn("old", DeprecationWarning, stacklevel=3))
        logging.basicConfig(format="%(filename)s:%(lineno)d %(message)s")
        Own().fit(X, y, lambda: logging.warning("slow", stacklevel=3))
        print(inspect.signature(Own().fit), Own().fit.__name__, inspect.isfunction(Own.fit))
        open("model", "wb").write(pickle.dumps((Own().fit(X, y), Own().fit)))
        for arguments in ((X, y, lambda: 1 / 0), ()):
            try:
                Own().fit(*arguments)
            except (ZeroDivisionError, TypeError) as error:
                first = error
                traceback.print_exc()
        raise RuntimeError("no model") from first
    """,
    "a saved method": f"""{textwrap.indent(OWN, " " * 8)}
        import contextlib, importlib.util, pickle
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import StandardScaler
        for library in filter(importlib.util.find_spec, ("cloudpickle", "dill")):
            for saved in (Own().fit, Own().fit(X, y), make_pipeline(StandardScaler()).fit):
                with contextlib.suppress(pickle.PicklingError, TypeError):  # dill is slow to follow Python
                    packed = (pickler := importlib.import_module(library)).dumps(saved)
                    print(b"fptc" in packed, type(pickler.loads(packed)).__name__)
    """,
    "errors in tasks": f"""{textwrap.indent(OWN, " " * 8)}
        import traceback
        from joblib import Parallel, delayed
        from sklearn.model_selection import cross_val_score
        def tasks():
            yield delayed(abs)(1)
            raise KeyError("no more")
        failing = lambda: 1 / 0
        for call in (
            lambda: Parallel()(delayed(Own().fit)(X, y, failing) for _ in range(2)),
            lambda: Parallel(2)([delayed(Own().fit)(X, y, failing)]),
            lambda: cross_val_score(Own(), X, y, scoring=lambda *_: 0, params={{"then": failing}}),
        ):
            try:
                call()
            except Exception:
                traceback.print_exc()
    """,
    "a study and a booster": """
        import lightgbm, numpy as np, optuna, traceback
        optuna.logging.disable_default_handler()
        X = np.random.default_rng(0).random((200, 3))
        booster = lightgbm.train({"verbose": -1, "num_threads": 1}, lightgbm.Dataset(X, X[:, 0]), 5)
        booster.save_model("booster")
        try:
            lightgbm.train({}, "no dataset")
        except TypeError:
            traceback.print_exc()
        optuna.create_study().optimize(lambda trial: 1 / 0, n_trials=2)
    """,
}
BESIDE = "statistics.py", "rich/__init__.py", "rich/cells.py", "msgspec.py", "psutil_extras.py", "wrapt.py"


def run(name, command):
    """Each run has a folder of the same name, so that their paths are alike."""
    (folder := Path("project")).mkdir()
    (folder / "train.py").write_text(textwrap.dedent(SCRIPTS[name]))
    for module in BESIDE if name == "modules beside it" else ():
        (folder / module).parent.mkdir(exist_ok=True)
        (folder / module).write_text(f"whose = 'theirs'; open('imported', 'a').write('{module} ')")
    done = subprocess.run(
        [*command, "train.py", "-x"], cwd=folder, capture_output=True, text=True, timeout=120
    )
    files = {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}
    folder.rename(str(len(command)))
    return done.returncode, done.stdout, re.sub(r"(?m)^fptc-tui: .*\n", "", done.stderr), files


QUICK = "the interpreter", "a chained error", "estimators"


@pytest.mark.parametrize(
    "name", [name if name in QUICK else pytest.param(name, marks=pytest.mark.slow) for name in SCRIPTS]
)
def test_watch_is_python(name, cli):
    if name == "a study and a booster" and not (find_spec("lightgbm") and find_spec("optuna")):
        pytest.skip("LightGBM or Optuna is not installed")
    plain, watched = run(name, [sys.executable]), run(name, [*FPTC, "watch", "--no-rehearsal"])
    assert plain[1] or plain[2], "the script must print something to compare"
    for got, expected in zip(watched, plain, strict=True):
        assert got == expected
    assert [job["state"] for job in cli("jobs", "--json").json["jobs"]] == ["failed" if plain[0] else "done"]
    if name == "modules beside it":
        assert len(cli("history", "--json").json["fits"]) == 2
