"""Array files keep their values, never run code, and explain their faults."""

from fractions import Fraction

import numpy as np
import pytest
import safetensors.numpy
import torch

from diffint.loading import load, read

X = np.random.default_rng(0).normal(size=(40, 2, 3))
WRITERS = {
    "x.npy": lambda path, x: np.save(path, x),
    "x.npz": lambda path, x: np.savez_compressed(path, x=x, labels=np.arange(len(x))),
    "x.pt": lambda path, x: torch.save(torch.from_numpy(x), path),
    "pair.PT": lambda path, x: torch.save((torch.from_numpy(x), torch.arange(len(x))), path),
    "x.safetensors": lambda path, x: safetensors.numpy.save_file({"x": x}, path),
}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("dtype", ["float64", "float16", "uint8", "uint16", "int64"])
def test_values_are_unchanged(tmp_path, name, dtype):
    x = np.abs(60 * X).astype(dtype)
    WRITERS[name](tmp_path / name, x)
    points = load(tmp_path / name)
    assert points.is_floating_point()
    np.testing.assert_array_equal(points, x)


def test_byte_order_and_memory_order_do_not_matter(tmp_path):
    np.save(tmp_path / "x.npy", np.asfortranarray(X.astype(">f8")))
    np.testing.assert_array_equal(load(tmp_path / "x.npy"), X)


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.99])
def test_a_cut_off_file_is_named(tmp_path, name, share):
    path = tmp_path / name
    WRITERS[name](path, X)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(ValueError, match=f"{name}: the file is (empty|cut off).*again"):
        load(path)


def test_pickled_objects_are_not_loaded(tmp_path):
    torch.save({"x": torch.ones(3, 2), "ratio": Fraction(1, 2)}, tmp_path / "x.pt")
    np.save(tmp_path / "x.npy", np.array([Fraction(1, 2)]))
    for name in ("x.pt", "x.npy"):
        with pytest.raises(ValueError, match="pickled Python objects are never loaded"):
            load(tmp_path / name)


def test_several_arrays_need_a_choice(tmp_path):
    np.savez(tmp_path / "x.npz", train=X, test=-X)
    with pytest.raises(ValueError, match="several arrays, 'train', 'test'"):
        load(tmp_path / "x.npz")
    dataset = read(tmp_path / "x.npz", "test")
    assert dataset.used == ("test",)
    np.testing.assert_array_equal(dataset.points, -X)


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.array([[1, 2, 3], [4, 5, np.nan]]), "row 1, column 2"),
        (np.array([["a"]]), "holds <U1"),
        (np.ones((2, 2), complex), "holds complex"),
        (np.ones((0, 2)), "empty"),
    ],
)
def test_unusable_arrays(tmp_path, array, message):
    np.save(tmp_path / "x.npy", array)
    with pytest.raises(ValueError, match=f"x.npy: .*{message}"):
        load(tmp_path / "x.npy")


def test_unusable_paths(tmp_path):
    with pytest.raises(ValueError, match=r"absent\.npy: No such file"):
        load(tmp_path / "absent.npy")
    (tmp_path / "x.xlsx").write_text("cells")
    with pytest.raises(ValueError, match=r"x\.xlsx: .*save the data as one of"):
        load(tmp_path / "x.xlsx")


@pytest.mark.parametrize("name", WRITERS)
def test_loaded_points_do_not_follow_their_file(tmp_path, name):
    WRITERS[name](path := tmp_path / name, X)
    points = load(path)
    path.write_bytes(bytes(path.stat().st_size))
    np.testing.assert_array_equal(points, X)
