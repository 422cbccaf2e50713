"""A changed model, with the words and the Python that make the change."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from fptc_tui.data.rows import is_sparse
from fptc_tui.masking import mask_text
from fptc_tui.predict.core.estimators import variant
from fptc_tui.predict.core.option import OptionKind
from fptc_tui.predict.core.spec import FitSpec


def keywords_text(params: dict[str, Any]) -> str:
    """Write the keywords of a call. A step's name need not be an identifier."""
    if all(map(str.isidentifier, params)):
        return ", ".join(f"{key}={value!r}" for key, value in params.items())
    return f"**{params!r}"


class EditStep(NamedTuple):
    words: str
    lines: tuple[str, ...]
    params: dict[str, Any] | None = None  # if it only sets these


@dataclass(frozen=True)
class Edit:
    kind: OptionKind
    model: Any
    steps: tuple[EditStep, ...] = ()
    rows: int | None = None  # to train on, if not all

    @property
    def words(self) -> str:
        return mask_text(", ".join(step.words for step in self.steps)) or "no change"

    @property
    def code(self) -> str:
        lines = [line for step in self.steps for line in step.lines]
        lines.sort(key=lambda line: not line.startswith(("from ", "import ")))
        return mask_text("\n".join(lines))

    def _extended(self, kind: OptionKind, model: Any, steps: tuple[EditStep, ...]) -> "Edit":
        """Its kind is that of its last step, but another model stays of that kind when it is cut down."""
        return replace(self, kind="model" if self.kind == "model" else kind, model=model, steps=steps)

    def then(self, kind: OptionKind, model: Any, words: str, *lines: str) -> "Edit":
        return self._extended(kind, model, (*self.steps, EditStep(words, lines)))

    def with_params(self, kind: OptionKind, params: dict[str, Any]) -> "Edit":
        model, steps = variant(self.model, **params), self.steps
        if steps and (earlier := steps[-1].params):  # one call sets them all
            steps, params = steps[:-1], earlier | params
        words = ", ".join(f"{key}={value!r}" for key, value in params.items())
        step = EditStep(words, (f"model.set_params({keywords_text(params)})",), params)
        return self._extended(kind, model, (*steps, step))

    def with_rows(self, rows: int, spec: FitSpec) -> "Edit":
        """Train on a random sample, which keeps the rows' order."""

        def cut(name: str, value: Any) -> str:
            if hasattr(value, "iloc"):
                return f"{name} = {name}.iloc[keep]"
            if is_sparse(value):
                return f"{name} = {name}.tocsr()[keep]"
            if isinstance(value, list | tuple):
                return f"{name} = [{name}[row] for row in keep]"
            return f"{name} = {name}.take(keep)" if hasattr(value, "num_rows") else f"{name} = {name}[keep]"

        total = spec.shape.rows
        lines = [
            "import numpy as np",
            f"keep = np.sort(np.random.default_rng(0).choice({total}, {rows}, replace=False))",
            cut("X", spec.X),
            *([cut("y", spec.y)] if spec.y is not None or spec.X is None else []),
            *(["# Cut any argument of fit that has a value for each row alike."] if spec.fit_params else []),
        ]
        return replace(self.then("rows", self.model, f"{rows:,} of the {total:,} rows", *lines), rows=rows)
