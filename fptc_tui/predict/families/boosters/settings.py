"""A booster's parameters, read as its own library reads them."""

import inspect
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from fptc_tui.predict.families.stopping import EarlyStop
from fptc_tui.warning import CodedWarning

# The names of each setting, in the order in which the library heeds them, and its default.
_SPELLINGS: dict[str, dict[str, tuple[str, Any]]] = {
    "lightgbm": {
        "rounds": (
            "num_iterations num_iteration n_iter num_tree num_trees num_round num_rounds nrounds"
            " num_boost_round max_iter n_estimators",
            100,
        ),
        "rate": ("learning_rate shrinkage_rate eta", 0.1),
        "patience": ("early_stopping_round early_stopping_rounds early_stopping n_iter_no_change", 0),
        "threads": ("num_threads num_thread nthread nthreads n_jobs", 0),
        "mode": ("boosting boost boosting_type", "gbdt"),
        "depth": ("max_depth", 0),
        "leaves": ("num_leaves num_leaf max_leaves max_leaf max_leaf_nodes", 31),
        "bins": ("max_bin max_bins", 255),
        "columns": ("feature_fraction sub_feature colsample_bytree", 1.0),
        "drop_rate": ("drop_rate rate_drop", 0.1),
        "skip_drop": ("skip_drop", 0.5),
        "max_drop": ("max_drop", 50),
    },
    "xgboost": {
        "rounds": ("n_estimators", 100),
        "rate": ("eta learning_rate", 0.3),
        "patience": ("early_stopping_rounds", 0),
        "threads": ("nthread n_jobs", 0),
        "mode": ("booster", "gbtree"),
        "depth": ("max_depth", 6),
        "leaves": ("max_leaves", 0),
        "bins": ("max_bin", 256),
        "columns": ("colsample_bytree", 1.0),
    },
    "catboost": {
        "rounds": ("n_estimators num_boost_round num_trees iterations", 1000),
        "rate": ("eta learning_rate", 0.06),  # it chooses its own, which is near this
        "patience": ("early_stopping_rounds od_wait", 0),
        "threads": ("thread_count", 0),
        "mode": ("boosting_type", "Plain"),
        "depth": ("max_depth depth", 6),
        "leaves": ("num_leaves max_leaves", 0),
        "bins": ("max_bin border_count", 254),
        "columns": ("colsample_bylevel rsm", 1.0),
    },
}
# XGBoost takes these beside its constructor's, and lists them only in its manual.
_XGBOOST_OWN = """
    alpha aft_loss_distribution aft_loss_distribution_scale eta feature_selector huber_slope lambda
    lambdarank_normalization lambdarank_num_pair_per_sample lambdarank_pair_method lambdarank_unbiased
    max_cached_hist_node min_split_loss ndcg_exp_gain normalize_type nthread num_class one_drop process_type
    quantile_alpha rate_drop refresh_leaf sample_type seed seed_per_iteration skip_drop top_k
    tweedie_variance_power updater disable_default_eval_metric
"""
_CATBOOST_PATIENCE = 20  # once its detector of overfitting is on
_SPAN_AT_20000_ROWS = 28
_DEVICES = "device", "device_type", "task_type", "tree_method"
NOT_PRICED = CodedWarning(
    "gpu-not-priced", "A fit on a GPU is not priced: fptc-tui times only the processor."
)


def library_of(model: Any) -> str:
    """Name the booster whose own `fit` the model runs round by round, or return an empty text."""
    library = getattr(getattr(type(model), "fit", None), "__module__", "").partition(".")[0]
    return library if library in _SPELLINGS and "XGBRF" not in type(model).__name__ else ""


def other_parameters(model: Any) -> set[str]:
    """List the parameters that it takes and `get_params` leaves out."""
    library = type(model).__module__.partition(".")[0]
    if library == "lightgbm":
        from lightgbm.basic import _ConfigAliases

        return {name for names in _ConfigAliases._get_all_param_aliases().values() for name in names}
    if library == "catboost":
        return set(inspect.signature(type(model)).parameters)
    return set(_XGBOOST_OWN.split()) if library == "xgboost" else set()


