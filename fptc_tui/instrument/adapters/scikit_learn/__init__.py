"""scikit-learn, and every library whose estimators descend from its base class."""

from fptc_tui.instrument.adapter import Adapter
from fptc_tui.instrument.adapters.scikit_learn import counters, loops
from fptc_tui.instrument.events import EstimatorCall
from fptc_tui.instrument.names import Names

ADAPTER = Adapter(
    "scikit-learn",
    oldest="1.5",
    module="sklearn.base",
    models={"BaseEstimator": EstimatorCall},
    needs=(
        Names("sklearn.base", "BaseEstimator._validate_params"),
        Names("sklearn.utils._available_if", "_AvailableIfDescriptor", "fn"),
    ),
    counters=counters.BY_CLASS,
    reads=(*counters.READ, *loops.READ),
)
