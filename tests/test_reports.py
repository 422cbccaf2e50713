import csv
import io
import json
import re
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from fptc_store import Store
from fptc_tui.analysis.anova import Anova
from fptc_tui.measure.host import this_host
from fptc_tui.report import as_latex, as_markdown
from fptc_tui.report.findings import of_anova
from fptc_tui.report.study import analyse
from fptc_tui.report.tables import anova_cells, study_tables
from tests.helpers import made_up_results, other_host

AWKWARD = "=d[train]|x_{1}&<b>$\x1b[31m.csv"
markup = st.text("ab |*_`[]()<>\\&#$%{}~^!:/", min_size=1).map(lambda text: f"a{text}b")


@given(markup)
def test_any_name_is_one_plain_cell_in_markdown(name):
    tokens = (
        MarkdownIt().enable(["table", "strikethrough"]).parse(f"| h |\n|---|\n| {as_markdown.escape(name)} |")
    )
    cell = [token for token in tokens if token.type == "inline"][1]
    assert [(part.type, part.content) for part in cell.children] == [("text", name)]


@given(markup)
def test_no_special_character_is_left_bare_in_latex(name):
    bare = re.sub(r"\\text[a-z]+\{\}|\\[&%$#_{}]|\{[][*]\}", "", as_latex.escape(name))
    assert not set(bare) & set("\\&%$#_{}~^[]")


def test_every_format_states_the_host_and_keeps_names_as_text(cli, store):
    store.merge(made_up_results(this_host(), dataset=AWKWARD))
    texts = {name: cli("report", "--format", name).out for name in ("markdown", "csv", "latex")}
    for text in texts.values():
        assert all(word in text for word in (this_host().fingerprint, "scikit-learn", "seed 0", "hindsight"))
        assert "\x1b" not in text
    rows = list(csv.DictReader(io.StringIO(texts["csv"])))
    assert {row["dataset"] for row in rows} == {"", "'" + AWKWARD.replace("\x1b", "\\x1b")}
    assert cli("report", "--json").json["evaluations"][0]["dataset"] == AWKWARD


def test_no_column_hides_another_in_the_csv(cli, store):
    store.merge(made_up_results(this_host()))
    for table in study_tables(analyse(store.results(this_host()))):
        assert len({"table", *(column.name for column in table.columns)}) == 1 + len(table.columns)
    rows = csv.DictReader(io.StringIO(cli("report", "--format", "csv").out))
    assert [row["model"] for row in rows if row["by model"]] == ["logreg", "forest"]


def test_old_timings_are_judged_by_a_new_calibration(cli, store):
    def predicted(path, pace):
        Store(path).merge(made_up_results(this_host(), pace))
        return cli("report", "--json", "--store", path).json["evaluations"][0]["errors"][0]["predicted"]

    assert predicted("slow", 2) == pytest.approx(2 * predicted("quick", 1))


def test_hindsight_methods_are_labelled(cli, store):
    store.merge(made_up_results(this_host()))
    logreg, forest = (
        [m["method"] for m in e["methods"]] for e in cli("report", "--json").json["evaluations"]
    )
    assert (logreg, forest) == (["model", "fptc", "model_true_q", "fptc_true_q"], ["model", "fptc"])


@pytest.mark.parametrize(("kind", "magic"), [("svg", b"<?xml"), ("png", b"\x89PNG")])
def test_figures_are_saved_and_linked(cli, store, kind, magic):
    store.merge(made_up_results(this_host(), dataset=AWKWARD))
    assert cli("report", "-o", "out.md", "--figures", kind).status == 0
    links = re.findall(r"\]\((out-figures/.+)\)", Path("out.md").read_text())
    assert len(links) == 7 and all(Path(link).read_bytes().startswith(magic) for link in links)


def test_a_report_into_a_missing_folder_says_so(cli):
    outcome = cli("report", "-o", "nowhere/out.md")
    assert outcome.status == 2 and "folder that exists" in outcome.err


@pytest.fixture
def exported(cli):
    Store("theirs").merge(made_up_results(other_host(), pace=2))
    assert cli("export", "node.json", "--host", "node-7", "--store", "theirs").status == 0
    return Path("node.json")


def test_import_compare_and_predict_for_another_host(cli, store, exported):
    store.merge(made_up_results(this_host()))
    assert "Imported" in cli("import", exported).out
    database = (store.path / "cache.db").read_bytes()
    assert "Nothing changed" in cli("import", exported).out
    assert (store.path / "cache.db").read_bytes() == database
    assert [host["origin"] for host in cli("hosts", "--json").json["hosts"]] == ["here", "imported"]
    slopes = cli("compare", "here", "NODE-7", "--json").json["slopes"]
    assert [slope["ratio"] for slope in slopes] == pytest.approx([2] * 8)
    words = "predict", "--rows", 50_000, "--features", 40, "--model", "forest", "--json"
    assert cli(*words, "--host", "node-7").json["seconds"] == pytest.approx(2 * cli(*words).json["seconds"])
    assert "'node-7'" in cli(*words, "--host", "node7").err


@pytest.mark.parametrize(
    "spoil",
    [
        lambda text: text[:-50],
        lambda text: "[]",
        lambda text: text.replace('"format":1', '"format":99'),
        lambda text: text.replace('"seconds":2.0', '"seconds":-2.0'),
        lambda text: text.replace("Another CPU", "Edited CPU"),
        lambda text: text.replace(json.loads(text)["results"]["host"]["fingerprint"], "../../outside"),
    ],
)
def test_a_bad_export_changes_nothing(cli, store, exported, spoil):
    exported.write_text(spoil(exported.read_text()))
    assert cli("import", exported).status == 2
    assert not store.path.exists()


@pytest.mark.parametrize("seconds", ["1e-320", "1e-300", "1e12"])
def test_an_absurd_timing_does_not_stop_the_report(cli, store, exported, seconds):
    exported.write_text(re.sub(r'"seconds":[\d.e-]+', f'"seconds":{seconds}', exported.read_text(), count=40))
    assert cli("import", exported).status == 0
    for format_ in ("markdown", "json"):
        report = cli("report", "--host", "node-7", "--format", format_)
        assert report.status == 0 and ("cannot be real" in report.out) == (seconds != "1e12")


def test_each_table_opens_with_what_its_figures_show(cli, store):
    store.merge(made_up_results(this_host()))
    report = cli("report").out
    # The made-up forest follows √v, so from 100 to 1,600 features the paper's slope falls fourfold.
    assert "forest's varies 4.0-fold" in report and "though not with the corrected formula" in report
    assert "The longest, logreg on flowers, takes 1.5 s." in report
    assert all(not section.split("\n")[2].startswith("|") for section in report.split("## ")[1:])


@pytest.mark.parametrize(("ratio", "said"), [(3.5, "is inconclusive"), (1.1, "is not seen to move")])
def test_slopes_far_apart_with_a_large_p_are_inconclusive(ratio, said):
    test = Anova((), (), "same mean", 0.3, median_ratio=ratio)
    result = SimpleNamespace(
        groups=[1], run=SimpleNamespace(model="logreg"), anovas=[test], corrected_anovas=[test]
    )
    assert said in of_anova(SimpleNamespace(calibrations=[result]))
    assert anova_cells(test)[-1] == ("inconclusive" if ratio > 2 else "same mean")
