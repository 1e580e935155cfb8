import json
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import exported_answers, new_run

import nnkit


def sales(rows=3000, effect=1.0):
    rng = np.random.default_rng(0)
    zips, size = rng.integers(300, size=rows), rng.normal(size=rows).round(2)
    price = effect * rng.normal(size=300)[zips] + 0.3 * rng.normal(size=rows)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(700, size=rows), "D")
    shop = rng.choice(["Süd", "North", 'a "b"', None], rows)
    return pd.DataFrame(
        {"zip": 10_000 + 7 * zips, "shop": shop, "size": size, "day": days, "price": price}
    )


def test_hundreds_of_postcodes_are_used_in_a_few_inputs():
    model = nnkit.train(sales(), target="price", hidden=16, epochs=5)
    assert model.network.in_shape == (7,)
    assert model.score.r2 > 0.85


def test_no_row_is_encoded_by_its_own_target():
    run = new_run(sales(effect=0), {"target": "price", "hidden": 16})
    index = run.rows.index
    means = run.trainer.feed.span(index, len(index), [0], None).inputs[:, 0]
    assert abs(np.corrcoef(means, run.data.y[index, 0])[0, 1]) < 0.1


@pytest.fixture
def shop():
    frame = sales()
    model = nnkit.train(frame, target="price", dates="day", epochs=2, ensemble=2, save="m.json")
    new = frame[:4].assign(
        shop=["NORTH", "Süd", None, "elsewhere"], zip=[10_007, 10_014, 5, 10_021]
    )
    new = new.assign(size=[0.5, np.nan, -1, 2])
    with pytest.warns(nnkit.NnkitWarning, match="unseen"):
        return nnkit.load("m.json"), new, model.predict(new)


def days(stamp):
    return (stamp - pd.Timestamp(0)).days


def test_onnx_carries_the_codes_as_data(shop):
    onnx = pytest.importorskip("onnx")
    model, new, wanted = shop
    model.save("m.onnx")
    about = {entry.key: json.loads(entry.value) for entry in onnx.load("m.onnx").metadata_props}

    def value(cell, column):
        if pd.isna(cell) or column["kind"] == "number":
            return np.nan if pd.isna(cell) else cell
        if column["kind"] == "date":
            return days(cell)
        codes = column["categories"]
        return codes.get(str(cell), codes.get(str(cell).casefold(), column["unknown"]))

    rows = [[value(row[one["name"]], one) for one in about["columns"]] for _, row in new.iterrows()]
    np.testing.assert_allclose(exported_answers(model, "onnx", rows)[:, 0], wanted, atol=1e-3)


def test_c_looks_categories_up_by_name(shop):
    model, new, wanted = shop
    exported_answers(model, "h", np.zeros((1, 4)))
    calls = "".join(
        f"""{{float x[] = {{m_category("zip", "{row.zip}"), m_category("Shop", "{row.shop}"),
        {str(row.size).upper()}, {days(row.day)}}}, y; m_predict(x, &y); printf("%f ", y);}}"""
        for row in new.fillna({"shop": ""}).itertuples()
    )
    source = f'#include <stdio.h>\n#include "m.h"\nint main(void) {{{calls}}}'
    Path("named.c").write_text(source, "utf-8")
    subprocess.run(["cc", "named.c", "-o", "named", "-lm"], check=True)
    printed = subprocess.check_output([Path("named").resolve()]).split()
    np.testing.assert_allclose([*map(float, printed)], wanted, atol=1e-3)
