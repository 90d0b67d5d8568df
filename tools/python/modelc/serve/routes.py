"""The protocol's HTTP routes, for one model."""

import json
from collections.abc import AsyncIterable, Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from http import HTTPStatus
from importlib import metadata

from modelc.serve import protocol
from modelc.serve.body import JSON_LENGTH, read_body
from modelc.serve.errors import RequestError
from modelc.workers.interface import Interface, Tensors

_JSON = {"content-type": "application/json"}


@dataclass(frozen=True)
class Reply:
    body: bytes
    status: HTTPStatus = HTTPStatus.OK
    headers: dict[str, str] = field(default_factory=_JSON.copy)


@dataclass(frozen=True)
class Routes:
    name: str
    interface: Interface
    most_body_bytes: int
    # Gives the outputs for one request's inputs, or the reason that there are none.
    run: Callable[[Tensors], Awaitable[Tensors | RequestError]]

    async def answer(
        self, method: str, path: str, headers: Mapping[str, str], body: AsyncIterable[bytes]
    ) -> Reply:
        """The headers' names are in lower case."""
        try:
            route = self._route_of(path)
            if route == ["v2", "models", "infer"]:
                _require_method(["POST"], method, path)
                return await self._infer(headers, body)
            description = self._describe(route, path)
            _require_method(["GET", "HEAD"], method, path)
            return Reply(_dump(description))
        except RequestError as error:
            return Reply(_dump({"error": str(error)}), error.status, _JSON | error.headers)

    def _route_of(self, path: str) -> list[str]:
        """The path's segments, less the model's name and version."""
        match path.strip("/").split("/"):
            case ["v2", "models", name, *_] if name != self.name:
                raise _not_found(f"there is no model '{name}'; this server has '{self.name}'")
            case ["v2", "models", _, "versions", version, *_] if version != protocol.VERSION:
                raise _not_found(f"there is no version '{version}', only '{protocol.VERSION}'")
            case ["v2", "models", _, "versions", _, *rest] | ["v2", "models", _, *rest]:
                return ["v2", "models", *rest]
            case ["v2", "models"]:
                raise _not_found(f"the path lacks the model's name, '{self.name}'")
            case segments:
                return segments

    def _describe(self, route: list[str], path: str) -> protocol.Json:
        # Ray sends requests only to a replica that has loaded its model, so it is always ready.
        match route:
            case ["v2"]:
                extensions = ["binary_tensor_data"]
                return {"name": "modelc", "version": _package_version(), "extensions": extensions}
            case ["v2", "health", "live"]:
                return {"live": True}
            case ["v2", "health", "ready"]:
                return {"live": True, "ready": True}
            case ["v2", "models"]:
                return protocol.model_metadata(self.name, self.interface)
            case ["v2", "models", "ready"]:
                return {"name": self.name, "ready": True}
        raise _not_found(f"there is no route {path}")

    async def _infer(self, headers: Mapping[str, str], body: AsyncIterable[bytes]) -> Reply:
        header, binary = await read_body(headers, body, self.most_body_bytes)
        request = protocol.decode_request(header, binary, self.interface, self.most_body_bytes)
        outcome = await self.run(request.inputs)
        if isinstance(outcome, RequestError):
            raise outcome
        response, tensors = protocol.encode_response(self.name, request, outcome)
        text = _dump(response)
        if not tensors:
            return Reply(text)
        framing = {"content-type": "application/octet-stream", JSON_LENGTH: str(len(text))}
        return Reply(b"".join([text, *tensors]), headers=framing)


def _dump(value: protocol.Json) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


def _not_found(message: str) -> RequestError:
    return RequestError(message, HTTPStatus.NOT_FOUND)


def _require_method(allowed: list[str], method: str, path: str) -> None:
    if method not in allowed:
        message, headers = f"{path} takes {allowed[0]}, not {method}", {"allow": ", ".join(allowed)}
        raise RequestError(message, HTTPStatus.METHOD_NOT_ALLOWED, headers)


def _package_version() -> str:
    try:
        return metadata.version("modelc")
    except metadata.PackageNotFoundError:
        return "unknown"  # It runs from a checkout.
