import csv
import gzip
import io
import json
import threading
from hashlib import md5
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import Request, urlopen

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.datasets import _openml, dump_svmlight_file
from sklearn.feature_extraction.text import TfidfVectorizer

from fptc_tui.data import delimited
from fptc_tui.data.load import load
from fptc_tui.data.options import ReadOptions
from fptc_tui.errors import InputError
from fptc_tui.measure import limits
from tests.helpers import SHARED, needs_shared

random = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "height": random.normal(170, 9, 40).round(2),
        "income": random.integers(900, 90_000, 40),
        "city": random.choice(["Oslo", "Lima", "Pune"], 40),
        "joined": pd.date_range("2024-01-09", periods=40, freq="5D"),
        "outcome": random.choice(["yes", "no"], 40),
    }
)
CLEAN = FRAME.to_csv(index=False)


def read(content, name="data.csv", needed=None, **options):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return load(str(Path(name).absolute()), ReadOptions(**options), needed)


def same(found, expected):
    return found.record().digest == expected.record().digest


@pytest.mark.parametrize("spelling", ["({})", "{}-", "-${}", "$({})", "−{}"])
def test_a_negative_amount_as_accounts_write_it(spelling):
    lines = [f"{spelling.format(i + 0.5) if i % 2 else i},{'ab'[i % 3 > 0]}" for i in range(30)]
    assert read("\n".join(["amount,label", *lines]), scale=False).X[:4, 0].tolist() == [0, -1.5, 2, -3.5]


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("header", [True, False])
def test_a_large_file_is_read_like_a_small_one(monkeypatch, ending, header):
    expected, shares = read(CLEAN), []
    monkeypatch.setattr(delimited, "_PARALLEL_BYTES", 0)
    text = "\ufeff" + FRAME.to_csv(index=False, header=header, sep=";", decimal=",", lineterminator=ending)
    assert same(read(text), expected)
    load("data.csv", on_progress=shares.append)
    assert shares and all(0 <= share <= 1 for share in shares)
    with pytest.raises(InputError, match="--encoding"):
        read((text * 900).encode() + b"1;2;K\xf6ln;2024-01-09;no")
    with pytest.raises(InputError, match=f"line {41 + header} has 2 cells"):
        read(text + "1;2")


def test_a_clean_file(cli):
    read(CLEAN)
    about = cli("inspect", "data.csv", "--json").json
    expected = {
        "rows": 40,
        "columns": 4,
        "features": 6,
        "target": "outcome",
        "task": "classification",
        "classes": 2,
    }
    assert about.items() >= expected.items()
    assert "the last column" in about["notes"][0] and any(
        "One-hot encoded 'city'" in n for n in about["notes"]
    )
    assert np.allclose(read(CLEAN).X.std(axis=0), 1) and read(CLEAN, scale=False).X[0, 0] == FRAME.height[0]


@given(
    st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", "."), ("\t", ","), ("|", "."), (" ", ".")]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["", "\ufeff", "Customer export\n\n", "# Licence: free to use, with credit\n"]),
    st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%b-%Y"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.booleans(),
    st.booleans(),
    st.booleans(),
)
def test_any_ordinary_saving_is_the_same_dataset(marks, ending, title, dates, quoting, index, header, gaps):
    index = index and marks[0] != " "
    text = FRAME.to_csv(
        sep=marks[0], decimal=marks[1], date_format=dates, quoting=quoting, index=index, header=header
    )
    text = text.replace("\n", "\n\n", 5 * gaps)
    assert same(read((title + text).replace("\n", ending)), read(CLEAN))


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",", ", "),
        CLEAN.replace("yes", " YES ", 4).replace("Oslo", "oslo", 3),
        CLEAN + ",,,,\n,,,,\n",
        CLEAN.replace("\n", ",\n"),
        FRAME.assign(income=FRAME.income.map("{:,}".format)).to_csv(index=False),
        FRAME.assign(id=range(500, 540), note=[f"call back {i}" for i in range(40)]).to_csv(index=False),
    ],
)
def test_untidy_files(text):
    assert same(read(text, target="OUTCOME"), read(CLEAN))


@pytest.mark.parametrize("spelling", ["?", "na", "NA", "N/A", "nan", " "])
def test_missing_cells_are_filled_alike(spelling):
    gappy = FRAME.assign(
        height=FRAME.height.mask(FRAME.index % 7 == 3), city=FRAME.city.mask(FRAME.index == 5)
    )
    found = read(gappy.to_csv(index=False, na_rep=spelling))
    assert same(found, read(gappy.to_csv(index=False)))
    assert "Filled 6 cells of 'height' with its median." in found.notes


