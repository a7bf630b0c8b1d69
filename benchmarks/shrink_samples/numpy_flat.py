"""Trains a small network on made-up sensor readings, in plain NumPy.

It fails on NumPy 2, where a Python integer no longer widens a small integer array.
"""

import json
import math
import time

import numpy as np

SEED = 7
N_SAMPLES = 1200
N_FEATURES = 16
N_HIDDEN = 32
N_CLASSES = 4
EPOCHS = 12
BATCH_SIZE = 50
LEARNING_RATE = 0.05
MOMENTUM = 0.9
WEIGHT_DECAY = 1e-4
PATIENCE = 5

rng = np.random.default_rng(SEED)
started = time.time()

# ---------------------------------------------------------------- data

centres = rng.normal(scale=2.0, size=(N_CLASSES, N_FEATURES))
labels = rng.integers(0, N_CLASSES, size=N_SAMPLES)
noise = rng.normal(size=(N_SAMPLES, N_FEATURES))
features = centres[labels] + noise

# A few sensors drop out, and report nothing.
missing = rng.random(features.shape) < 0.02
features[missing] = np.nan
column_means = np.nanmean(features, axis=0)
rows, columns = np.where(np.isnan(features))
features[rows, columns] = column_means[columns]

order = rng.permutation(N_SAMPLES)
split = int(0.8 * N_SAMPLES)
train_x, test_x = features[order[:split]], features[order[split:]]
train_y, test_y = labels[order[:split]], labels[order[split:]]

mean = train_x.mean(axis=0)
spread = train_x.std(axis=0) + 1e-8
train_x = (train_x - mean) / spread
test_x = (test_x - mean) / spread
print("train", train_x.shape, "test", test_x.shape)

# ---------------------------------------------------------------- model


def glorot(fan_in, fan_out):
    limit = math.sqrt(6 / (fan_in + fan_out))
    return rng.uniform(-limit, limit, size=(fan_in, fan_out))


def relu(values):
    return np.maximum(values, 0)


def softmax(logits):
    shifted = logits - logits.max(axis=1, keepdims=True)
    exponents = np.exp(shifted)
    return exponents / exponents.sum(axis=1, keepdims=True)


def one_hot(classes):
    encoded = np.zeros((len(classes), N_CLASSES))
    encoded[np.arange(len(classes)), classes] = 1
    return encoded


def cross_entropy(probabilities, classes):
    picked = probabilities[np.arange(len(classes)), classes]
    return -np.log(picked + 1e-12).mean()


def forward(params, inputs):
    hidden = relu(inputs @ params["w1"] + params["b1"])
    logits = hidden @ params["w2"] + params["b2"]
    return hidden, softmax(logits)


def backward(params, inputs, hidden, probabilities, classes):
    delta = (probabilities - one_hot(classes)) / len(classes)
    grads = {"w2": hidden.T @ delta, "b2": delta.sum(axis=0)}
    delta = (delta @ params["w2"].T) * (hidden > 0)
    grads["w1"] = inputs.T @ delta
    grads["b1"] = delta.sum(axis=0)
    return grads


def clip(grads, limit=5.0):
    norm = math.sqrt(sum(float((grad**2).sum()) for grad in grads.values()))
    if norm > limit:
        for name in grads:
            grads[name] *= limit / norm
    return norm


def accuracy(params, inputs, classes):
    _, probabilities = forward(params, inputs)
    return float((probabilities.argmax(axis=1) == classes).mean())


def learning_rate(epoch):
    return 0.5 * LEARNING_RATE * (1 + math.cos(math.pi * epoch / EPOCHS))


def batches(inputs, classes):
    shuffled = rng.permutation(len(inputs))
    for start in range(0, len(inputs), BATCH_SIZE):
        chosen = shuffled[start : start + BATCH_SIZE]
        yield inputs[chosen], classes[chosen]


params = {
    "w1": glorot(N_FEATURES, N_HIDDEN),
    "b1": np.zeros(N_HIDDEN),
    "w2": glorot(N_HIDDEN, N_CLASSES),
    "b2": np.zeros(N_CLASSES),
}
velocity = {name: np.zeros_like(value) for name, value in params.items()}
print("parameters:", sum(value.size for value in params.values()))

# ---------------------------------------------------------------- training

history = []
best_accuracy = 0.0
best_params = None
stale_epochs = 0

for epoch in range(EPOCHS):
    rate = learning_rate(epoch)
    losses = []
    norms = []
    for inputs, classes in batches(train_x, train_y):
        hidden, probabilities = forward(params, inputs)
        losses.append(cross_entropy(probabilities, classes))
        grads = backward(params, inputs, hidden, probabilities, classes)
        norms.append(clip(grads))
        for name in params:
            grads[name] += WEIGHT_DECAY * params[name]
            velocity[name] = MOMENTUM * velocity[name] - rate * grads[name]
            params[name] += velocity[name]

    score = accuracy(params, test_x, test_y)
    history.append(
        {
            "epoch": epoch,
            "loss": float(np.mean(losses)),
            "gradient_norm": float(np.mean(norms)),
            "accuracy": score,
        }
    )
    print(f"epoch {epoch}: loss {np.mean(losses):.4f}, accuracy {score:.3f}")

    if score > best_accuracy:
        best_accuracy = score
        best_params = {name: value.copy() for name, value in params.items()}
        stale_epochs = 0
    else:
        stale_epochs += 1
        if stale_epochs >= PATIENCE:
            print("stopping early")
            break

# ---------------------------------------------------------------- evaluation

_, probabilities = forward(best_params, test_x)
predicted = probabilities.argmax(axis=1)
confusion = np.zeros((N_CLASSES, N_CLASSES), dtype=int)
for truth, guess in zip(test_y, predicted, strict=True):
    confusion[truth, guess] += 1
precision = np.diag(confusion) / np.maximum(confusion.sum(axis=0), 1)
recall = np.diag(confusion) / np.maximum(confusion.sum(axis=1), 1)
print("precision", precision.round(3))
print("recall", recall.round(3))

# ---------------------------------------------------------------- export

weights = best_params["w1"]
scale = np.abs(weights).max() / 127
quantised = np.round(weights / scale).astype(np.int8)
error = np.abs(quantised * scale - weights).mean()
print("quantisation error", error)

zero_point = 128
# The device takes unsigned weights.
unsigned = quantised + zero_point

with open("model.json", "w") as file:
    json.dump({"weights": unsigned.tolist(), "scale": scale, "history": history}, file)

print(f"best accuracy {best_accuracy:.3f}")
print(f"finished in {time.time() - started:.1f} s")
