import os
from argparse import ArgumentParser, Namespace
from pathlib import Path

from pydantic import ValidationError

from mckgc.cli.parts.settings_flags import add_settings, given_settings
from mckgc.model.errors import SettingsError
from mckgc.model.schema.messages import describe
from mckgc.service.settings import ServeSettings


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "bundle",
        metavar="BUNDLE",
        type=Path,
        nargs="?",
        help="a folder written by `mckgc train` (default: $MCKGC_BUNDLE)",
    )
    add_serve_settings(parser)


def add_serve_settings(parser: ArgumentParser) -> None:
    add_settings(parser, ServeSettings, skip={"bundle"})
    parser.epilog = "Each setting is also an environment variable, such as MCKGC_REDIS_URL. A flag overrides it."


def serve_settings(arguments: Namespace, bundle: Path | None) -> ServeSettings:
    given = given_settings(arguments)
    if bundle is not None:
        given["bundle"] = bundle
    elif not os.environ.get("MCKGC_BUNDLE"):
        raise SettingsError("name the bundle to serve, or set MCKGC_BUNDLE")
    try:
        return ServeSettings(**given)
    except ValidationError as error:
        raise SettingsError(describe(error, "settings")) from None


def run(arguments: Namespace) -> None:
    settings = serve_settings(arguments, arguments.bundle)

    from mckgc.service.server import serve

    serve(settings)