def test_other_formats_hold_the_same_dataset():
    workbook = io.BytesIO()
    FRAME.to_excel(workbook, index=False, startrow=2, startcol=1)
    arff = (
        "% note\n@relation r\n@attribute height real\n@attribute income integer\n"
        "@attribute city {Oslo,Lima,Pune}\n"
        "@attribute joined date 'yyyy-MM-dd'\n@attribute outcome {yes,no}\n@data\n" + CLEAN.partition("\n")[2]
    )
    files = {
        "a.tsv.gz": gzip.compress(CLEAN.replace(",", "\t").encode()),
        "a.parquet": FRAME.to_parquet(),
        "a.XLSX": workbook.getvalue(),
        "a.arff": arff,
        "a.data": CLEAN.partition("\n")[2],
    }
    assert [name for name, content in files.items() if not same(read(content, name), read(CLEAN))] == []


def test_sparse_data_stays_sparse_through_scaling():
    X, y = sparse.random(30, 200, 0.05, "csr", random_state=0), np.arange(30) % 2
    dump_svmlight_file(X, y, "words")
    sparse.save_npz("words.npz", sparse.hstack([X, y[:, None]], "csr"))
    Path("words.arff").write_text(
        "@relation r\n@attribute a real\n@attribute b real\n@attribute class {x,y}\n"
        "@data\n{0 2}\n{1 3,2 y}\n{0 1}\n"
    )
    for name, stored in (("words", X.nnz), ("words.npz", X.nnz), ("words.arff", 3)):
        found = load(name)
        assert (found.X.nnz, found.classes) == (stored, 2)


def test_choosing_the_label_and_the_task():
    named = FRAME.rename(columns={"city": "Class"}).to_csv(index=False)
    assert [read(named, target=wish).target for wish in (None, "2", "-1")] == ["Class", "income", "outcome"]
    assert read(CLEAN, target="height").task == "regression"
    assert read("a,y\n1,1\n2,2\n3,1\n4,3\n", task="regression").classes == 0
    assert read(CLEAN, drop=("CITY", "joined")).X.shape == (40, 2)


def test_many_categories_do_not_explode():
    frame = pd.DataFrame({"shop": [f"s{i % 900}" for i in range(9000)], "y": np.arange(9000) % 2})
    assert read(frame.to_csv(index=False)).X.shape == (9000, 50)


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ("", {}, "empty"),
        ("a,b\n", {}, "no rows"),
        (CLEAN.replace("yes", "no"), {}, "one class"),
        (CLEAN, {"target": "outcom"}, "Did you mean 'outcome'"),
        ("a,label_1,label_2\n1,0,1\n2,1,1\n", {}, "multi-label"),
        (CLEAN + "1,2\n", {}, "line 42 has 2 cells"),
        (CLEAN + "1,2,3,4,5,6\n", {}, "line 42 has 6 cells"),
        (CLEAN + "inf,2,Oslo,2024-01-01,no\n", {}, "'height' holds an infinite"),
        (CLEAN + "tall,2,Oslo,2024-01-01,no\n", {}, "row 41 has 'tall'"),
        (CLEAN, {"target": "height", "needed": "classification"}, "continuous"),
        (CLEAN.replace("Oslo", "Tromsø").encode("cp1252"), {}, "--encoding"),
        ("when,y\n01/02/2024,a\n03/04/2024,b\n", {}, "--dates"),
        ('cost;y\n"1,250";a\n"2,500";b\n', {}, "--decimal"),
        ("import os", {"name": "train.py"}, "predict --script"),
        ("anything", {"name": "data.pkl"}, "never loaded"),
        (gzip.compress(CLEAN.encode())[:-20], {"name": "data.csv.gz"}, "whole"),
        (CLEAN, {"name": "data.xlsx"}, "rightly named"),
        (CLEAN, {"name": "data.parquet"}, "rightly named"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_a_refusal_names_the_cause(content, options, cause):
    with pytest.raises(InputError, match=cause):
        read(content, **options)


def test_the_named_option_settles_it():
    assert read(CLEAN.replace("Oslo", "Tromsø").encode("utf-16"), encoding="utf-16").X.shape == (40, 6)
    days = read("when,y\n01/02/2024,a\n03/02/2024,b\n", dates="day-first", scale=False).X
    assert days[1, 0] - days[0, 0] == 2


def test_pickled_arrays_are_refused():
    np.savez("objects.npz", X=np.array([[{}, {}]]), y=[1])
    with pytest.raises(InputError, match="never loaded"):
        load("objects.npz")


def test_a_small_archive_that_unpacks_to_too_much_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "free_memory", lambda: 30_000_000)
    with pytest.raises(InputError, match="limit is 10 MB"):
        read(gzip.compress(b"a,b,y\n" + b"0,0,1\n0,1,0\n" * 3_000_000), "bomb.csv.gz")
    np.savez_compressed("bomb.npz", X=np.zeros((2000, 1000)), y=np.arange(2000) % 2)
    with pytest.raises(InputError, match="too large"):
        load("bomb.npz")


