"""Where results that can be computed again are kept between runs."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder() -> Path:
    return Path(os.environ.get("MCKGC_CACHE_DIR") or user_cache_path("mckgc"))
