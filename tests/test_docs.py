import re

from benchmarks import docs, rehearsal_cases
from benchmarks.common import Results
from benchmarks.predict_cases import CASES
from tests.helpers import ROOT


def test_the_tables_are_those_of_the_stored_results():
    assert Results("predict").cases.keys() == {case.key for case in CASES}
    assert Results("rehearsal").cases.keys() >= {case.key for case in rehearsal_cases.CASES}
    for path, text in docs.pages().items():
        assert path.read_text() == text, "Run python -m benchmarks.docs"


def test_ci_runs_the_readmes_test_command():
    [command] = re.findall(r"^python3 .*pytest$", (ROOT / "README.md").read_text(), re.M)
    assert command in (ROOT / ".ci" / "run").read_text()


def test_links_lead_somewhere():
    for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        for file, section in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), (page.name, file)
            if section:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
                assert section in [
                    re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings
                ]


def test_the_manuals_adapter_is_the_real_one():
    [example] = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "development.md").read_text(), re.S)
    assert example in (ROOT / "fptc_tui" / "instrument" / "adapters" / "statsmodels.py").read_text()
