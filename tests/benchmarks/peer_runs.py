"""Whole runs in the peers, each a process of its own that prints its test score.

python peer_runs.py torch MNIST_FOLDER quick|accurate
python peer_runs.py convolution IDX_FOLDER SETTINGS_AS_JSON
python peer_runs.py sklearn MNIST_FOLDER
python peer_runs.py trees catboost|lightgbm classification|regression
"""

import gzip
import json
import math
import sys
from pathlib import Path

import numpy as np


def mnist(folder):
    def read(name, offset):
        return np.frombuffer(
            gzip.decompress(Path(folder, name).read_bytes()), np.uint8, offset=offset
        )

    for part in ("train", "t10k"):
        yield read(f"{part}-images-idx3-ubyte.gz", 16).reshape(-1, 784).astype(np.float32) / 255
        yield read(f"{part}-labels-idx1-ubyte.gz", 8).astype(np.int64)


def distortions(count):
    """A bank of pixel maps, as nnkit uses: far quicker than distorting each batch afresh."""
    import torch
    from torch.nn import functional

    angle, zoom, shift = (size * (2 * torch.rand(count, 2) - 1) for size in (0.157, 0.09, 0.096))
    cos, sin = angle[:, 0].cos(), angle[:, 0].sin()
    turn = torch.stack([cos, -sin, sin, cos], 1).view(-1, 2, 2) * (1 + zoom[..., None])
    grid = functional.affine_grid(torch.cat([turn, shift[..., None]], 2), (count, 1, 28, 28), False)
    bends = functional.interpolate(torch.randn(count, 2, 5, 5), 28, mode="bicubic").permute(
        0, 2, 3, 1
    )
    x, y = ((grid + 0.05 * bends) * 14 + 13.5).round().clamp(0, 27).long().unbind(-1)
    return (28 * y + x).flatten(1)


def torch(folder, preset):
    import torch
    from peers import torch_layers

    x, y, test_x, test_y = map(torch.from_numpy, mnist(folder))
    is_quick, mean = preset == "quick", x.mean(0)
    net = torch.nn.Sequential(*torch_layers([784, 256, 128, 10]))
    if is_quick:
        epochs, batch, span, optimizer = (
            2,
            128,
            1,
            torch.optim.SGD(net.parameters(), 0.35, 0.9, fused=True),
        )
    else:
        epochs, batch, span, maps = 9, 256, 2, distortions(512)
        optimizer = torch.optim.AdamW(
            net.parameters(), 0.006, (0.9, 0.99), weight_decay=0.05, fused=True
        )
    total = epochs * math.ceil(len(x) / batch)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda i: min((i + 0.5) / 0.1, (total - i - 0.5) / 0.9) / total
    )
    for _ in range(epochs):
        for index in torch.randperm(len(x)).split(batch):
            rows = x.index_select(0, index)
            if not is_quick and schedule.last_epoch < 0.9 * total:
                groups = rows.view(-1, 16, 784)
                rows = groups.gather(
                    2, maps[torch.randint(512, (len(groups), 1))].expand_as(groups)
                ).view(-1, 784)
            optimizer.zero_grad(set_to_none=True)
            torch.nn.functional.cross_entropy(
                net(rows.sub_(mean).mul_(span)), y[index], label_smoothing=0.1
            ).backward()
            optimizer.step()
            schedule.step()
    with torch.inference_mode():
        return (net((test_x - mean) * span).argmax(1) == test_y).float().mean().item()


def convolution(folder, settings):
    """With the layers, the optimizer and the augmentation of an nnkit run."""
    import torch
    from peers import torch_from

    settings = json.loads(settings)
    x, y, test_x, test_y = map(torch.from_numpy, mnist(folder))
    net = torch.nn.Sequential(*torch_from(settings["layers"], (1, 28, 28)))
    net, mean, maps = net.to(memory_format=torch.channels_last), x.mean(0), distortions(512)
    decay, batch = float(settings["optimizer"].rpartition("=")[2]), settings["batch_size"]
    optimizer = torch.optim.AdamW(
        net.parameters(), settings["lr"], (0.9, 0.99), weight_decay=decay, fused=True
    )
    total = settings["epochs"] * math.ceil(len(x) / batch)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda i: min((i + 0.5) / 0.1, (total - i - 0.5) / 0.9) / total
    )

    def outputs(rows):
        return net(((rows - mean) * 2).view(-1, 28, 28, 1).permute(0, 3, 1, 2))

    for _ in range(settings["epochs"]):
        for index in torch.randperm(len(x)).split(batch):
            rows = x.index_select(0, index)
            if settings["augment"] == "flip":
                rows[::2] = rows[::2].view(-1, 28, 28).flip(2).flatten(1)
            elif schedule.last_epoch < 0.9 * total:
                groups = rows.view(-1, 16, 784)
                chosen = maps[torch.randint(512, (len(groups), 1))]
                rows = groups.gather(2, chosen.expand_as(groups)).view(-1, 784)
            optimizer.zero_grad(set_to_none=True)
            loss = torch.nn.functional.cross_entropy(outputs(rows), y[index], label_smoothing=0.1)
            loss.backward()
            optimizer.step()
            schedule.step()
    net.eval()
    with torch.inference_mode():
        answers = torch.cat([outputs(rows).argmax(1) for rows in test_x.split(128)])
    return (answers == test_y).float().mean().item()


def sklearn(folder):
    from sklearn.neural_network import MLPClassifier

    x, y, *test = mnist(folder)
    return MLPClassifier(random_state=0).fit(x, y).score(*test)


def trees(library, task):
    """The library's defaults on peer-train.csv: the test loss and accuracy."""
    import pandas as pd

    parts = [pd.read_csv(f"peer-{part}.csv") for part in ("train", "test")]
    x, count, has_classes = pd.concat(parts), len(parts[0]), task == "classification"
    y = x.pop("the_target").to_numpy()
    texts = [name for name in x if x[name].dtype.kind not in "if"]
    x = x.assign(**{name: x[name].fillna("").astype(str).astype("category") for name in texts})
    kind = "Classifier" if has_classes else "Regressor"
    if library == "catboost":
        import catboost

        quiet = {"verbose": 0, "allow_writing_files": False}
        model = getattr(catboost, f"CatBoost{kind}")(cat_features=texts, **quiet)
    else:
        import lightgbm

        x.columns = [f"column{i}" for i in range(x.shape[1])]  # it refuses some marks in names
        model = getattr(lightgbm, f"LGBM{kind}")(verbose=-1)
    y = np.unique(y, return_inverse=True)[1] if has_classes else y
    model.fit(x[:count], y[:count])
    if not has_classes:
        return json.dumps(
            [math.sqrt(np.mean((model.predict(x[count:]) - y[count:]) ** 2)), math.nan]
        )
    p, truth = model.predict_proba(x[count:]), y[count:]
    loss = -np.log(p[np.arange(len(p)), truth].clip(1e-15)).mean()
    return json.dumps([loss, np.mean(p.argmax(axis=1) == truth)])


if __name__ == "__main__":
    runs = {run.__name__: run for run in (torch, convolution, sklearn, trees)}
    print(runs[sys.argv[1]](*sys.argv[2:]))
