"""The router that every route is on."""

from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import APIRouter, Request, Response, Security
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from pydantic_core import from_json

from tagmine_api.problems import DOCUMENTED
from tagmine_services.errors import InputError


class _StrictJsonRequest(Request):
    """Refuses JSON that could not be stored: nested without end, NaN, NUL or broken Unicode."""

    async def json(self) -> Any:
        body = await self.body()
        if rb"\u0000" in body:
            msg = "The body holds a NUL character; remove it."
            raise InputError(msg)
        try:
            return from_json(body, allow_inf_nan=False)
        except ValueError as error:
            msg = f"The body cannot be read as JSON ({error}); correct it."
            raise InputError(msg) from error


class _Route(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_strictly(request: Request) -> Response:
            return await handle(_StrictJsonRequest(request.scope, request.receive))

        return handle_strictly


def keyed_router(prefix: str, tag: str) -> APIRouter:
    # The gate has checked the key. This only tells the OpenAPI document about it.
    bearer = Security(HTTPBearer(auto_error=False))
    return APIRouter(
        prefix=prefix, tags=[tag], route_class=_Route, dependencies=[bearer], responses=DOCUMENTED
    )
