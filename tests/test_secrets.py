"""Secrets are masked before they are stored, shown or exported, and stored files are private."""

import os
import stat
import string
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_iris
from sklearn.dummy import DummyClassifier

from fptc_tui import track
from fptc_tui.masking import mask_text, mask_words
from tests.helpers import TINY, fptc, needs_sandbox, wait_for


@pytest.mark.parametrize(
    ("typed", "kept"),
    [
        ("--password a-b --epochs 3", "--password *** --epochs 3"),
        ("--db-pass=a,b --apiKey x", "--db-pass=*** --apiKey ***"),
        ("db.password=x +wandb.api_key=y lr=0.1", "db.password=*** +wandb.api_key=*** lr=0.1"),
        ("--param api_key=x --param=model__token=y", "--param api_key=*** --param=model__token=***"),
        ("--db postgresql://ann:p@s/s@db:5432/runs", "--db postgresql://ann:***@db:5432/runs"),
        (
            "redis://:x@cache https://a.org/f?id=1&token=x&b=2",
            "redis://:***@cache https://a.org/f?id=1&token=***&b=2",
        ),
        ("--model hf_abcdefghijklmnopqrstuv", "--model ***"),
        ("--use-token --max-tokens 5 --sort-key day --password-file p.txt", None),
        ("--pad_token pad token_pattern=x https://a.org:8080/x --key-id 3 --passes 2", None),
    ],
)
def test_words_that_look_like_secrets_are_masked_and_others_are_not(typed, kept):
    assert " ".join(mask_words(typed.split())) == (kept or typed)


def test_a_secret_is_masked_inside_a_text():
    assert mask_words(["--dsn=host=db password=x user=ann", "--password=two words"]) == [
        "--dsn=host=db password=*** user=ann",
        "--password=***",
    ]
    assert mask_text("connect(password='a b', port=1)") == "connect(password='***', port=1)"
    assert mask_text('{"api_key": "x", "n": 1}') == '{"api_key": "***", "n": 1}'
    assert mask_text("no role hunter22, or hunter222", ["hunter22"]) == "no role ***, or hunter222"


@given(st.text(string.ascii_letters + string.digits + string.punctuation), st.integers(0, 2))
def test_nothing_of_a_secret_is_left_and_masking_again_changes_nothing(secret, form):
    secret = f"§{secret}§"
    words = mask_words(
        [["--token", secret], [f"--password={secret}"], [f"mysql://ann:{secret}@db/runs"]][form]
    )
    assert "§" not in str(words) and mask_words(words) == words


class Remote(DummyClassifier):
    def __init__(self, api_key=None, options=None):
        super().__init__()
        self.api_key, self.options = api_key, options


@needs_sandbox
@pytest.mark.slow
def test_no_secret_reaches_the_store_or_an_export_and_every_stored_file_is_private(cli, store):
    store.path.mkdir(mode=0o755)
    X, y = load_iris(return_X_y=True)
    with track(model := Remote("hunter22", {"url": "https://ann:hunter22@host", "token": "hunter22"}), X, y):
        model.fit(X, y)
    Path("train.py").write_text(
        "import sys, time; time.sleep(0.1); password = 'hunter22'\nraise KeyError(sys.argv)"
    )
    Path("quiet.py").write_text("")
    outcomes = [
        cli("predict", "--script=train.py", "--", "--password", "hunter22"),
        cli("predict", "sklearn:iris", f"--model={__name__}.Remote", "--grid=api_key=hunter22,hunter22b"),
        cli("predict", "sklearn:iris", f"--model={__name__}.Remote", "--param", "api_key=hunter22"),
    ]
    assert fptc("calibrate", *TINY, "--rounds=1", "--model=forest").returncode == 0
    assert fptc("watch", "--detach", "quiet.py", "--token=hunter22").returncode == 0
    wait_for(lambda: cli("jobs", "--json").json["jobs"][0]["state"] == "done")
    outcomes += [cli("report", "--about=predictions", *more) for more in ([], ["--json"])]
    outcomes += [cli("history", "--json"), cli("export", "export.json")]
    assert [each.status for each in outcomes] == [0] * 7 and "--password \\*\\*\\*" in outcomes[3].out
    assert "hunter22" not in str(outcomes) + Path("export.json").read_text()
    files = [path for path in store.path.rglob("*") if path.is_file()]
    assert len(files) > 10 and not [path for path in files if b"hunter22" in path.read_bytes()]
    assert not [path for path in store.path.rglob("*") if path.stat().st_mode & 0o077]


def test_an_export_keeps_the_mode_of_the_file_that_it_replaces(cli):
    before = os.umask(0o027)
    try:
        for words in (["export"], ["report", "-o"]):
            path = Path(f"{words[0]}.json")
            assert cli(*words, path).status == 0 and stat.S_IMODE(path.stat().st_mode) == 0o640
            for mode in (0o600, 0o664):
                path.chmod(mode)
                assert cli(*words, path).status == 0 and stat.S_IMODE(path.stat().st_mode) == mode
    finally:
        os.umask(before)
