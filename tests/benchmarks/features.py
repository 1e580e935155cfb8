"""Evolution, model files, prediction, comparisons and photos."""

import json
import statistics
import sys
import timeit
from functools import partial
from pathlib import Path

import numpy as np
import peers
from measuring import HERE, NNKIT, data, median, process, race, row, speedup, table

import nnkit
from nnkit.predictions import predictions
from nnkit.training.run import Run, prepare

sys.path.append(str(HERE.parent))


def evolution():
    import pygad
    from sklearn.datasets import load_digits

    x, y = load_digits(return_X_y=True)
    x, accuracy = x / 16, {"own": [], "peer": []}

    def own():
        options = {"suggestions": False, "hidden": 32, "holdout": 0, "evolve": 50, "epochs": 0}
        options["seed"] = len(accuracy["own"])
        model = nnkit.train((x, y), search=f"genetic:population=50,rows={len(x)}", **options)
        accuracy["own"].append((model.predict(x) == y).mean())

    def peer():
        """With the network in NumPy, which is several times as fast as pygad.nn."""

        def outputs(genes):
            w1, b1, w2, b2 = np.split(genes, [2048, 2080, 2400])
            return np.maximum(x @ w1.reshape(64, 32) + b1, 0) @ w2.reshape(32, 10) + b2

        def fitness(ga, genes, index):
            scores = outputs(genes)
            return float(
                (scores[np.arange(len(y)), y] - np.logaddexp.reduce(scores, axis=1)).mean()
            )

        ga = pygad.GA(
            num_generations=50,
            sol_per_pop=50,
            num_parents_mating=10,
            num_genes=2410,
            fitness_func=fitness,
            init_range_low=-0.2,
            init_range_high=0.2,
            random_mutation_min_val=-0.2,
            random_mutation_max_val=0.2,
            crossover_type="uniform",
            mutation_percent_genes=5,
            random_seed=len(accuracy["peer"]),
            suppress_warnings=True,
        )
        ga.run()
        best = ga.best_solution(ga.last_generation_fitness)[0]
        accuracy["peer"].append((outputs(best).argmax(axis=1) == y).mean())

    times = race({"own": own, "peer": peer}, 5, warm=False)
    table(
        "Evolving 64-32-10 on scikit-learn's digits, 50 x 50, all rows",
        "",
        "seconds",
        "accuracy on those rows, seeds 0 to 4",
    )
    row("nnkit", median(times, "own"), float(np.mean(accuracy["own"])))
    row("PyGAD", median(times, "peer"), float(np.mean(accuracy["peer"])))
    print(f"\nnnkit is {speedup(times, 'own', 'peer'):.1f} times as fast.")
    run = Run(prepare(data(), {"hidden": "none", "evolve": 4000, "epochs": 0}))
    print(
        "`mnist --hidden none --evolve 4000 --epochs 0`: "
        f"{run.fit().score} in {run.trainer.state.seconds:.0f} s."
    )


def equal_time():
    """Each way gets the same seconds, turned into generations and epochs by a short trial."""
    from sklearn.datasets import load_digits, load_iris

    table(
        "Test accuracy in % at equal time, seeds 0 to 2",
        "task",
        "seconds",
        "evolution",
        "backpropagation",
        "half of each",
    )
    for name, dataset, options, budget in [
        ("xor, 2 true step neurons", "xor", {"hidden": 2, "activation": "step"}, 0.1),
        ("iris, 8 ReLU", load_iris(return_X_y=True), {"hidden": 8}, 0.2),
        ("digits, 32 ReLU", load_digits(return_X_y=True), {"hidden": 32}, 1),
        ("MNIST, no hidden layer", data(), {"hidden": "none", "augment": "none"}, 4),
    ]:
        trial = nnkit.train(dataset, evolve=10, epochs=5, engine="numpy", **options)
        costs = [
            statistics.median(entry["seconds"] for entry in entries)
            for entries in (trial.generations, trial.history)
        ]
        cells = []
        for share in (1, 0, 0.5):
            counts = {
                "evolve": round(budget * share / costs[0]),
                "epochs": round(budget * (1 - share) / costs[1]),
            }
            models = (
                nnkit.train(dataset, seed=seed, engine="numpy", **options, **counts)
                for seed in range(3)
            )
            cells.append(f"{100 * statistics.mean(model.score.accuracy for model in models):.1f}")
        row(name, budget, *cells)


