"""Mistakes a user can make, each with the code and HTTP status that reports it."""


class MckgcError(Exception):
    """A failure whose message is meant for the user: shown as it is, without a traceback."""

    code = "error"
    status = 400

    def body(self) -> dict[str, dict[str, str]]:
        return {"error": {"code": self.code, "message": str(self)}}


class UnknownEntityError(MckgcError):
    code = "unknown_entity"
    status = 404


class UnknownRelationError(MckgcError):
    code = "unknown_relation"
    status = 404


class UnknownTypeError(MckgcError):
    code = "unknown_type"
    status = 404


class InvalidRequestError(MckgcError):
    code = "invalid_request"
    status = 422


class TooLargeError(MckgcError):
    code = "too_large"
    status = 413


class DataError(MckgcError):
    """A graph's files cannot be read or trained on."""

    code = "bad_data"
    status = 422


class BundleError(MckgcError):
    """A bundle is missing, damaged, or cannot be written."""

    code = "bad_bundle"
    status = 422


class SettingsError(MckgcError):
    code = "bad_settings"
    status = 422


class EncoderUnavailableError(MckgcError):
    """The request is sound, and the text or image encoder that it needs cannot be had just now."""

    code = "encoder_unavailable"
    status = 503


class ProcessLostError(MckgcError):
    """One of the processes that share a command's work is gone."""

    code = "process_lost"
    status = 503
