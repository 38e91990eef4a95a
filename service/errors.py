"""Failures that only arise over HTTP. The server answers with them, and the clients raise them."""

from mckgc.model.errors import EncoderUnavailableError, MckgcError


class UnauthorizedError(MckgcError):
    code = "unauthorized"
    status = 401


class NotFoundError(MckgcError):
    code = "not_found"
    status = 404


class MethodNotAllowedError(MckgcError):
    code = "method_not_allowed"
    status = 405


class SlowUploadError(MckgcError):
    code = "slow_upload"
    status = 408


class OverloadedError(MckgcError):
    code = "overloaded"
    status = 429


class ClientGoneError(MckgcError):
    """Nobody receives it. The status, which is nginx's, is for the log and the metrics."""

    code = "client_gone"
    status = 499

    def __init__(self, message: str = "the client left before its answer was ready") -> None:
        super().__init__(message)


class InternalError(MckgcError):
    code = "internal"
    status = 500

    def __init__(self, message: str = "the service failed to answer; its log has the cause") -> None:
        super().__init__(message)


class NotReadyError(MckgcError):
    code = "not_ready"
    status = 503

    def __init__(self, message: str = "the model is still loading") -> None:
        super().__init__(message)


class UnreachableError(MckgcError):
    """The client got no answer, or one that is not the service's, such as a proxy's error page."""

    code = "unreachable"
    status = 502


def headers_for(error: MckgcError) -> dict[str, str]:
    if isinstance(error, OverloadedError | NotReadyError | EncoderUnavailableError):
        return {"retry-after": "1"}
    if isinstance(error, SlowUploadError):
        return {"connection": "close"}
    if isinstance(error, UnauthorizedError):
        return {"www-authenticate": "Bearer"}
    return {}
