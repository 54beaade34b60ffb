"""The exceptions that torchship raises on purpose."""


class TorchshipError(Exception):
    """A job cannot be done. The message names the file and the cause; `fix` says what to do."""

    def __init__(self, message: str, fix: str | None = None) -> None:
        super().__init__(message)
        self.fix = fix


class FormatError(TorchshipError):
    """Bytes are not what they claim to be. Readers do not know file names, so their callers add them."""
