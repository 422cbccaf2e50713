"""MLflow. Each of its clients asks one of two registries for the store that an address names."""

import sys
import tempfile
from typing import Any
from urllib.parse import urlparse

from fptc_tui.instrument.adapter import Adapter
from fptc_tui.instrument.events import MethodLookup, TrackerAddress
from fptc_tui.instrument.names import Names

_TRACKING, _MODELS = "tracking._tracking_service", "tracking._model_registry"


class TrackingStore(TrackerAddress):
    library = "MLflow"

    def _address(self) -> str:
        return sys.modules["mlflow"].get_tracking_uri()

    def read(self) -> None:
        address = str(self.given["store_uri"] or self._address())
        scheme = urlparse(address).scheme
        self.is_remote = scheme not in ("", "file", "sqlite") or address.startswith("databricks")

    def run_locally(self) -> Any:
        folder = f"{tempfile.gettempdir()}/fptc-tui-mlflow"
        files = {"artifact_uri": folder} if "artifact_uri" in self.given else {}
        return self.run(store_uri=f"sqlite:///{folder}.db", **files)


class ModelStore(TrackingStore):
    def _address(self) -> str:
        return sys.modules["mlflow"].get_registry_uri()


class Autologging(MethodLookup):
    def read(self) -> None:
        self.is_of_an_estimator = hasattr(self.given["obj"], "get_params") or self.given["name"] == "fn"


ADAPTER = Adapter(
    "mlflow",
    oldest="3.19",
    module="mlflow",
    functions={
        f"{_TRACKING}.registry.TrackingStoreRegistry.get_store": TrackingStore,
        f"{_MODELS}.registry.ModelRegistryStoreRegistry.get_store": ModelStore,
        "utils.gorilla.get_original_attribute": Autologging,
    },
    needs=(
        Names(f"mlflow.{_TRACKING}.registry", "TrackingStoreRegistry.get_store", "store_uri"),
        Names("mlflow.utils.autologging_utils", "disable_autologging"),
    ),
    unlogged=lambda: sys.modules["mlflow.utils.autologging_utils"].disable_autologging(),
    offline={"MLFLOW_DISABLE_TELEMETRY": "true"},
)
