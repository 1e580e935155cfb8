"""Makes the manual's diagrams and plots, and then its screenshots: python docs/pictures/make.py

It needs the extra `plot`, and for the screenshots playwright and Chromium.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import screenshots
from matplotlib.colors import LinearSegmentedColormap

import nnkit
from nnkit import views
from nnkit.sources import load_data

HERE = Path(__file__).parent
BLUE, ORANGE, GREEN, GREY = "#2b7bd6", "#e8871e", "#2e9e5b", "#566070"
SHADES = LinearSegmentedColormap.from_list("classes", [BLUE, "white", ORANGE])
plt.rcParams |= {"font.size": 11, "axes.spines.top": False, "axes.spines.right": False}


def panels(count, height=2.8, **options):
    return plt.subplots(1, count, figsize=(8, height), layout="constrained", **options)[1]


def sheet(height):
    axes = panels(1, height)
    axes.set(xlim=(0, 8), ylim=(0, height))
    axes.set_axis_off()
    return axes


def box(axes, x, y, text, colour=BLUE, shape="round,pad=0.6"):
    style = {"boxstyle": shape, "facecolor": f"{colour}22", "edgecolor": colour}
    axes.text(x, y, text, ha="center", va="center", bbox=style)


def arrow(axes, start, end, text="", colour=GREY, lift=0.14):
    axes.annotate("", end, start, arrowprops={"arrowstyle": "-|>", "color": colour, "lw": 1.5})
    x, y = np.mean([start, end], axis=0)
    axes.text(x, y + lift, text, ha="center", va="center", color=colour)


def neuron():
    axes = sheet(2.4)
    for y, i in (1.9, 1), (0.9, 2):
        box(axes, 0.5, y, f"$x_{i}$", shape="circle,pad=0.5")
        arrow(
            axes, (0.8, y), (2.55, 1.4 + (y - 1.4) / 4), rf"$\times\ w_{i}$", lift=(y - 1.4) / 2.2
        )
    box(axes, 3, 1.4, "add", ORANGE, "circle,pad=0.8")
    axes.text(3, 0.1, "bias $b$", ha="center")
    arrow(axes, (3, 0.3), (3, 0.98))
    arrow(axes, (3.45, 1.4), (4.7, 1.4), "$z$")
    box(axes, 5.4, 1.4, "step:\nis $z \\geq 0$?", GREEN)
    arrow(axes, (6.1, 1.4), (7.1, 1.4))
    axes.text(7.2, 1.4, "1 or 0", va="center")


def gates():
    cases = {
        "AND": ([0, 0, 0, 1], [1.5]),
        "OR": ([0, 1, 1, 1], [0.5]),
        "XOR": ([0, 1, 1, 0], [0.5, 1.5]),
    }
    for axes, (name, (targets, sums)) in zip(panels(3, 3.2), cases.items(), strict=True):
        for (x, y), target in zip(np.ndindex(2, 2), targets, strict=True):
            box(axes, x, y, target, ORANGE if target else BLUE, "circle")
        for total in sums:
            axes.axline((0, total), slope=-1, color=GREY, linestyle="--" if name == "XOR" else "-")
        axes.set(title=name, xlim=(-0.4, 1.4), ylim=(-0.4, 1.4), xticks=[0, 1], yticks=[0, 1])
        axes.set(xlabel="$x_1$", ylabel="$x_2$", aspect=1)


def activations():
    z, registry = np.linspace(-4, 4, 801, dtype=np.float32), nnkit.Registry()
    for axes, name in zip(panels(4, sharey=True), ["step", "sigmoid", "tanh", "relu"], strict=True):
        y = (activation := registry.make("activation", name)).value(z)
        axes.plot(z, y, color=BLUE, label="output")
        axes.plot(z, activation.slope(z, y) * activation.exact, color=ORANGE, label="derivative")
        axes.set(title=name.replace("relu", "ReLU"), xlabel="$z$", ylim=(-1.2, 2))
        axes.grid(alpha=0.25)
        for response, style in [(0.3, ":"), (5, "--")] * (name == "sigmoid"):
            other = registry.make("activation", f"sigmoid:{response}").value(z)
            axes.plot(z, other, style, color=BLUE, lw=1, label=f"response {response}")
        if name in ("step", "sigmoid"):
            axes.legend(handles=axes.lines[-2:], fontsize=9, loc="upper left", frameon=False)


def descent():
    x, t = np.array([1, 2, 3, 4]), np.array([3.1, 5.8, 9.2, 11.9])
    loss, ws = np.vectorize(lambda w: np.mean(0.5 * (w * x - t) ** 2)), np.linspace(-2.5, 8.5)
    for axes, lr in zip(panels(3, sharey=True), (0.01, 0.1, 0.28), strict=True):
        path = [0.0]
        for _ in range(6):
            path.append(path[-1] - lr * np.mean((path[-1] * x - t) * x))
        axes.plot(ws, loss(ws), color=BLUE)
        axes.plot(path, loss(path), "o-", color=ORANGE, markersize=4)
        axes.set(title=f"learning rate {lr}", xlabel="$w$", ylabel="loss" * (lr == 0.01))


def backpropagation():
    axes = sheet(2)
    steps = "$xW_1 + b_1$", "tanh", "$hW_2 + b_2$", "softmax,\ncross-entropy"
    forth, back = ["$x$", "$z_1$", "$h$", "$z_2$"], ["", "dz1", "dh", "dz2 = p - t"]
    for i, step in enumerate(steps):
        box(axes, x := 1.15 + 2 * i, 1.25, step, GREEN if i % 2 else BLUE, "round,pad=0.7")
        start, end = x - 1.4 + 0.35 * (i == 0), x - 0.58 - 0.12 * (i == 3)
        arrow(axes, (start, 1.4), (end, 1.4), forth[i])
        if i:
            arrow(axes, (end, 1.1), (start, 1.1), back[i], ORANGE, -0.32 if i == 3 else -0.16)
        if i % 2 == 0:
            arrow(axes, (x, 0.95), (x, 0.4), colour=ORANGE)
            axes.text(x, 0.2, f"dW{i // 2 + 1}, db{i // 2 + 1}", ha="center", color=ORANGE)


def mnist():
    digits = load_data("mnist", nnkit.Registry()).x[:20].reshape(4, 5, 28, 28)
    left, right = panels(2, 3.4, width_ratios=[5, 4])
    left.imshow(np.hstack(np.hstack(digits)), cmap="gray")
    left.add_patch(plt.Rectangle((7.5, 3.5), 9, 9, fill=False, color=ORANGE))
    right.imshow(patch := digits[0, 0, 4:13, 8:17], cmap="gray")
    for (row, column), value in np.ndenumerate(patch):
        colour = "black" if value > 128 else "white"
        right.text(column, row, value, ha="center", va="center", fontsize=8, color=colour)
    for axes in left, right:
        axes.set_axis_off()


def overfitting():
    few, many = "moons:rows=60,noise=0.35", "moons:rows=2000,noise=0.35,seed=1"
    settings = {"hidden": [64, 64], "validation": many, "holdout": 0, "schedule": "constant"}
    settings["lr"] = 0.002
    first, *others = panels(3, width_ratios=[5, 4, 4])
    for axes, epochs in zip(others, (20, 800), strict=True):
        view = views.boundary(model := nnkit.train(few, epochs=epochs, **settings), few)
        signed = (2 * view.shades.which - 1) * view.shades.strength
        axes.imshow(
            signed, SHADES, vmin=-2, vmax=2, extent=np.ravel([*view.axes.values()]), aspect="auto"
        )
        axes.scatter(*view.points.T, 18, view.point_shades.which, cmap=SHADES, edgecolors="white")
        axes.set(title=f"after {epochs} epochs", xticks=[], yticks=[])
    for key, colour in ("loss", GREY), ("validation_loss", GREEN):
        label = "training" if key == "loss" else "validation"
        first.plot(
            range(1, 801), [entry[key] for entry in model.history], color=colour, label=label
        )
    first.set(xscale="log", xlabel="epoch", ylabel="loss")
    first.legend(frameon=False)


def vanishing():
    axes = panels(1)
    for activation, colour in ("sigmoid", ORANGE), ("relu", BLUE):
        plain = {"optimizer": "sgd", "lr": 0.05, "batch_size": 32, "epochs": 1}
        model = nnkit.train("mnist", hidden=[32] * 10, activation=activation, **plain)
        sizes = views.gradients(model, "mnist").values.values()
        axes.plot(range(1, 12), [*sizes], "o-", color=colour, label=activation)
    axes.set(yscale="log", xlabel="layer", ylabel="size of the gradient", xticks=range(1, 12))
    axes.legend(frameon=False)


def evolution():
    rng, grid = np.random.default_rng(3), np.linspace(-3, 3, 100)
    population = rng.uniform(-2.8, 1, (30, 2))

    def loss(x, y):
        return (x - 1.5) ** 2 + 2 * (y - 1) ** 2

    for generation, axes in enumerate(panels(4, 2.3), 1):
        best = population[np.argsort(loss(*population.T))[:6]]
        axes.contour(
            grid, grid, loss(*np.meshgrid(grid, grid)) ** 0.5, 8, colors="#c9d0da", linewidths=1
        )
        axes.scatter(*population.T, 14, BLUE, label="candidates", zorder=2)
        axes.scatter(*best.T, 22, ORANGE, label="kept", zorder=3)
        axes.set(title=f"generation {generation}", xticks=[], yticks=[], xlabel="one weight")
        axes.set(xlim=(-3, 3), ylim=(-3, 3))
        if generation == 1:
            axes.set_ylabel("another")
            axes.legend(fontsize=8, loc="upper left")
        population = best[rng.integers(6, size=30)] + rng.normal(0, 0.45, (30, 2))


def convolution():
    digit = load_data("mnist", nnkit.Registry()).test.x[0].reshape(28, 28) / 255
    edge = np.array([[-1, 0, 1]] * 3)
    figure = plt.figure(figsize=(8, 4.2), layout="constrained")
    grid = figure.add_gridspec(3, 4, width_ratios=[1.5, 1, 1, 1])

    def show(place, picture, title, colours="gray"):
        axes = figure.add_subplot(place, title=title)
        axes.imshow(picture, colours)
        axes.set(xticks=[], yticks=[])
        axes.spines[:].set_visible(True)

    show(grid[:, 0], digit, "picture, 28 by 28")
    patches = np.lib.stride_tricks.sliding_window_view(digit, (3, 3))
    for i, weights in enumerate([edge, edge.T, np.sign(edge + edge.T)]):
        found = np.maximum((patches * weights).sum(axis=(2, 3)), 0)
        show(grid[i, 1], weights, "filter" * (i == 0), SHADES)
        show(grid[i, 2], found, "feature map" * (i == 0))
        show(grid[i, 3], found.reshape(13, 2, 13, 2).max(axis=(1, 3)), "pooled" * (i == 0))


if __name__ == "__main__":
    lessons = neuron, gates, activations, descent, backpropagation, mnist
    for draw in *lessons, overfitting, vanishing, evolution, convolution:
        draw()
        plt.savefig(HERE / f"{draw.__name__}.png", dpi=110, metadata={"Software": None})
    screenshots.take(HERE)
