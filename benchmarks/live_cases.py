"""The fits and scripts that the time left is measured on."""

from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from scipy.stats import loguniform, randint
from sklearn import ensemble
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import QuantileTransformer
from sklearn.svm import SVC, SVR
from xgboost import XGBRegressor

from benchmarks.rehearsal_cases import CASES as REHEARSED
from benchmarks.rehearsal_cases import SCRIPTS, Boosting, Case, Forest, Script, boosting_search


def _bare(title, dataset, make, rows=None):
    return Case("bare fits", title, dataset, make, rows)


def _composite(title, dataset, make, rows=None):
    return Case("composites", title, dataset, make, rows)


def _stack():
    members = [("forest", Forest(60)), ("boosting", Boosting(n_estimators=40))]
    return ensemble.StackingClassifier(members, cv=3)


_FORESTS = {"max_depth": [4, 12, None], "n_estimators": [20, 100]}
_LEAVES = {
    "num_leaves": randint(8, 200),
    "n_estimators": randint(50, 500),
    "learning_rate": loguniform(0.02, 0.3),
}
CASES = [
    _bare("forest", "magic", lambda: Forest(350)),
    _bare("extra trees on two cores", "connect4", lambda: ensemble.ExtraTreesClassifier(300, n_jobs=2)),
    _bare("gradient boosting", "casp", lambda: ensemble.GradientBoostingRegressor(n_estimators=170)),
    _bare(
        "histogram boosting",
        "connect4",
        lambda: ensemble.HistGradientBoostingClassifier(max_iter=700, early_stopping=False),
    ),
    _bare("LightGBM", "flights", lambda: LGBMClassifier(n_estimators=1700, verbose=-1)),
    _bare("XGBoost", "casp", lambda: XGBRegressor(n_estimators=3500, max_depth=9, learning_rate=0.03)),
    _bare("CatBoost", "adult", lambda: CatBoostClassifier(2200, verbose=0)),
    _bare("t-SNE", "pendigits", TSNE, 5000),
    _bare("MLP", "bank_marketing", lambda: MLPClassifier((128, 64))),
    _bare("SVR", "casp", SVR, 26_000),
    _composite("a grid of forests", "magic", lambda: GridSearchCV(Forest(), _FORESTS, cv=3)),
    _composite(
        "a grid of forests on two cores",
        "casp",
        lambda: GridSearchCV(ensemble.RandomForestRegressor(), _FORESTS, cv=3, n_jobs=2),
        15_000,
    ),
    _composite(
        "a grid of SVCs",
        "magic",
        lambda: GridSearchCV(SVC(), {"C": [0.3, 10, 100], "gamma": [0.03, 0.3]}, cv=3),
        13_000,
    ),
    _composite("a random search of boosting", "abalone", lambda: boosting_search(28)),
    _composite(
        "a random search of LightGBM",
        "adult",
        lambda: RandomizedSearchCV(LGBMClassifier(verbose=-1), _LEAVES, n_iter=10, cv=3, random_state=0),
    ),
    _composite("a pipeline", "connect4", lambda: make_pipeline(QuantileTransformer(), PCA(20), Forest(50))),
    _composite("one against the rest", "connect4", lambda: OneVsRestClassifier(SVC()), 15_000),
    _composite(
        "a vote",
        "magic",
        lambda: ensemble.VotingClassifier([("a", SVC(C=30)), ("b", Forest(150)), ("c", Boosting())]),
    ),
    _composite("a stack", "magic", _stack),
    *(case for case in REHEARSED if isinstance(case, Script) and case.path.parent == SCRIPTS),
]
