"""The HTTP API. docs/api.md describes it, and `/api/openapi.json` is generated from these modules."""

from fastapi import APIRouter

from dsh_steward.worker.web.api import baskets, inside_dsh, jobs, sessions, transfers, upkeep

router = APIRouter(prefix="/api")
for _module in (sessions, baskets, jobs, upkeep, transfers, inside_dsh):
    router.include_router(_module.router)
