import pytest

import nnkit
import nnkit.testing

XOR = "4 2 1\n-1 -1\n-1\n-1 1\n1\n1 -1\n1\n1 1\n-1\n"


@pytest.mark.parametrize("name", ["checkerboard", "checkerboard:squares=2"])
def test_generated_sets_are_sound_and_can_be_learned(name):
    nnkit.testing.assert_sound(name)
    assert nnkit.train(name).score.accuracy > 0.9


@pytest.mark.parametrize(
    "text", [XOR, XOR.replace("\n", " \r\n"), "4 2 1\n-1 -1 -1\n-1 1 1\n1 -1 1\n1 1 -1\n"]
)
def test_a_fann_file(tmp_path, text):
    (path := tmp_path / "xor.data").write_bytes(text.encode())
    nnkit.testing.assert_sound("fann", sample=path)
    assert nnkit.train(path).predict([[-1, 1], [1, 1]]).tolist() == [1, -1]


def test_numeric_outputs(tmp_path):
    (path := tmp_path / "two.train").write_text("2 1 2\n0\n0.5 3\n1\n0.25 4\n")
    assert nnkit.train(path).predict([1]).tolist() == [pytest.approx([0.25, 4], abs=0.05)]


def test_a_wrong_count_is_named(tmp_path):
    (path := tmp_path / "xor.data").write_text(XOR.replace("4", "5"))
    with pytest.raises(nnkit.NnkitError, match="promises 5 pairs"):
        nnkit.train(path)


def test_a_table_of_three_columns_is_left_to_the_table_reader(tmp_path):
    (path := tmp_path / "plain.data").write_text("4 2 1\n" + "1 2 0\n3 4 1\n" * 9)
    assert nnkit.train(path, target="last", epochs=0).schema.target == "column 3"