def files():
    model = nnkit.train(data(), hidden="256,128", epochs=1)
    text = json.dumps([array.tolist() for array in model.get_weights()])
    contenders = {
        "dumps": lambda: json.dumps([array.tolist() for array in model.get_weights()]),
        "loads": partial(json.loads, text),
    }
    for extension in ("json", "ini", "npz"):
        contenders[f"save {extension}"] = partial(model.save, f"m.{extension}")
        contenders[f"load {extension}"] = partial(nnkit.load, f"m.{extension}")
    times = race(contenders)
    table(
        "Saving over and loading a model of 235,146 weights",
        "format",
        "MB",
        "save, ms",
        "times `json.dumps`",
        "load, ms",
        "times `json.loads`",
    )
    for extension in ("json", "ini", "npz"):
        pairs = (f"save {extension}", "dumps"), (f"load {extension}", "loads")
        cells = [
            cell
            for own, bare in pairs
            for cell in (1000 * median(times, own), 1 / speedup(times, own, bare))
        ]
        row(extension, Path(f"m.{extension}").stat().st_size / 1e6, *cells)


def prediction():
    import onnxruntime
    import torch

    model, rows = nnkit.train(data(), hidden="256,128", epochs=1, save="m.onnx"), data().test.x
    session, net = (
        onnxruntime.InferenceSession("m.onnx"),
        torch.nn.Sequential(*peers.torch_layers([784, 256, 128, 10])).eval(),
    )
    mean = torch.from_numpy(model.transforms[0].state["mean"])

    @torch.inference_mode()
    def in_torch(rows):
        return net((torch.from_numpy(rows) - mean) * (2 / 255)).argmax(1).numpy()

    def in_onnx(rows):
        return session.run(None, {"input": rows.astype(np.float32)})[0].argmax(1)

    table(
        "Prediction from raw pixels, in microseconds a row",
        "rows",
        "nnkit",
        "PyTorch",
        "onnxruntime",
    )
    for batch, number in (
        (rows[:1].copy(), 2000),
        (rows[:100].copy(), 200),
        (rows.copy(), 5),
        (np.tile(rows, (10, 1)), 1),
    ):
        calls = {"own": model.predict, "torch": in_torch, "onnx": in_onnx}
        times = race(
            {
                name: partial(timeit.timeit, partial(call, batch), number=number)
                for name, call in calls.items()
            }
        )
        row(f"{len(batch):,}", *(1e6 * median(times, name) / number / len(batch) for name in times))


def compare():
    grid = [
        "compare",
        "mnist",
        "--activation",
        "sigmoid",
        "--activation",
        "relu",
        "--lr",
        "0.01",
        "--lr",
        "0.03",
        "--seeds",
        "3",
    ]
    times = race(
        {
            "all": partial(process, *NNKIT, *grid),
            "turn": partial(process, *NNKIT, *grid, "--workers", 1),
        },
        2,
        warm=False,
    )
    table(
        "A comparison of 12 runs on MNIST, in seconds",
        "all cores",
        "in turn, in one process",
        "speed-up",
    )
    row(median(times, "all"), median(times, "turn"), speedup(times, "all", "turn"))


def photos():
    import handwritten

    model, test = nnkit.train(data(), preset="accurate", save="accurate.npz"), data().test
    kinds = handwritten.KINDS * 10
    right = sum(
        model.predict(handwritten.write(Path(), test.x[i], kind, i)) == test.y[i]
        for i, kind in enumerate(kinds, 5000)
    )

    def characters_read(crowded):
        wrong = total = 0
        for i, kind in enumerate(handwritten.KINDS[:12] * 10):
            path, lengths = handwritten.write_sheet(
                Path(), test.x[30 * i :], kind, 1000 + i, crowded
            )
            wanted = handwritten.text_of(test.y[30 * i :], lengths)
            wrong += handwritten.edits(str(predictions(model, path).answers[0]), wanted)
            total += sum(lengths)
        return f"{1 - wrong / total:.1%} of {total:,}"

    big = handwritten.write(Path(), test.x[0], "squared", 0, (4000, 3000))
    times = race(
        {
            "call": partial(model.predict, big),
            "command": partial(process, *NNKIT, "predict", "accurate.npz", big),
        }
    )
    table(
        "Photos, with `--preset accurate`",
        "generated hard pictures read",
        "characters on sheets",
        "on crowded sheets",
        "12 megapixels from Python, seconds",
        "as a command",
    )
    row(
        f"{right[0]} of {len(kinds)}",
        *map(characters_read, (False, True)),
        median(times, "call"),
        median(times, "command"),
    )
