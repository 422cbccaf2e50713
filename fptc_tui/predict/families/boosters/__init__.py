"""LightGBM, XGBoost and CatBoost."""
