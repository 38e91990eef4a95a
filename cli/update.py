from argparse import ArgumentParser, Namespace
from pathlib import Path

from mckgc.cli.parts.arguments import add_bundle, add_decisions, add_quiet
from mckgc.cli.parts.printing import render_summary
from mckgc.cli.parts.settings_flags import add_settings, given_settings
from mckgc.model.errors import SettingsError
from mckgc.training.settings import ADJUSTABLE, TrainSettings


def add_arguments(parser: ArgumentParser) -> None:
    add_bundle(parser)
    parser.add_argument(
        "data", metavar="DATA", type=Path, nargs="?", help="a graph folder or triple file with what to add"
    )
    parser.add_argument("--out", metavar="BUNDLE2", type=Path, help="the folder to write (default: replace BUNDLE)")
    parser.add_argument("--remove", metavar="FILE", type=Path, help="a file of triples to remove")
    add_decisions(parser)
    parser.add_argument("--sync", action="store_true", help="DATA is the whole graph: delete what it no longer has")
    parser.add_argument("--force", action="store_true", help="confirm a sync that deletes most of the graph")
    parser.add_argument("--dry-run", action="store_true", help="say what would change, and write nothing")
    add_quiet(parser)
    add_settings(parser, TrainSettings, skip=TrainSettings.model_fields.keys() - ADJUSTABLE, show_defaults=False)
    parser.epilog = "The seed, learning rate and batch size are the bundle's own, unless given."


def run(arguments: Namespace) -> None:
    if arguments.data is None and arguments.sync:
        raise SettingsError("--sync needs DATA, the whole graph as it is now; give it right after BUNDLE")
    if arguments.data is None and arguments.remove is None and not arguments.decisions:
        raise SettingsError("give DATA to add, --remove FILE or --decisions FILE")

    from mckgc.training import update

    summary = update(
        arguments.bundle,
        arguments.data,
        arguments.out,
        remove=arguments.remove,
        decisions=arguments.decisions,
        sync=arguments.sync,
        force=arguments.force,
        dry_run=arguments.dry_run,
        progress=arguments.progress,
        **given_settings(arguments),
    )
    assert summary.changes
    if arguments.dry_run:
        print("A dry run, so nothing was written.")
    else:
        print(render_summary(summary, arguments.out or arguments.bundle, notes=not arguments.progress))
    print(summary.changes.render())
