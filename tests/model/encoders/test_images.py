import io

import numpy as np
import pytest
from PIL import ExifTags, Image

from mckgc.model.encoders.images import LONGEST_SIDE, open_image
from mckgc.model.errors import InvalidRequestError, TooLargeError


def saved(image, kind="PNG", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


@pytest.mark.parametrize(
    ("data", "colour"),
    [
        (saved(Image.new("RGBA", (2, 2), (0, 0, 0, 0))), (255, 255, 255)),
        (saved(Image.new("LA", (2, 2), (0, 128))), (127, 127, 127)),
        (saved(Image.new("P", (2, 2), 0), transparency=0), (255, 255, 255)),
        (saved(Image.new("L", (2, 2), 90)), (90, 90, 90)),
        (saved(Image.fromarray(np.full((2, 2), 90 * 257, np.uint16))), (90, 90, 90)),
        (saved(Image.new("CMYK", (2, 2), (0, 255, 255, 0)), "TIFF"), (255, 0, 0)),
    ],
    ids=["rgba", "grey with alpha", "palette", "grey", "16-bit", "cmyk"],
)
def test_any_colour_mode_becomes_rgb_on_white(data, colour):
    image = open_image(data)
    assert (image.mode, image.getpixel((0, 0))) == ("RGB", colour)


def test_a_photograph_is_turned_as_its_exif_says():
    sideways = Image.new("RGB", (64, 32), "white")
    sideways.paste("black", (0, 0, 32, 32))
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    image = open_image(saved(sideways, "JPEG", exif=exif))
    assert image.size == (32, 64)
    assert (image.getpixel((16, 8)), image.getpixel((16, 56))) == ((0, 0, 0), (255, 255, 255))


def test_a_large_picture_is_shrunk():
    assert open_image(saved(Image.new("RGB", (2048, 1024)), "JPEG")).size == (LONGEST_SIDE, LONGEST_SIDE // 2)


@pytest.mark.parametrize("side", [5_001, 10_000, 14_000])
def test_too_many_pixels_are_refused_from_the_header_alone(side):
    with pytest.raises(TooLargeError):
        open_image(saved(Image.new("1", (side, side)))[:100])


@pytest.mark.parametrize(
    "data",
    [b"", b"<svg/>", saved(Image.effect_noise((64, 64), 50))[:200], saved(Image.new("RGB", (2, 2)), "EPS")],
    ids=["empty", "svg", "truncated", "eps"],
)
def test_what_is_not_a_supported_image_is_refused(data):
    with pytest.raises(InvalidRequestError):
        open_image(data)
