"""Names and figures that are needed without scikit-learn."""

METHODS = ("auto", "probe", "model", "fptc")
VARIABLES = ("rows", "trees", "iterations")
MOST_ROWS = 10**12
MOST_CORES = 10**5
LABELS_IN_PASSING = 20_000  # that are looked through for classes, in the middle of the user's code
REHEARSAL_LIMIT_SECONDS = 120  # for a call or a script that is given no budget
USUAL_EFFORT = 0.05  # the share of the predicted time that predicting aims to take
LONGEST_USUAL_SECONDS = 300  # that it aims to take, unless it is given an effort
WORKER_START_SECONDS = 2.5  # for a process to import scikit-learn, on the reference core
COMMON_MODELS = (
    "forest",
    "logreg",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "ExtraTreesClassifier",
    "DecisionTreeClassifier",
    "GradientBoostingClassifier",
    "HistGradientBoostingClassifier",
    "HistGradientBoostingRegressor",
    "LogisticRegression",
    "SVC",
    "SVR",
    "LinearSVC",
    "MLPClassifier",
    "KMeans",
    "KNeighborsClassifier",
)


def is_own_model(name: str) -> bool:
    return ":" in name


def may_probe(method: str) -> bool:
    return method in ("auto", "probe")


def effort_factor(effort: float | None) -> float:
    """Return how many times as much may be spent as usual."""
    return (effort or USUAL_EFFORT) / USUAL_EFFORT
