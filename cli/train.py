import os
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from mckgc.cli.freshness import Freshness
from mckgc.cli.parts.arguments import add_data, add_decisions, add_quiet
from mckgc.cli.parts.printing import render_summary
from mckgc.cli.parts.settings_flags import add_settings, given_settings
from mckgc.model.bundle.manifest import checksum, read_manifest
from mckgc.training.settings import TrainSettings


def add_arguments(parser: ArgumentParser) -> None:
    add_data(parser)
    parser.add_argument("--out", metavar="BUNDLE", type=Path, required=True, help="the folder to write")
    parser.add_argument("--config", metavar="FILE", type=Path, help="a TOML file of settings; flags override it")
    add_decisions(parser)
    parser.add_argument("--resume", action="store_true", help="go on from an interrupted run's last checkpoint")
    parser.add_argument(
        "--if-changed",
        action="store_true",
        help="keep a bundle that this flag made from the same data, settings and software; resume such a run",
    )
    add_quiet(parser)
    add_settings(parser, TrainSettings)


def run(arguments: Namespace) -> None:
    settings = given_settings(arguments)
    freshness = None
    if arguments.if_changed:
        # The decisions of `out` itself are in it, and its version is recorded anyway.
        others = [path for path in arguments.decisions or () if path.resolve() != arguments.out.resolve()]
        decided = [read_manifest(path).version if path.is_dir() else checksum(path) for path in others]
        freshness = Freshness(arguments.data, arguments.out, settings | {"decisions": decided}, arguments.config)
        if freshness.is_current():
            print(f"{arguments.out} is up to date.", file=sys.stderr)
            return

    from mckgc.training import train

    try:
        summary = train(
            arguments.data,
            arguments.out,
            config=arguments.config,
            decisions=arguments.decisions,
            resume=arguments.resume or ("if-same" if arguments.if_changed else False),
            progress=arguments.progress,
            **settings,
        )
    except KeyboardInterrupt as interrupt:
        again = "run it again" if arguments.resume or arguments.if_changed else "add --resume"
        interrupt.add_note(f"{again} to go on from the last checkpoint")
        raise
    # Under torchrun every process gets here, and the first one wrote the bundle.
    if os.environ.get("RANK", "0") == "0":
        if freshness:
            freshness.record()
        print(render_summary(summary, arguments.out, notes=not arguments.progress))
