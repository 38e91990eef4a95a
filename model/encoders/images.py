"""Image bytes to an upright RGB picture, under a limit on pixels."""

import io

import numpy as np
from PIL import Image, ImageOps

from mckgc.model.errors import InvalidRequestError, TooLargeError

MAX_PIXELS = 25_000_000
FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF")
"""Pillow knows many more, and runs an outside program for one of them."""
LONGEST_SIDE = 512
"""No encoder looks at more, so a larger picture is shrunk as soon as it is decoded."""


def open_image(data: bytes, max_pixels: int = MAX_PIXELS) -> Image.Image:
    """The first frame, turned as its EXIF says, with white behind whatever is transparent."""
    too_large = TooLargeError(f"The image has more than {max_pixels:,} pixels.")
    try:
        with Image.open(io.BytesIO(data), formats=FORMATS) as image:
            if image.width * image.height > max_pixels:
                raise too_large
            image.draft(None, (LONGEST_SIDE, LONGEST_SIDE))
            return _flatten(ImageOps.exif_transpose(image))
    except TooLargeError:
        raise
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise too_large from error
    except Exception as error:  # Pillow's decoders raise many types for a damaged file.
        raise InvalidRequestError(f"The image is damaged, or is not one of {', '.join(FORMATS)}.") from error


def _flatten(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I;16"):
        # Pillow's own conversion clips at 255, which turns a 16-bit picture white.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    if image.mode == "RGB":
        return image
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
