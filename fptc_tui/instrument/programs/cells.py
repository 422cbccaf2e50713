"""One cell of a notebook, and the Python that it stands for, line by line."""

import ast
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from fptc_tui.instrument.script import parse

# The cell magics whose body is Python. They are given a call of the body, so that its lines stay the cell's.
_AROUND_PYTHON = re.compile(r"\s*%%(time|timeit|capture|prun|track|predict)\b(.*)")


def _transform(text: str) -> str:
    from IPython.core.inputtransformer2 import TransformerManager

    return TransformerManager().transform_cell(text)


@dataclass(frozen=True)
class CodeCell:
    file: str  # as places name it
    text: str
    may_fail: bool = False

    def split(self) -> tuple[list[tuple[str, str]], str]:
        """Return the magics around its Python, each with its options, and the text with those left blank."""
        magics, text = [], self.text
        while found := _AROUND_PYTHON.match(text):
            magics.append((found[1], found[2].strip()))
            text = "\n" * found[0].count("\n") + text[found.end() :]
        return magics, text

    def python(self, transform: Callable[[str], str] = _transform) -> str:
        """Return it with IPython's own syntax turned into calls, and every line where it was."""
        text = self.split()[1]
        blank = text[: len(text) - len(text.lstrip())].count("\n")
        return "\n" * blank + transform(text.split("\n", blank)[-1])

    def check(self) -> None:
        # A single line may be a magic with no %, such as `pip install x`, which only a shell can tell.
        if not (self.may_fail or re.fullmatch(r"\s*\w+ [^\n=(]*\s*", self.text)):
            compile(parse(self.python(), self.file), self.file, "exec", dont_inherit=True)

    def syntax(self) -> ast.Module:
        with suppress(SyntaxError, ValueError):
            return parse(self.python())
        return ast.Module([], [])