@pytest.fixture
def openml(monkeypatch, tmp_path):
    """A stand-in on loopback, to which every request of scikit-learn's fetcher is sent."""
    arff = b"@relation r\n@attribute a real\n@attribute kind {x,y}\n@data\n1,x\n2,y\n3,x\n"
    about = {"id": "7", "name": "toy", "version": 1, "status": "active", "format": "ARFF", "file_id": "7"}
    about |= {
        "url": "https://openml.invalid/toy.arff",
        "md5_checksum": md5(arff).hexdigest(),
        "description": "",
    }
    flags = {"is_ignore": "false", "is_row_identifier": "false", "number_of_missing_values": "0"}
    features = [
        {"index": "0", "name": "a", "data_type": "numeric", "is_target": "false", **flags},
        {"index": "1", "name": "kind", "data_type": "nominal", "is_target": "true", **flags},
    ]
    reply = {
        "data": {"dataset": [{"did": 7, "version": 1}]},
        "data_set_description": about,
        "data_features": {"feature": features},
        "data_qualities": {"quality": [{"name": "NumberOfInstances", "value": "3"}]},
    }

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(
                arff if self.path.endswith((".arff", "download/7")) else json.dumps(reply).encode()
            )

    with HTTPServer(("127.0.0.1", 0), Handler) as server:

        def redirected(request):
            return urlopen(Request(f"http://127.0.0.1:{server.server_port}{urlsplit(request.full_url).path}"))

        monkeypatch.setattr(_openml, "urlopen", redirected)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("SCIKIT_LEARN_DATA", str(tmp_path / "downloads"))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_openml_by_name_and_id_and_offline(cli, openml):
    for name in ("openml:toy", "openml:7"):
        assert cli("inspect", name, "--json").json.items() >= {"rows": 3, "target": "kind"}.items()
    openml.shutdown()
    openml.server_close()
    offline = cli("inspect", "openml:other")
    assert offline.status == 2 and "offline" in offline.err


@pytest.mark.parametrize(
    "seam", ["", "\n", "Second region\n", ",,,,\nSecond region,,,,\n", "Part 2\n\nof 3,x\n", "\ufeff"]
)
def test_joined_exports_are_read_as_one(seam):
    joined = read(
        FRAME[:25].to_csv(index=False) + seam + FRAME[25:].to_csv(index=False).replace("city", "City")
    )
    assert same(joined, read(CLEAN)) and any("1 repeated header" in note for note in joined.notes)


def test_a_seam_in_a_workbook_is_skipped_and_a_broken_one_is_named():
    rows = [
        *FRAME[:25].to_numpy().tolist(),
        ["Second region", *[None] * 4],
        list(FRAME),
        *FRAME[25:].to_numpy().tolist(),
    ]
    pd.DataFrame(rows, columns=FRAME.columns).to_excel("joined.xlsx", index=False)
    assert same(load(str(Path("joined.xlsx").absolute())), read(CLEAN))
    with pytest.raises(InputError, match="line 42 has 1 cell"):
        read(CLEAN + "Second region\n" + CLEAN.partition("\n")[2])
    with pytest.raises(InputError, match="data row 41 is a second header"):
        read(CLEAN + FRAME[FRAME.columns[::-1]].to_csv(index=False))


@pytest.mark.parametrize("rows", ["2.1,a\n2.7,b\n-0.5,a", "{0 2.1}\n{0 2.7,1 b}\n{0 -0.5}"])
def test_fractions_in_an_integer_attribute_are_kept(rows):
    X = read(
        f"@relation r\n@ATTRIBUTE 'a dose' INTEGER\n@attribute class {{a,b}}\n@data\n{rows}\n",
        "d.arff",
        scale=False,
    ).X
    assert sparse.csr_matrix(X).toarray().ravel().tolist() == [2.1, 2.7, -0.5]


NOTES = [
    f"Order {i} for {city} was {'never' if i % 2 else 'finally'} sent" for i, city in enumerate(FRAME["city"])
]


def test_free_text_is_vectorised_unless_asked_otherwise():
    text, expected = FRAME.assign(note=NOTES).to_csv(index=False), TfidfVectorizer().fit_transform(NOTES)
    found = read(text, scale=False)
    assert found.target == "outcome" and found.X[:, -expected.shape[1] :] == pytest.approx(expected.toarray())
    assert same(read(text, find_text=False), read(CLEAN))
    assert "Vectorised 'city' by TF-IDF, as 3 words" in " ".join(read(CLEAN, text=("city",)).notes)
    alone = read(FRAME[["outcome"]].assign(note=NOTES).to_csv(index=False))
    assert sparse.issparse(alone.X) and alone.X.toarray() == pytest.approx(expected.toarray())


