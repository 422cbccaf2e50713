"""How people spell a number, a date or a missing value."""

import re
import unicodedata
from collections.abc import Iterable

MISSING = ("", "?", "na", "n/a", "nan", "null", "<na>")
SPREADSHEET_ERRORS = ("#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!")
# Among numbers these are missing values too; among words they may be categories.
NO_NUMBER = ("-", "--", "–", "—", ".", "none")


def _number(thousands: str, decimal: str) -> re.Pattern[str]:
    whole = rf"[1-9]\d{{0,2}}(?:[{thousands} '’]\d{{3}})+|\d+"
    digits = rf"(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+"
    signed = rf"[$€£¥]? ?[+-]?(?:(?:{digits})(?:e[+-]?\d+)?|inf|infinity) ?[%$€£¥]?"
    amount = rf"[$€£¥]? ?(?:{digits}) ?[%$€£¥]?"
    # Accounts write a negative amount as (12) or 12-.
    return re.compile(rf"{signed}|-{amount}|[$€£¥]? ?\({amount}\)|{amount}-")


NUMBER = {".": _number(",", "."), ",": _number(".", ",")}
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
YEAR_LAST = re.compile(r"(\d{1,2})[-/.](\d{1,2})[-/.](?:\d{4}|\d{2})(?:[ t].*)?")
DATE = re.compile(
    rf"\d{{4}}[-/.]\d{{1,2}}[-/.]\d{{1,2}}(?:[ t]\d.*)?|{YEAR_LAST.pattern}"
    rf"|(?:\d{{1,2}}[- .]+{_MONTH}|{_MONTH}[ .]+\d{{1,2}})[- .,]+\d{{2,4}}(?: \d.*)?"
)


def tidy(cell: object) -> str:
    """Return one spelling for cells that differ in letter case, spacing or Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", str(cell)).replace("−", "-").casefold().split())


def is_number_or_date(cell: str) -> bool:
    return any(pattern.fullmatch(cell) for pattern in (*NUMBER.values(), DATE))


def decimal_mark(cells: Iterable[str]) -> str | None:
    """Return the mark that these tidy cells prove to be the decimal one, if they agree."""
    proven = set()
    for cell in cells:
        marks = [mark for mark, pattern in NUMBER.items() if pattern.fullmatch(cell)]
        if len(marks) == 1:
            proven.add(marks[0])
    return proven.pop() if len(proven) == 1 else None


def to_float(cell: str, mark: str) -> float:
    sign = -1 if cell.endswith((")", "-")) else 1
    bare = re.sub(f"[{'.' if mark == ',' else ','} '’%$€£¥()]|-$", "", cell)
    return sign * float(bare.replace(",", "."))
