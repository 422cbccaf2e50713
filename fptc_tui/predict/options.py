"""Names that the command line and the app offer, kept apart from scikit-learn."""

METHODS = ("auto", "probe", "model", "fptc")
VARIABLES = ("rows", "trees", "iterations")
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
