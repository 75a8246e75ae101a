"""Puts the API, the page and the guard together."""

from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp

from dsh_steward.worker.core.errors import MustWait, Refusal, StewardError, UsageError, describe
from dsh_steward.worker.steward import Steward
from dsh_steward.worker.web import api
from dsh_steward.worker.web.api.common import SCHEMAS, reply
from dsh_steward.worker.web.bundles import Bundles
from dsh_steward.worker.web.guard import ASSETS_PREFIX, Guard

_STATIC = Path(__file__).with_name("static")


def build(steward: Steward, token: str, bundles: Bundles) -> ASGIApp:
    # FastAPI's own documentation pages would load scripts from elsewhere.
    app = FastAPI(title="dsh-steward", version="1", openapi_url=None, docs_url=None, redoc_url=None)
    app.state.steward, app.state.bundles = steward, bundles
    app.include_router(api.router)
    app.mount(ASSETS_PREFIX + token, StaticFiles(directory=_STATIC))
    for kind in (StewardError, OSError, RequestValidationError, HTTPException, ClientDisconnect):
        app.add_exception_handler(kind, _as_message)

    @app.get("/", include_in_schema=False)
    def page() -> Response:
        return HTMLResponse(
            (_STATIC / "index.html").read_text("utf-8").replace("{assets}", ASSETS_PREFIX + token)
        )

    @app.get("/api/openapi.json", include_in_schema=False)
    def description() -> Response:
        document = app.openapi()
        components = document.setdefault("components", {})
        components.setdefault("schemas", {}).update(SCHEMAS)
        components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        return reply(document | {"security": [{"token": []}]})

    return Guard(app, token, steward.settings.panel_host)


def _as_message(_: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        return reply({"error": f"{first['loc'][-1]}: {first['msg']}"}, 422)
    if isinstance(error, HTTPException):
        return reply({"error": error.detail}, error.status_code)
    status = 400 if isinstance(error, UsageError) else 409 if isinstance(error, Refusal | MustWait) else 500
    return reply({"error": describe(error)}, status)
