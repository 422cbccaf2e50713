"""A regression in Keras, with a validation split, a checkpoint and a final test."""

import sys

import keras
import pandas as pd

epochs = int(sys.argv[2])
table = pd.read_csv(sys.argv[1]).sample(frac=1, random_state=0)
table = ((table - table.mean()) / table.std()).fillna(0).astype("float32")
X, y = table.drop(columns="target").to_numpy(), table["target"].to_numpy()
model = keras.Sequential(
    [keras.Input(X.shape[1:]), *(keras.layers.Dense(128, "relu") for _ in range(3)), keras.layers.Dense(1)]
)
model.compile("adam", "mse", metrics=["mae"])
saving = keras.callbacks.ModelCheckpoint("prices.keras", save_best_only=True)
history = model.fit(
    X[2000:], y[2000:], batch_size=32, epochs=epochs, validation_split=0.2, callbacks=[saving]
)
print(pd.DataFrame(history.history, index=range(1, epochs + 1)), model.evaluate(X[:2000], y[:2000]))
