"""The FastAPI application behind the gateway: probes, information, reloading, the explorer and /docs."""

from collections.abc import Mapping
from functools import cache, partial
from pathlib import Path
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.responses import FileResponse, JSONResponse, PlainTextResponse
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from mckgc.model.errors import InvalidRequestError, MckgcError
from mckgc.model.schema.responses import Info
from mckgc.model.system.version import VERSION
from mckgc.service.api_docs.openapi import DESCRIPTION, KEYED, build_schema, failures
from mckgc.service.api_docs.pages import add_api_docs
from mckgc.service.engine import Engine
from mckgc.service.errors import InternalError, MethodNotAllowedError, NotFoundError, NotReadyError, headers_for
from mckgc.service.keys import Keys
from mckgc.service.routes import MAX_NESTING, MAX_VALUES

EXPLORER = Path(__file__).parent / "explorer"

router = APIRouter(tags=["Operate"])


class Health(BaseModel):
    status: Literal["ok"]


class Serving(BaseModel):
    status: Literal["ready"]
    model: str = Field(description="The version of the model being served.")


async def _engine(request: Request) -> Engine:
    engine: Engine = request.app.state.engine
    return engine


TheEngine = Annotated[Engine, Depends(_engine)]


async def _api_key(request: Request, engine: TheEngine) -> None:
    Keys(engine.settings.api_keys, "an API key").check(request.headers.raw)


async def _admin_key(request: Request, engine: TheEngine) -> None:
    if engine.settings.admin_key is None:
        raise NotFoundError("the admin route is off: set MCKGC_ADMIN_KEY to turn it on, or send SIGHUP")
    Keys([engine.settings.admin_key], "the admin key").check(request.headers.raw)


@router.get("/health", summary="The process is alive")
async def health() -> Health:
    return Health(status="ok")


@router.get("/ready", summary="The model is loaded and warm", responses=failures(503))
async def ready(engine: TheEngine) -> Serving:
    if not engine.loader.ready:
        raise NotReadyError
    return Serving(status="ready", model=engine.loader.model.predictor.version)


@router.get(
    "/info",
    summary="The model's version, sizes and quality, and the service's limits",
    dependencies=[Depends(_api_key)],
    responses=failures(401, 503),
    openapi_extra=KEYED,
)
def info(engine: TheEngine) -> Info:
    described = engine.loader.model.predictor.info()
    limits = {
        "body_bytes": engine.settings.max_body_bytes,
        "body_values": MAX_VALUES,
        "batch_answers": engine.settings.max_answers,
        "nesting": MAX_NESTING,
        "queue": engine.settings.max_queue,
        "heavy_queue": engine.max_heavy_queue,
        "deadline_ms": round(engine.settings.deadline * 1000),
    }
    return described.model_copy(update={"limits": described.limits | limits})


@router.get(
    "/metrics",
    summary="Prometheus metrics, summed over workers",
    dependencies=[Depends(_api_key)],
    response_class=PlainTextResponse,
    responses=failures(401),
    openapi_extra=KEYED,
)
async def metrics(engine: TheEngine) -> Response:
    engine.tick()
    return Response(engine.metrics.render(), media_type=CONTENT_TYPE_LATEST)


@router.post(
    "/admin/reload",
    summary="Re-read the bundle in every worker (takes the admin key)",
    dependencies=[Depends(_admin_key)],
    responses=failures(401, 404, 422, 503),
    openapi_extra=KEYED,
)
async def reload(engine: TheEngine) -> Serving:
    return Serving(status="ready", model=await engine.loader.reload_everywhere())


@router.get("/", include_in_schema=False)
async def explorer() -> Response:
    return FileResponse(EXPLORER / "index.html")


async def _report(request: Request, error: Exception) -> Response:
    """Every failure in the one shape, Starlette's own included."""
    headers: Mapping[str, str] = {}
    known: MckgcError = error if isinstance(error, MckgcError) else InternalError()
    if isinstance(error, HTTPException):
        headers = error.headers or {}
        if error.status_code == NotFoundError.status:
            known = NotFoundError("no such route; /docs lists them")
        elif error.status_code == MethodNotAllowedError.status:
            known = MethodNotAllowedError(f"this route does not take {request.method}")
        else:
            known = InvalidRequestError(error.detail)
    return JSONResponse(known.body(), known.status, {**headers, **headers_for(known)})


def create_app(engine: Engine) -> FastAPI:
    app = FastAPI(
        title="MCKGC",
        version=VERSION,
        description=DESCRIPTION,
        servers=[{"url": "."}],
        openapi_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers={MckgcError: _report, HTTPException: _report, Exception: _report},
    )
    app.state.engine = engine
    app.include_router(router)
    add_api_docs(app, engine)
    app.mount("/explorer", StaticFiles(directory=EXPLORER, html=True, check_dir=False))
    app.openapi = cache(partial(build_schema, app.openapi))  # type: ignore[method-assign]
    return app
