"""Why a request has no answer."""

from http import HTTPStatus


class RequestError(Exception):
    """The client gets the message, with this status and these headers."""

    def __init__(
        self,
        message: str,
        status: HTTPStatus = HTTPStatus.BAD_REQUEST,
        headers: dict[str, str] | None = None,
    ) -> None:
        super().__init__(message)
        self.status, self.headers = status, headers or {}


def too_large(what: str, limit: int) -> RequestError:
    message = f"{what} is over the server's limit of {limit} bytes"
    return RequestError(message, HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
