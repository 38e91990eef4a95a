"""The two routes. Neither needs a key, but the examples tell of the graph, and so they do."""

import asyncio
from copy import deepcopy
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles

from mckgc.service.api_docs.examples import Examples, choose_examples
from mckgc.service.engine import Engine
from mckgc.service.errors import NotReadyError, UnauthorizedError
from mckgc.service.keys import Keys


def _with_examples(document: dict[str, Any], examples: Examples) -> dict[str, Any]:
    document = deepcopy(document)
    for route, by_title in examples.items():
        operation = document["paths"][route.path][route.method.lower()]
        if route.method == "POST":
            content = operation["requestBody"]["content"]["application/json"]
            content["examples"] = {title: {"value": fields} for title, fields in by_title.items()}
        else:
            [fields] = by_title.values()
            for parameter in operation["parameters"]:
                if parameter["name"] in fields:
                    parameter["example"] = fields[parameter["name"]]
    return document


class _Document:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._keys = engine, Keys(engine.settings.api_keys, "an API key")
        self._choosing = asyncio.Lock()
        self._version = ""
        self._illustrated: dict[str, Any] = {}

    async def serve(self, request: Request) -> Response:
        try:
            self._keys.check(request.headers.raw)
            predictor = self._engine.loader.model.predictor
        except UnauthorizedError, NotReadyError:
            return JSONResponse(request.app.openapi())
        async with self._choosing:
            if self._version != predictor.version:
                examples = await asyncio.to_thread(choose_examples, predictor)
                self._illustrated, self._version = _with_examples(request.app.openapi(), examples), predictor.version
        return JSONResponse(self._illustrated, headers={"Cache-Control": "private"})


async def _page(request: Request) -> Response:
    return FileResponse(Path(__file__).with_name("page.html"))


def add_api_docs(app: FastAPI, engine: Engine) -> None:
    app.add_route("/docs", _page, include_in_schema=False)
    app.add_route("/openapi.json", _Document(engine).serve, include_in_schema=False)
    app.mount("/static-offline-docs", StaticFiles(packages=[("fastapi_offline", "static")]))