@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_a_header_that_ends_in_empty_cells_and_a_sentence_that_spills_into_them(separator):
    rows = [[outcome, note, "", ""] for outcome, note in zip(FRAME["outcome"], NOTES, strict=True)]
    clean = read("outcome,note\n" + "\n".join(",".join(row[:2]) for row in rows))
    rows[30][1:] = rows[30][1].split(" ", 2)
    assert same(read("\n".join(map(separator.join, [["outcome", "note", "", ""], *rows]))), clean)


def published_files():
    manifest = SHARED / "files" / "manifest.csv"
    for row in csv.DictReader(manifest.read_text().splitlines() if manifest.exists() else []):
        yield pytest.param(row, id=row["file"])


@needs_shared
@pytest.mark.parametrize("row", list(published_files()))
def test_the_published_files_have_their_manifests_shapes(cli, row):
    words, classes = ["inspect", SHARED / "files" / row["file"], "--json"], row["classes"]
    outcome = cli(*words)
    if "multi-label" in row["label"]:
        assert outcome.status == 2 and "multi-label" in outcome.err
        outcome, classes = cli(*words, "--target", -1), 2
    if "two values in one cell" in row["note"]:
        assert outcome.status == 2 and "'14.6 9'" in outcome.err
        outcome = cli(*words, "--missing", "14.6 9")
    found = [outcome.json[key] for key in ("rows", "columns", "classes")]
    assert found == [int(count) for count in (row["rows"], row["features"] or 1, classes)]


RECORDS = json.loads(FRAME.assign(joined=FRAME["joined"].astype(str)).to_json(orient="records"))
AS_LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("data.jsonl", AS_LINES),
        ("data.NDJSON", "\ufeff\n" + AS_LINES.replace("\n", "\r\n\r\n")),
        ("data.txt", AS_LINES),
        ("data.json", json.dumps(RECORDS, indent=2)),
        ("data.json.gz", gzip.compress(json.dumps(RECORDS).encode())),
    ],
    ids=lambda value: value if len(value) < 20 else "",
)
def test_json_records_are_read_as_their_csv_is(name, content):
    assert same(read(content, name), read(CLEAN))


def test_nested_records_are_flattened_and_lists_are_dropped_with_a_note():
    records = (
        {"size": {"cm": i if i != 1 else float("nan")}, "tags": ["a"], "label": i % 2} for i in range(30)
    )
    found = read("\n".join(map(json.dumps, records)), "data.jsonl", scale=False)
    assert found.X[[0, 2, 3], 0].tolist() == [0, 2, 3] and "Dropped 'tags', which holds lists." in found.notes


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (AS_LINES + '{"height": 1,', "not valid JSON at line 41"),
        (json.dumps({"data": RECORDS}), "orient='records'"),
        ("[1, 2, 3]", "two or more records"),
        ("[" * 100_000, "nested too deeply"),
    ],
    ids=["cut off", "wrapped", "numbers", "deep"],
)
def test_json_that_is_no_table_is_refused_with_its_cause(content, message):
    with pytest.raises(InputError, match=message):
        read(content, "data.json")


@pytest.mark.parametrize("gaps", [("  ", " ", "\t"), ("\t", "   ", " \t ")])
def test_spaces_and_tabs_may_both_part_the_columns(gaps):
    rows = [
        ["depth", "width", "load", "label"],
        *([i + 0.5, i % 7, 3 * i, f'"pier {i % 2}"'] for i in range(40)),
    ]
    mixed = "\n".join(
        "".join(f"{cell}{gap}" for cell, gap in zip(row, (*gaps, ""), strict=True)) for row in rows
    )
    assert same(read(mixed, "piers.data"), read("\n".join(",".join(map(str, row)) for row in rows)))


def test_spaces_inside_the_cells_of_a_tab_separated_file_part_nothing():
    rows = (
        f"{i + 1} 200\t2024-01-{i % 28 + 1:02} 10:00\tNew {'York' if i % 2 else 'Delhi'}" for i in range(40)
    )
    found = read("\n".join(["net amount\tpaid at\tcity name", *rows]), "data.tsv", scale=False)
    assert (found.columns, found.target, found.X[1, 0]) == (2, "city name", 2200)


@pytest.mark.parametrize(("name", "target"), [("score", "score"), ("score", "SCORE"), ("label", None)])
def test_a_label_whose_name_two_columns_share_must_be_given_by_its_position(name, target):
    content = "\n".join([f"{name},size,{name}", *(f"{i % 2},{i * i % 11},{i % 3}" for i in range(30))])
    with pytest.raises(InputError, match="--target 1 or --target 3"):
        read(content, target=target)
    assert [read(content, target=position).classes for position in "13"] == [2, 3]
