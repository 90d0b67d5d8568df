"""The Ray Serve application: `serve run modelc.serve.app:build library=NAME.so`."""

import asyncio
from collections.abc import Callable
from http import HTTPStatus
from typing import Any

from ray import serve
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from modelc.serve.batching import Batcher, Outcome, Runnable
from modelc.serve.cluster import keep_replica_on_loopback
from modelc.serve.routes import Routes
from modelc.serve.settings import Settings, parse_settings
from modelc.workers.interface import Interface, Tensors
from modelc.workers.shipping import ship_by_value

# Ray keeps an application's arguments in one message, and limits a message to 512 MiB.
_MOST_BYTES_BY_VALUE = 256 << 20
# Beyond this many requests waiting at a proxy, it answers 503.
_MOST_QUEUED_REQUESTS = 1024
# A replica's places beyond its batches, for slow uploads and for the health routes.
_SPARE_REQUESTS = 32
# Ray replaces a dead replica when a health check fails. Its own period is 10 s.
_HEALTH_CHECK_SECONDS = 2


class Replica:
    def __init__(
        self, load: Callable[[int], Runnable], interface: Interface, settings: Settings
    ) -> None:
        keep_replica_on_loopback()
        model = load(settings.threads)
        self._batcher = batcher = Batcher(
            model, interface, settings.max_batch_size, settings.timeout
        )

        # On another thread, so that requests and health checks are still received meanwhile.
        async def run(requests: list[Tensors]) -> list[Outcome]:
            return await asyncio.to_thread(batcher.run, requests)

        run_one = serve.batch(
            run,
            max_batch_size=settings.max_batch_size,
            batch_wait_timeout_s=settings.batch_wait_ms / 1000,
        )
        self._routes = Routes(settings.model_name, interface, settings.max_body_bytes, run_one)

    async def __call__(self, request: Request) -> Response:
        path = request.scope["path"].removeprefix(request.scope.get("root_path", ""))
        try:
            reply = await self._routes.answer(
                request.method, path, request.headers, request.stream()
            )
        except ClientDisconnect:
            return Response(status_code=HTTPStatus.BAD_REQUEST)
        return Response(reply.body, reply.status, reply.headers)

    async def check_health(self) -> None:
        if self._batcher.fatal_error:
            raise self._batcher.fatal_error


def application(load: Callable[[int], Runnable], interface: Interface, settings: Settings) -> Any:
    """Each replica calls `load` with its number of threads."""
    deployment = serve.deployment(
        Replica,
        name="model",
        num_replicas=settings.replicas,
        ray_actor_options={
            "num_cpus": settings.threads,
            "num_gpus": settings.gpus if interface.uses_gpu else 0,
        },
        # One batch runs while the next fills.
        max_ongoing_requests=2 * settings.max_batch_size + _SPARE_REQUESTS,
        max_queued_requests=_MOST_QUEUED_REQUESTS,
        health_check_period_s=_HEALTH_CHECK_SECONDS,
        logging_config={"enable_access_log": False},
    )
    return deployment.bind(load, interface, settings)


def build(arguments: dict[str, Any]) -> Any:
    """The builder for `serve run` and config files, whose arguments are the fields of Settings."""
    settings = parse_settings(arguments)
    interface = settings.checked_interface()
    # `serve run` calls this before it has a cluster, and a config file in a task that soon ends.
    shipment = ship_by_value(
        settings.library, shared_weights=settings.shared_weights, most_bytes=_MOST_BYTES_BY_VALUE
    )
    return application(shipment.load, interface, settings)
