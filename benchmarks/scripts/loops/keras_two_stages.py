"""An autoencoder in Keras, and then a classifier on its frozen encoder."""

import sys

import keras
import pandas as pd
from keras import layers

epochs = int(sys.argv[2])
table = pd.read_csv(sys.argv[1])
X, y = table.drop(columns="target").to_numpy("float32").reshape(-1, 8, 8, 1) / 16, table["target"].to_numpy()
encoder = keras.Sequential(
    [keras.Input((8, 8, 1)), layers.Conv2D(32, 3, activation="relu"), layers.Flatten(), layers.Dense(24)]
)
autoencoder = keras.Sequential([encoder, layers.Dense(64, "sigmoid"), layers.Reshape((8, 8, 1))])
autoencoder.compile("adam", "mse")
autoencoder.fit(X, X, batch_size=64, epochs=2 * epochs, verbose=2)

encoder.trainable = False
classifier = keras.Sequential(
    [encoder, layers.Dense(64, "relu"), layers.Dropout(0.2), layers.Dense(10, "softmax")]
)
classifier.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
classifier.fit(X, y, epochs=epochs, validation_split=0.25, callbacks=[keras.callbacks.ReduceLROnPlateau()])
classifier.save("digits.keras")
