"""An epoch in each peer, written as its own experts would write it. Each returns a function."""

import itertools
import json
import warnings
from functools import partial

import numpy as np


def torch_layers(sizes, activation="ReLU"):
    from torch import nn

    layers = []
    for inputs, units in itertools.pairwise(sizes):
        layers += [nn.Linear(inputs, units), getattr(nn, activation)()]
    return layers[:-1]


def torch_from(specs, shape):
    """PyTorch's layers for nnkit's SPECs and a row's shape, with the output layer."""
    import torch
    from torch import nn

    class Softmax(nn.Module):
        def forward(self, x):
            return x.softmax(1) * x

    layers, x = [], torch.zeros(2, *shape)
    for spec in [*specs.split(), "dense:10"]:
        name, _, rest = spec.replace(",pad=auto", "").partition(":")  # which MNIST does not need
        first, *others = (f"16,{rest}" if "=" in rest.split(",")[0] else rest).split(",")
        options = {key: json.loads(value) for key, value in (one.split("=") for one in others)}
        if name == "conv":
            sizes = x.shape[1], int(first), options.get("size", 3), 1, options.get("pad", 0)
            new = [nn.Conv2d(*sizes, bias=options.get("bias", True))]
        elif name == "dense":
            new = [nn.Flatten()] * (x.ndim > 2) + [nn.Linear(x[0].numel(), int(first))]
        elif name == "dropout":
            new = [nn.Dropout(float(first))]
        elif name == "batchnorm":
            new = [(nn.BatchNorm2d if x.ndim > 2 else nn.BatchNorm1d)(x.shape[1])]
        else:
            others = {"relu": nn.ReLU(), "maxpool": nn.MaxPool2d(2), "prelu": nn.PReLU(x.shape[1])}
            new = [(others | {"tanh": nn.Tanh(), "softmax-gate": Softmax()})[name]]
        layers, x = layers + new, nn.Sequential(*new).eval()(x)
    return [layer.train() for layer in layers]


def jax_convolution_epoch(x, y, specs, batch):
    import jax
    import jax.numpy as jnp

    weights, steps = [], []

    def batch_norm(h, w):
        return (h - h.mean((0, 1, 2))) * jax.lax.rsqrt(h.var((0, 1, 2)) + 1e-5) * w[0] + w[1]

    def pool(h, w):
        n, side, _, channels = h.shape
        return h.reshape(n, side // 2, 2, side // 2, 2, channels).max((2, 4))

    def convolve(pad, h, w):
        axes = "NHWC", "HWIO", "NHWC"
        return jax.lax.conv_general_dilated(h, w[0], (1, 1), pad, dimension_numbers=axes) + w[1]

    for layer in torch_from(specs, (1, 28, 28)):
        kind, own = type(layer).__name__, [p.detach().numpy() for p in layer.parameters()]
        own = [a.transpose(2, 3, 1, 0) if a.ndim == 4 else a.T for a in own]
        weights.append([*map(jnp.array, own)])
        steps.append(
            {
                "Conv2d": partial(
                    convolve, "SAME" if getattr(layer, "padding", 0) == (1, 1) else "VALID"
                ),
                "BatchNorm2d": batch_norm,
                "MaxPool2d": pool,
                "ReLU": lambda h, w: jax.nn.relu(h),
                "Flatten": lambda h, w: h.reshape(len(h), -1),
                "Linear": lambda h, w: h @ w[0] + w[1],
            }[kind]
        )

    def forward(weights, h):
        for step, own in zip(steps, weights, strict=True):
            h = step(h, own)
        return h

    return _jax_epoch(x, y, forward, weights, batch, scan=False)


def torch_epoch(x, y, layers, batch, way="eager"):
    import torch

    net = torch.nn.Sequential(*layers)
    x, y = torch.from_numpy(x), torch.from_numpy(y)
    if x.ndim == 4:
        net, x = (
            net.to(memory_format=torch.channels_last),
            x.contiguous(memory_format=torch.channels_last),
        )
    optimizer = torch.optim.Adam(net.parameters(), 1e-3, fused=True)
    net = torch.compile(net, dynamic=False) if way == "compiled" else net

    def epoch():
        for index in torch.randperm(len(x))[: len(x) // batch * batch].split(batch):
            optimizer.zero_grad(set_to_none=True)
            with torch.autocast("cpu", enabled=way == "bfloat16"):
                loss = torch.nn.functional.cross_entropy(net(x.index_select(0, index)), y[index])
            loss.backward()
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

    f = getattr(jax.nn, {"Softsign": "soft_sign"}.get(activation, activation.lower()))

    def forward(weights, x):
        for w, b in weights[:-1]:
            x = f(x @ w + b)
        return x @ weights[-1][0] + weights[-1][1]

    return _jax_epoch(x, y, forward, _jax_weights(sizes), batch, scan=True)


def _jax_epoch(x, y, forward, weights, batch, scan):
    """A scan is the quicker for dense layers, and a jitted step for convolution."""
    import jax
    import optax

    optimizer, rng = optax.adam(1e-3), np.random.default_rng(0)

    def loss(weights, x, y):
        return optax.softmax_cross_entropy_with_integer_labels(forward(weights, x), y).mean()

    @jax.jit
    def step(x, y, carry, index):
        updates, state = optimizer.update(jax.grad(loss)(carry[0], x[index], y[index]), carry[1])
        return (optax.apply_updates(carry[0], updates), state), None

    run = jax.jit(lambda x, y, carry, batches: jax.lax.scan(partial(step, x, y), carry, batches))
    carry, arrays = (weights, optimizer.init(weights)), jax.device_put((x, y))

    def epoch():
        nonlocal carry
        batches = rng.permutation(len(x))[: len(x) // batch * batch].reshape(-1, batch)
        for work in [batches] if scan else batches:
            carry, _ = (run if scan else step)(*arrays, carry, work)
        jax.block_until_ready(carry)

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
