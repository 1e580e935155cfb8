"""Seeded property tests: SPECs, model files, resuming, and formulas on every backend."""

import contextlib
import copy
import importlib.util
import math
import shutil
import tempfile

import numpy as np
import pytest
from helpers import assert_close, blobs, exported_answers, new_run, same_weights
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

import nnkit
from nnkit.nn.gradcheck import has_slope, slope_fault
from nnkit.specs import Spec, parse_specs
from nnkit_builtins import TextFormula


def examples(count):
    checks = list(HealthCheck)
    return settings(
        max_examples=count,
        derandomize=True,
        deadline=None,
        database=None,
        suppress_health_check=checks,
    )


@contextlib.contextmanager
def in_a_new_folder():
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        yield


WORDS = st.from_regex(r"[a-z][a-z0-9]{0,4}", fullmatch=True).filter(lambda word: word != "none")
VALUES = st.recursive(
    st.text("az09 ,=:+-*/.<>&é\t", max_size=5),
    lambda inner: st.tuples(inner, inner, inner).map(lambda parts: "{}({}){}".format(*parts)),
    max_leaves=4,
)
SPECS = st.builds(
    lambda name, first, others: Spec(name, first | others),
    WORDS,
    st.dictionaries(st.just(""), VALUES),
    st.dictionaries(WORDS, VALUES, max_size=3),
)


@examples(300)
@given(st.lists(SPECS, max_size=3))
def test_specs_survive_being_written_and_read(specs):
    assert parse_specs(" ".join(map(str, specs))) == specs


@examples(300)
@given(st.text("ab1:=,() -*", max_size=14))
def test_any_text_is_a_spec_or_a_clear_error(text):
    with contextlib.suppress(nnkit.NnkitError):
        assert all(isinstance(spec.name, str) for spec in parse_specs(text))


LAYERS = st.lists(
    st.sampled_from(
        [
            *("dense:3", "dense:2,bias=false", "dense:4,init=triangular", "dropout:0.3", "relu"),
            *("tanh", "sigmoid:0.7", "step", "formula:max(z, 0.1*z) + sin(z)"),
        ]
    ),
    max_size=4,
)
RECIPES = st.fixed_dictionaries(
    {
        "layers": LAYERS,
        "epochs": st.integers(1, 4),
        "batch_size": st.sampled_from([7, 32]),
        "optimizer": st.sampled_from(["adam:decay=0.1", "sgd:0.9", "sgd"]),
        "lr": st.just(0.02),
        "schedule": st.sampled_from(["ramp", "cosine"]),
        "seed": st.integers(0, 9),
        "validation": st.just(0.2),
    },
    optional={
        "patience": st.just(1),
        "average": st.just(0.5),
        "stop_loss": st.just(0.7),
        "evolve": st.just(2),
        "augment": st.just("noise"),
    },
)


@examples(30)
@given(RECIPES, st.lists(st.text(max_size=4), min_size=3, max_size=3, unique=True) | st.none())
def test_a_model_survives_every_format(recipe, labels):
    x, y = blobs(60)
    assume(labels is None or len(set(np.array(labels))) == 3)
    model = nnkit.train((x, np.array(labels)[y] if labels else x[:, 0] ** 2), **recipe)
    with in_a_new_folder():
        for extension in ("json", "ini", "npz"):
            model.save(f"m.{extension}")
            loaded = nnkit.load(f"m.{extension}")
            assert loaded.record()["checksum"] == model.record()["checksum"]
            assert np.array_equal(loaded.predict(x), model.predict(x))


@examples(40)
@given(RECIPES, st.data())
def test_a_run_resumes_from_any_point(recipe, data):
    run, checkpoints = new_run(blobs(), recipe), []
    for _ in run.trainer.steps():
        run.model.checkpoint = run.trainer.snapshot() | {"data": run.rows.fingerprints}
        checkpoints.append(copy.deepcopy(run.model))
    with in_a_new_folder():
        data.draw(st.sampled_from(checkpoints)).save("checkpoint.json")
        resumed, unbroken = (
            nnkit.train(blobs(), from_="checkpoint.json"),
            nnkit.train(blobs(), **recipe),
        )
    assert same_weights(resumed, unbroken)
    assert np.array_equal(resumed.probabilities(blobs()[0]), unbroken.probabilities(blobs()[0]))
    for ours, theirs in zip(resumed.history, unbroken.history, strict=True):
        assert ours | {"seconds": 0} == theirs | {"seconds": 0}


def _formulas(inner):
    def filled(*forms):
        return st.builds(str.format, st.sampled_from(forms), inner, inner)

    return filled(
        *("({}+{})", "({}-{})", "({}*{})", "({}/(1+abs({})))", "max({},{})", "min({},{})"),
        *("where(z>0,{},{})", "((2+sin({}))^cos({}))", "-({})^2", "tanh({})", "sigmoid({})"),
        *("erf({})", "softplus({})", "exp(-abs({}))", "log(1+({})^2)", "sqrt(1+({})^2)"),
        *("arctan({})", "clip({},-1,1)", "relu({})", "expm1(tanh({}))", "log1p(abs({}))"),
    )


FORMULAS = st.recursive(
    st.sampled_from(["z", "z", "z", "0.5", "1.7"]), _formulas, max_leaves=5
).filter(lambda text: "z" in text)


def python_value(text, z):
    """The same formula in float64, with no nnkit in it."""
    names = {
        name: getattr(np, name) for name in ("sin", "cos", "tanh", "exp", "log", "sqrt", "where")
    }
    names |= {name: getattr(np, name) for name in ("arctan", "clip", "expm1", "log1p", "abs")}
    names |= {"max": np.maximum, "min": np.minimum, "erf": np.vectorize(math.erf), "z": z}
    names |= {"sigmoid": lambda a: 1 / (1 + np.exp(-a)), "softplus": lambda a: np.logaddexp(0, a)}
    return eval(text.replace("^", "**"), names | {"relu": lambda a: np.maximum(a, 0)})


@examples(200)
@given(FORMULAS)
def test_a_formula_has_its_value_and_its_derivative(text):
    activation, z = TextFormula(text), np.linspace(-3, 3, 40, dtype=np.float32)
    y = activation.value(z)
    assert y.dtype == np.float32
    np.testing.assert_allclose(y, python_value(text, z.astype(float)), rtol=1e-4, atol=1e-5)
    if has_slope(activation):
        assert activation.slope(z, y).dtype == np.float32
        assert slope_fault(activation) is None
    else:
        assert len(np.unique(y.round(5))) <= 2


@pytest.mark.parametrize("backend", ["numpy", "numba", "h", "onnx"])
@examples(25)
@given(text=FORMULAS)
def test_a_formula_agrees_on_every_backend(backend, text):
    needed = {"numba": "numba", "onnx": "onnxruntime"}.get(backend, "numpy")
    if not importlib.util.find_spec(needed) or (backend == "h" and not shutil.which("cc")):
        pytest.skip(f"needs {backend}")
    assume(has_slope(TextFormula(text)))
    (x, y), options = blobs(), {"activation": f"formula:{text}", "hidden": 5, "epochs": 2}
    options |= {"optimizer": "sgd:0.5", "lr": 0.003}
    model = nnkit.train((x, y), engine="loop", **options)
    if backend in ("numpy", "numba"):
        run = new_run((x, y), options | {"engine": backend})
        assert repr(run.trainer.engine) == backend
        assert_close(run.fit().get_weights(), model.get_weights(), 2e-4)
        return
    with in_a_new_folder():
        got = exported_answers(model, backend, x)
    np.testing.assert_allclose(got, model.probabilities(x), atol=2e-4)
