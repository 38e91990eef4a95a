from argparse import ArgumentParser, Namespace
from pathlib import Path

from mckgc.cli.parts.arguments import add_bundle, add_quiet
from mckgc.cli.parts.printing import render_summary
from mckgc.cli.parts.settings_flags import add_settings, given_settings
from mckgc.model.errors import SettingsError
from mckgc.training.settings import ADJUSTABLE, TrainSettings


def add_arguments(parser: ArgumentParser) -> None:
    add_bundle(parser)
    parser.add_argument(
        "data", metavar="DATA", type=Path, nargs="?", help="a graph folder or triple file with what to add"
    )
    parser.add_argument("--out", metavar="BUNDLE2", type=Path, required=True, help="the folder to write")
    parser.add_argument("--remove", metavar="FILE", type=Path, help="a file of triples to remove")
    add_quiet(parser)
    add_settings(parser, TrainSettings, skip=TrainSettings.model_fields.keys() - ADJUSTABLE, show_defaults=False)
    parser.epilog = "The seed, learning rate and batch size are the bundle's own, unless given."


def run(arguments: Namespace) -> None:
    if arguments.data is None and arguments.remove is None:
        raise SettingsError("give DATA to add, --remove FILE, or both")

    from mckgc.training import update

    summary = update(
        arguments.bundle,
        arguments.data,
        arguments.out,
        remove=arguments.remove,
        progress=arguments.progress,
        **given_settings(arguments),
    )
    print(render_summary(summary, arguments.out, notes=not arguments.progress))
