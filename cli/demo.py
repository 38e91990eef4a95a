import json
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from mckgc.cli.freshness import Freshness
from mckgc.cli.parts.printing import render_summary
from mckgc.cli.serve import add_serve_settings, serve_settings
from mckgc.model.system.cache_folder import cache_folder
from mckgc.service.settings import ServeSettings

GRAPH = Path(__file__).with_name("demo_graph")
# Its answer is among the facts of the graph's held_out folder, which training never reads.
EXAMPLE = {"head": "andorra", "relation": "borders", "k": 3}


def add_arguments(parser: ArgumentParser) -> None:
    add_serve_settings(parser)


def run(arguments: Namespace) -> None:
    settings = serve_settings(arguments, cache_folder() / "demo")
    _train_once(settings)
    if settings.port:
        print(invitation(settings), flush=True)

    from mckgc.service.server import serve

    serve(settings)


def _train_once(settings: ServeSettings) -> None:
    freshness = Freshness(GRAPH, settings.bundle, {}, None)
    if freshness.is_current():
        return
    print("Training on the demo graph. Later runs start from the result.", file=sys.stderr)

    from mckgc.training import train

    summary = train(GRAPH, settings.bundle, device=settings.device)
    freshness.record()
    print(render_summary(summary, settings.bundle, notes=False), file=sys.stderr)


def invitation(settings: ServeSettings) -> str:
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(settings.host, settings.host)
    url = f"http://{f'[{host}]' if ':' in host else host}:{settings.port}"
    headers = "-H 'Content-Type: application/json'" + (" -H 'X-API-Key: KEY'" if settings.api_keys else "")
    return (
        f"\nExplore the graph at {url}/ or ask for a fact that the model never saw:\n\n"
        f"  curl -s {url}/predict/tail {headers} -d '{json.dumps(EXAMPLE)}'\n\n"
        "Ctrl-C stops the service."
    )
