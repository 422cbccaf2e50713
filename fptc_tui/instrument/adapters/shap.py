"""SHAP, whose explainers walk a model's trees, or call the model many times for each row."""

import sys
from typing import Any
from weakref import WeakKeyDictionary

from fptc_tui.instrument.adapter import Adapter
from fptc_tui.instrument.events import ExplanationCall
from fptc_tui.instrument.names import Names

_trees: "WeakKeyDictionary[Any, Any]" = WeakKeyDictionary()  # an explainer keeps only its own copy of them


class Explain(ExplanationCall):
    def read(self) -> None:
        self.explainer, *data = self.arguments
        self.title = f"{type(self.explainer).__name__}.{self.name}".removesuffix(".__call__")
        self.trees = _trees.get(self.explainer)
        # With labels or several inputs, its rows cannot simply be cut.
        is_plain = len(data) <= 1 and self.keywords.get("y") is None
        self.data = (data[0] if data else self.keywords.get("X")) if is_plain else None

    def explain(self, explainer: Any, data: Any) -> Any:
        return self.original(
            explainer, data, **{key: each for key, each in self.keywords.items() if key != "X"}
        )

    def like_it_for(self, model: Any) -> Any:
        own = self.explainer
        return sys.modules["shap"].TreeExplainer(model, own.data, own.model_output, own.feature_perturbation)

    def stretched(self, result: Any, rows: Any) -> Any:
        return [each[rows] for each in result] if isinstance(result, list) else result[rows]


class ReadTrees(Explain):
    def read(self) -> None:
        _trees[self.arguments[0]], self.data, self.trees = self.given["model"], None, None


ADAPTER = Adapter(
    "shap",
    oldest="0.51",
    module="shap",
    functions={
        "Explainer.__call__": Explain,
        "KernelExplainer.shap_values": Explain,
        "TreeExplainer.__init__": ReadTrees,
        "TreeExplainer.shap_values": Explain,
        "TreeExplainer.shap_interaction_values": Explain,
    },
    optional=("TreeExplainer.__init__",),  # every class has one
    needs=(Names("shap", "TreeExplainer", "data model_output feature_perturbation"),),
)
