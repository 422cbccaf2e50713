"""The fits that the planning benchmark measures."""

from benchmarks.cases import listed

REPLAYED = listed(
    "planning",
    """
    adult forest
    magic SVC
    antivirus logreg
    california_housing GradientBoostingRegressor
    wine_quality RandomForestRegressor
    """,
)
FITS = listed(
    "planning",
    """
    adult forest
    magic forest
    bank_marketing forest
    aps forest
    adult logreg
    optdigits logreg
    magic SVC
    california_housing SVR
    california_housing RandomForestRegressor
    bank_marketing ExtraTreesClassifier
    bank_marketing GradientBoostingClassifier
    pendigits GradientBoostingClassifier
    magic MLPClassifier
    pendigits HistGradientBoostingClassifier
    """,
)
HUNGRY = listed(
    "planning",
    """
    sms_spam forest
    sms_spam LinearSVC max_iter=20
    sms_spam KMeans
    sms_spam DecisionTreeClassifier
    sms_spam GradientBoostingClassifier n_estimators=5
    dexter HistGradientBoostingClassifier max_iter=5
    dexter MLPClassifier max_iter=10
    dexter KMeans
    california_housing RandomForestRegressor
    california_housing ExtraTreesRegressor
    california_housing SVR
    wine_quality ExtraTreesRegressor n_estimators=300
    abalone:2000 GaussianProcessRegressor
    bank_marketing ExtraTreesClassifier
    bank_marketing forest
    adult ExtraTreesClassifier
    adult LinearSVC max_iter=50
    magic SVC
    """,
)
