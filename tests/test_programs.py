"""The ways in beside a plain script: modules, commands and notebooks."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from jupyter_client.manager import run_kernel

from fptc_tui.instrument.programs.cells import CodeCell
from fptc_tui.instrument.programs.finding import checked_program
from fptc_tui.predict.core.estimate import Estimate
from fptc_tui.tree import Node
from tests.helpers import FPTC, contents, fptc, needs_sandbox

FIT = "from sklearn import datasets, ensemble\nX, y = datasets.load_digits(return_X_y=True)\n"
FOREST = "ensemble.RandomForestClassifier(300).fit(X, y)"


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(textwrap.dedent(text))


def notebook(*cells, name="book.ipynb", outputs=(), language="python"):
    code = [
        {"cell_type": "code", "metadata": {"tags": tags}, "source": text, "outputs": list(outputs)}
        for text, *tags in ([each] if isinstance(each, str) else each for each in cells)
    ]
    text = {"cell_type": "markdown", "metadata": {}, "source": "# Title"}
    about = {"kernelspec": {"name": "any", "language": language}}
    write({name: json.dumps({"nbformat": 4, "nbformat_minor": 4, "metadata": about, "cells": [text, *code]})})


def places(tree):
    return {(Path(each["file"] or "").name, each["line"], each["name"]) for each in tree}


@pytest.fixture
def project():
    write(
        {
            "shop/__init__.py": "open('imported', 'w')",
            "shop/__main__.py": "from . import train",
            "shop/parts/fitting.py": f"{FIT}def fit():\n    {FOREST}",
            "shop/train.py": "import hydra\nfrom .parts import fitting\n"
            "@hydra.main(version_base=None, config_path='conf', config_name='job')\n"
            "def main(config):\n    for _ in range(config.runs):\n        fitting.fit()\nmain()",
            "shop/conf/job.yaml": "runs: 1",
        }
    )


def test_a_change_to_the_projects_modules_or_configs_makes_another_job_and_nothing_runs(project):
    write({"run.py": "import helper", "helper.py": "import shop.train", "unused.py": ""})
    for words in (["run.py"], ["-m", ("shop.train",)]):
        seen = [checked_program(*words).as_given()]
        for name in ("shop/parts/fitting.py", "shop/conf/job.yaml", "unused.py"):
            Path(name).write_text(Path(name).read_text() + "\n# edited")
            seen.append(checked_program(*words).as_given())
        assert seen[0] != seen[1] != seen[2] == seen[3]
        assert "sklearn" in checked_program(*words).imported_packages()
    assert checked_program("-m", ("shop",)).path.endswith("__main__.py") and not Path("imported").exists()


def test_outputs_and_text_are_no_part_of_a_notebooks_identity():
    seen = []
    for code, outputs in (("x = 1", []), ("x = 1", [{"output_type": "stream", "text": "1"}]), ("x = 2", [])):
        notebook(code, outputs=outputs)
        seen.append(checked_program("book.ipynb").as_given())
    assert seen[0] == seen[1] != seen[2]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("-m absent", "no module 'absent'"),
        ("-m shop.train.py", "with no .py"),
        ("-m shop.parts", "no module"),
        ("-m email", "no __main__.py"),
        ("-m shop --script train.py", "Choose one"),
        ("-m shop --scale 0", "not a factor"),
        ("--script sh", "no Python program"),
        ("--script foreign", "another environment"),
        ("--script cut.ipynb", "no notebook"),
        ("--script list.ipynb", "no notebook"),
        ("--script r.ipynb", "notebook of R"),
        ("--script empty.ipynb", "no code"),
        ("--script broken.ipynb", "broken.ipynb:cell 3, line 2"),
    ],
)
def test_a_program_that_cannot_run_is_refused_with_the_cause(cli, project, monkeypatch, words, cause):
    write({"cut.ipynb": '{"cells": [', "list.ipynb": "[]", "bin/foreign": "#!/opt/other/bin/python3\n"})
    notebook("x <- 1", name="r.ipynb", language="R"), notebook(" ", name="empty.ipynb")
    notebook("x = 1", "%%time\nx = = 1", name="broken.ipynb")
    Path("bin/foreign").chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path('bin').absolute()}:{os.environ['PATH']}")
    outcome = cli("predict", *words.split())
    assert outcome.status == 2 and cause in outcome.err


def test_scale_is_still_a_flag_for_a_table(cli):
    assert (
        cli("predict", "--scale", "sklearn:iris", "--model=forest", "--method=model", "--json").json["rows"]
        == 150
    )


@pytest.mark.parametrize(
    "text", ["\n\n%%time\n\nx = !ls\nMARK", "%%capture out\n%%time\n%cd .\nMARK", "  \n!ls\nMARK"]
)
def test_a_cells_python_keeps_its_lines(text):
    assert CodeCell("cell", text).python().splitlines().index("MARK") == text.splitlines().index("MARK")


def test_an_estimate_is_a_sentence_and_a_table_in_which_text_stays_text():
    guess = Estimate(
        90, 60, 150, "probe", 1, 10**6, ["<b>"], [], model="<i>", tree=[Node("a<b", 90, 1, "x.py", 3)]
    )
    assert str(guess) == "About 1m 30s (90% interval 1m 00s to 2m 30s) for <i>, with 1 MB of memory."
    shown = guess._repr_html_()
    assert "x.py:3</td>" in shown and "a&lt;b" in shown and "<b>" not in shown and "<i>" not in shown
    assert guess.meets("3m") and not guess.meets("2m") and not guess.meets(149)


@needs_sandbox
@pytest.mark.slow
def test_a_package_with_hydra_is_rehearsed_as_it_stands(cli, project):
    before = contents()
    answer = cli("predict", "-m", "shop.train", "--json", "--no-save", "--", "runs=3").json
    assert answer["complete"] and contents() == before and answer["model"] == "shop.train"
    fit = next(each for each in answer["tree"] if each["name"] == "RandomForestClassifier.fit")
    assert (Path(fit["file"]).name, fit["line"], fit["count"]) == ("fitting.py", 4, 3)


@pytest.mark.slow
def test_a_module_under_watch_is_as_under_python(cli):
    shown = "import sys\nprint(sys.argv, sys.path[0], __package__, __spec__.name, sorted(globals()))"
    write(
        {
            "shop/__init__.py": "import sys; print(sys.argv)",
            "shop/a.py": f"{shown}\nfrom . import b",
            "shop/b.py": "1 / 0",
        }
    )
    plain, watched = (
        subprocess.run([*start, "-m", "shop.a", "--name", "x"], capture_output=True, text=True)
        for start in ([sys.executable], [*FPTC, "watch"])
    )
    assert (watched.returncode, watched.stdout) == (1, plain.stdout) and plain.stderr in watched.stderr
    assert cli("jobs", "--json").json["jobs"][0]["name"] == "shop.a"


@needs_sandbox
@pytest.mark.slow
def test_an_installed_command_is_rehearsed_and_watched_with_its_own_lines(cli, monkeypatch):
    source = f"import click\n{FIT}@click.command()\n@click.argument('name')\ndef main(name):\n"
    source += f"    {FOREST}\n    print(name)"
    launcher = f"#!{sys.executable}\nimport sys\nfrom tool import main\nsys.exit(main())"
    write({"site-packages/tool/__init__.py": source, "bin/train-tool": launcher})
    Path("bin/train-tool").chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path('bin').absolute()}:{os.environ['PATH']}")
    monkeypatch.setenv("PYTHONPATH", str(Path("site-packages").absolute()))
    answer = json.loads(fptc("predict", "--script", "train-tool", "--json", "--", "x").stdout)
    assert answer["complete"] and ("__init__.py", 7, "RandomForestClassifier.fit") in places(answer["tree"])
    assert fptc("watch", "--no-rehearsal", "train-tool", "x").stdout == "x\n"


@needs_sandbox
@pytest.mark.slow
def test_a_notebook_is_rehearsed_with_its_magics_and_without_its_installs(cli):
    notebook(
        "pip install absent-a",
        "import sys\n!{sys.executable} -m pip install 'absent-b>=1' 2>&1 && echo made > made.txt"
        "\n%conda install c",
        "%%bash\nset -e\napt-get -y install absent-d\nrm old.txt",
        f"%matplotlib inline\n{FIT}assert open('made.txt').read() == 'made\\n'",
        f"\n%%time\nfor _ in range(2):\n    {FOREST}",
        f"X = X + 1\n%time {FOREST}",
        ("1 / 0", "raises-exception"),
        ("1 / 0", "skip-execution"),
        name="books/book.ipynb",
    )
    write({"books/old.txt": "kept"})
    before = contents()
    answer = cli("predict", "--script", "books/book.ipynb", "--json", "--no-save").json
    assert answer["complete"] and contents() == before, answer["warnings"]
    assert answer["warning_codes"].count("install-skipped") == 4
    assert [Path(each).name for each in answer["writes"]] == ["made.txt", "old.txt"]
    fits = {(f"book.ipynb:cell {n}", line, "RandomForestClassifier.fit") for n, line in ((6, 4), (7, 2))}
    assert fits <= places(answer["tree"])


@pytest.mark.slow
def test_a_watched_notebook_runs_in_order_and_fails_at_its_cell(cli):
    notebook("exit()", "1 / 0", name="short.ipynb")
    assert fptc("watch", "--no-rehearsal", "short.ipynb").returncode == 0
    notebook("x = 2\n!echo $x", "%%capture\nprint('hidden')", "%%capture\nx / 0", "print('never')")
    before, watched = Path("book.ipynb").read_bytes(), fptc("watch", "--no-rehearsal", "book.ipynb")
    assert (watched.returncode, watched.stdout) == (1, "2\n") and Path("book.ipynb").read_bytes() == before
    assert 'book.ipynb:cell 4", line 2' in watched.stderr and "ZeroDivisionError" in watched.stderr


@needs_sandbox
@pytest.mark.slow
def test_the_magics_predict_a_cell_without_running_it_and_track_one(cli):
    def run(code):
        heard = []
        reply = kernel.execute_interactive(
            code, output_hook=lambda each: heard.append(each["content"]), timeout=90
        )
        assert reply["content"]["status"] == "ok", reply["content"]
        return [each["data"] for each in heard if "data" in each]

    with run_kernel() as kernel:
        run(f"%load_ext fptc_tui\n{FIT}trees, model, held = 1, None, (n for n in [1])")
        run("def train():\n    return ensemble.RandomForestClassifier(trees).fit(X, y)")
        [shown] = run("%%predict --budget 1m\ntrees = 20_000\n%time model = train()")
        assert shown["text/plain"].startswith("About") and " ms (" not in shown["text/plain"]
        assert "RandomForestClassifier.fit</td>" in shown["text/html"]
        run("assert (trees, model) == (1, None)")
        run("%%track --name refit\nmodel = train()")
        run("assert model.n_estimators == 1")
    assert [(job["name"], job["state"]) for job in cli("jobs", "--json").json["jobs"]] == [("refit", "done")]