def gpu_settings(params: Mapping[str, Any]) -> list[str]:
    """List the keys that ask for a GPU. A value may be a search's list of choices."""

    def is_gpu(value: Any) -> bool:
        if isinstance(value, list | tuple):
            return any(map(is_gpu, value))
        return isinstance(value, str) and value.lower().startswith(("gpu", "cuda", "sycl"))

    return [key for key, value in params.items() if key.rpartition("__")[2] in _DEVICES and is_gpu(value)]


def asks_for_gpu(model: Any) -> bool:
    is_booster = getattr(type(model).fit, "__module__", "").partition(".")[0] in _SPELLINGS
    return is_booster and bool(gpu_settings(model.get_params(deep=False)))


def on_processor(params: Mapping[str, Any]) -> dict[str, str]:
    """Return the changes that move a fit off the GPU."""
    instead = {"task_type": "CPU", "tree_method": "hist"}
    return {key: instead.get(key, "cpu") for key in gpu_settings(params)}


def patience_of(callback: Any) -> int:
    """Return the patience of LightGBM's or XGBoost's callback for stopping early, and 0 for any other."""
    return getattr(callback, "stopping_rounds", 0) or (
        getattr(callback, "rounds", 0) if hasattr(callback, "maximize") else 0
    )


@dataclass(frozen=True)
class BoosterSettings:
    library: str
    given: Mapping[str, Any]  # of the model and of its fit

    @classmethod
    def of(cls, model: Any, fit_params: Mapping[str, Any] | None = None) -> "BoosterSettings":
        given = {key: value for key, value in (fit_params or {}).items() if value is not None}
        return cls(library_of(model), model.get_params(deep=False) | given)

    def name(self, setting: str) -> str:
        """Return the spelling that is in force."""
        names = _SPELLINGS[self.library][setting][0].split()
        return next((name for name in names if self.given.get(name) is not None), names[-1])

    def __getitem__(self, setting: str) -> Any:
        value = self.given.get(self.name(setting))
        return _SPELLINGS[self.library][setting][1] if value is None else value

    @property
    def rounds(self) -> int:
        return max(int(self["rounds"]), 1)

    @property
    def rate(self) -> float:
        return max(float(self["rate"]), 1e-9)

    @property
    def threads(self) -> int | None:
        """Its threads, where None is every core."""
        return int(self["threads"]) if int(self["threads"]) > 0 else None

    @property
    def leaves(self) -> float:
        depth, leaves = int(self["depth"]), int(self["leaves"])
        return min(2.0 ** min(depth, 60) if depth > 0 else math.inf, leaves if leaves > 0 else math.inf)

    @property
    def is_dart(self) -> bool:
        return self["mode"] == "dart"

    @property
    def grows_lopsided(self) -> bool:
        """Whether its trees may grow lopsided."""
        # CatBoost's trees are symmetric, and XGBoost's exact method scans every row at each level.
        return self["mode"] in ("gbdt", "gbrt", "goss", "gbtree") and self.given.get("tree_method") != "exact"

    def early_stop(self, rows: int) -> EarlyStop | None:
        """Guess the early stop of a fit that has a validation set, or return None if it runs to its limit."""
        detects = self.given.get("od_type") == "Iter" or self.given.get("od_pval")
        waits = [
            int(self["patience"]),
            *map(patience_of, self.given.get("callbacks") or ()),
            (_CATBOOST_PATIENCE if detects else 0),
        ]
        patience = next((wait for wait in waits if wait > 0), 0)
        if not 0 < patience < self.rounds or (self.is_dart and self.library == "lightgbm"):
            return None
        return EarlyStop.usual(self.rounds, patience, self.rate, rows, _SPAN_AT_20000_ROWS)
