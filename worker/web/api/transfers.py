"""Routes that carry conversations through a browser or a repository."""

from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import FileResponse
from msgspec import Struct
from starlette.background import BackgroundTask
from starlette.concurrency import run_in_threadpool

from dsh_steward.worker.core import durable
from dsh_steward.worker.core.errors import Refusal
from dsh_steward.worker.requests.base import Names
from dsh_steward.worker.requests.carrying import Export
from dsh_steward.worker.web import views
from dsh_steward.worker.web.api.common import Body, Here, checked_id, decoded, reply, taking
from dsh_steward.worker.web.api.jobs import Submitter
from dsh_steward.worker.web.bundles import Bundles

router = APIRouter()


async def _bundles(request: Request) -> Bundles:
    bundles: Bundles = request.app.state.bundles
    return bundles


Held = Annotated[Bundles, Depends(_bundles)]


class Download(Struct, forbid_unknown_fields=True):
    ids: Names = []
    all: bool = False


@router.post("/exports", openapi_extra=taking(Download))
def start_export(body: Body, bundles: Held, submit: Submitter) -> Response:
    """Export as a job, for the route below to hand over."""
    wanted = decoded(body, Download)
    return submit.report(submit.start(Export(str(bundles.reserve(submit.job)), wanted.ids, wanted.all)))


@router.get("/exports/{job_id}")
def download_export(job_id: str, bundles: Held) -> Response:
    """That job's bundle, once."""
    path = bundles.path_of(checked_id(job_id))
    if not durable.exists(path):
        raise Refusal("this export is not ready, or was already downloaded")
    return FileResponse(
        path, media_type="application/zip", background=BackgroundTask(bundles.discard, job_id)
    )


@router.post("/uploads/{name}")
async def upload(name: str, request: Request, bundles: Held) -> Response:
    """Keep the body for an `import` job: `{file}`. An empty body removes what was kept under that name."""
    path = await run_in_threadpool(bundles.reserve, checked_id(name))
    try:
        with open(path, "wb", opener=durable.private) as file:
            async for piece in request.stream():
                await run_in_threadpool(file.write, piece)
            is_empty = not file.tell()
    except BaseException:
        bundles.discard(name)
        raise
    if is_empty:
        bundles.discard(name)
    return reply({"file": None if is_empty else str(path)})


@router.get("/projects")
def list_projects(steward: Here) -> Response:
    """What `dsh-steward project status --json` prints, with `titles` for the sessions that are held back."""
    return reply(views.projects(steward))
