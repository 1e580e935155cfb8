"""An epoch in each peer, written as its own experts would write it. Each returns a function."""

import itertools
import warnings

import numpy as np


def torch_layers(sizes, activation="ReLU"):
    from torch import nn

    layers = []
    for inputs, units in itertools.pairwise(sizes):
        layers += [nn.Linear(inputs, units), getattr(nn, activation)()]
    return layers[:-1]


def torch_epoch(x, y, layers, batch):
    import torch

    net = torch.nn.Sequential(*layers)
    x, y = torch.from_numpy(x), torch.from_numpy(y)
    if x.ndim == 4:
        net, x = (
            net.to(memory_format=torch.channels_last),
            x.contiguous(memory_format=torch.channels_last),
        )
    optimizer = torch.optim.Adam(net.parameters(), 1e-3, fused=True)

    def epoch():
        for index in torch.randperm(len(x)).split(batch):
            optimizer.zero_grad(set_to_none=True)
            torch.nn.functional.cross_entropy(net(x.index_select(0, index)), y[index]).backward()
            optimizer.step()

    return epoch


def _jax_weights(sizes):
    import jax.numpy as jnp

    rng = np.random.default_rng(0)
    return [
        (jnp.array(rng.normal(0, n**-0.5, (n, m)), "float32"), jnp.zeros(m))
        for n, m in itertools.pairwise(sizes)
    ]


def jax_epoch(x, y, sizes, batch, activation="ReLU"):
    import jax
    import optax

    optimizer, f = (
        optax.adam(1e-3),
        getattr(jax.nn, {"Softsign": "soft_sign"}.get(activation, activation.lower())),
    )

    def loss(weights, x, y):
        for w, b in weights[:-1]:
            x = f(x @ w + b)
        return optax.softmax_cross_entropy_with_integer_labels(
            x @ weights[-1][0] + weights[-1][1], y
        ).mean()

    @jax.jit
    def run(carry, x, y, batches):
        def step(carry, index):
            updates, state = optimizer.update(
                jax.grad(loss)(carry[0], x[index], y[index]), carry[1]
            )
            return (optax.apply_updates(carry[0], updates), state), None

        return jax.lax.scan(step, carry, batches)[0]

    weights = _jax_weights(sizes)
    carry, arrays, rng = (
        (weights, optimizer.init(weights)),
        jax.device_put((x, y)),
        np.random.default_rng(0),
    )

    def epoch():
        nonlocal carry
        batches = rng.permutation(len(x))[: len(x) // batch * batch].reshape(-1, batch)
        carry = jax.block_until_ready(run(carry, *arrays, batches))

    return epoch


def sklearn_epoch(x, y, sizes, batch):
    from sklearn.neural_network import MLPClassifier

    model = MLPClassifier(sizes[1:-1], batch_size=batch, alpha=0, max_iter=1, warm_start=True)

    def epoch():
        with warnings.catch_warnings(action="ignore"):
            model.fit(x, y)

    return epoch


def bare_products(x, sizes, batch):
    """Only the dense matrix products that an epoch needs, on one batch that stays in the cache."""
    signals = [np.ones((batch, size), np.float32) for size in sizes]
    weights = [np.ones(shape, np.float32) for shape in itertools.pairwise(sizes)]
    outputs, grads = [s.copy() for s in signals], [w.copy() for w in weights]

    def epoch():
        for _ in range(len(x) // batch):
            for i, w in enumerate(weights):
                np.matmul(signals[i], w, out=outputs[i + 1])
                np.matmul(signals[i].T, signals[i + 1], out=grads[i])
                if i:
                    np.matmul(signals[i + 1], w.T, out=outputs[i])

    return epoch


def numpy_one_sample(x, targets):
    rng = np.random.default_rng(0)
    w1, w2 = (rng.uniform(-0.5, 0.5, shape).astype(x.dtype) for shape in ((784, 100), (100, 10)))

    def epoch():
        nonlocal w1, w2
        for row, target in zip(x, targets, strict=True):
            hidden = 1 / (1 + np.exp(-(row @ w1)))
            output = 1 / (1 + np.exp(-(hidden @ w2)))
            delta = 0.3 * (target - output) * output * (1 - output)
            w1 += np.outer(row, (w2 @ delta) * hidden * (1 - hidden))
            w2 += np.outer(hidden, delta)

    return epoch


def jax_one_sample(x, targets):
    import jax

    def loss(weights, x, target):
        for w, b in weights:
            x = jax.nn.sigmoid(x @ w + b)
        return 0.5 * ((x - target) ** 2).sum()

    def step(weights, pair):
        return jax.tree.map(lambda w, g: w - 0.3 * g, weights, jax.grad(loss)(weights, *pair)), None

    run = jax.jit(lambda weights, pairs: jax.lax.scan(step, weights, pairs)[0])
    weights, pairs = _jax_weights([784, 100, 10]), jax.device_put((x, targets))
    return lambda: jax.block_until_ready(run(weights, pairs))
