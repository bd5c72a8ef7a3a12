"""Folders of images become (n, C, H, W) in [0, 1]."""

import numpy as np
import pytest
import torch
from PIL import Image

from diffint.loading import images, load, read

RGB = np.random.default_rng(0).integers(0, 256, (5, 7, 3), dtype=np.uint8)
GREY = RGB[..., 0]


def test_every_kind_of_image_in_one_nested_folder(tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / ".thumbnails").mkdir()
    Image.fromarray(GREY).save(tmp_path / "a.png")
    Image.fromarray(GREY.astype(np.uint16) * 257).save(tmp_path / "b.png")
    Image.fromarray(RGB).save(tmp_path / "c.BMP")
    Image.fromarray(RGB).convert("RGBA").save(tmp_path / "sub/d.PNG")
    Image.fromarray(RGB).quantize().save(tmp_path / "sub/e.png")
    Image.new("L", (2, 2)).save(tmp_path / ".thumbnails/f.png")
    (tmp_path / "._a.png").write_text("resource fork")
    (tmp_path / "labels.txt").write_text("cat")
    (tmp_path / "sub/up").symlink_to(tmp_path)
    dataset = read(tmp_path)
    expected = np.stack(2 * [np.stack(3 * [GREY])] + 3 * [RGB.transpose(2, 0, 1)]) / 255
    assert dataset.points.dtype == torch.float32
    np.testing.assert_allclose(dataset.points, expected, atol=1e-7)
    assert dataset.used == ("a.png", "b.png", "c.BMP", "sub/d.PNG", "sub/e.png")
    assert "labels.txt" in dataset.notes[0]


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.pgm"])
def test_sixteen_bits_keep_their_depth(tmp_path, name):
    Image.fromarray(np.array([[0, 1, 300, 65535]], dtype=np.uint16)).save(tmp_path / name)
    np.testing.assert_allclose(load(tmp_path) * 65535, [[[[0, 1, 300, 65535]]]], rtol=1e-6)


def test_transparent_pixels_are_white(tmp_path):
    Image.fromarray(np.array([[[0, 0], [0, 51], [0, 255]]], np.uint8)).save(tmp_path / "a.png")
    np.testing.assert_allclose(load(tmp_path).flatten(), [1, 0.8, 0])


def test_photographs_are_turned_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(GREY)).save(tmp_path / "a.png", exif=exif)
    np.testing.assert_allclose(load(tmp_path)[0, 0], GREY / 255, atol=1e-7)


def test_faults_name_the_file_and_the_fix(tmp_path, monkeypatch):
    with pytest.raises(ValueError, match=f"{tmp_path.name}: the folder holds no images"):
        load(tmp_path)
    image, second = Image.fromarray(RGB), tmp_path / "b.png"
    image.save(tmp_path / "a.png")
    image.resize((4, 4)).save(second)
    with pytest.raises(ValueError, match=r"'b.png' is 4×4 but 'a.png' is 7×5: resize"):
        load(tmp_path)
    second.write_bytes((tmp_path / "a.png").read_bytes()[:100])
    with pytest.raises(ValueError, match=r"'b.png' is cut off.*replace or remove"):
        load(tmp_path)
    image.save(second, save_all=True, append_images=[image.rotate(180)])
    with pytest.raises(ValueError, match=r"'b.png' has 2 frames"):
        load(tmp_path)
    monkeypatch.setattr(images, "MAX_NUMBERS", 200)
    with pytest.raises(ValueError, match="over the limit"):
        load(tmp_path)
