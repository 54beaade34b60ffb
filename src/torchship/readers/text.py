"""Text files as users save them: UTF-8, UTF-16 or UTF-32, with or without a byte order mark."""

import json
from pathlib import Path

from torchship.errors import TorchshipError


def decode(data: bytes, errors: str = "replace") -> str:
    return data.decode(json.detect_encoding(data), errors)


def read_text(path: Path) -> str:
    try:
        return decode(path.read_bytes(), "strict")
    except UnicodeDecodeError as error:
        raise TorchshipError(f"{path} is not Unicode text (byte {error.start})", "Save it as UTF-8.") from None
