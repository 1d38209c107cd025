"""A catalog file, with the environment variables that it names."""

import os
import sys
from pathlib import Path
from typing import Any

from wakeline.catalog.variables import variables_in
from wakeline.model.documents import decode_text
from wakeline.model.errors import Invalid


def read_catalog(path: Path) -> dict[str, Any]:
    """The fields of an import request. A path of `-` is standard input."""
    try:
        text = decode_text(sys.stdin.buffer.read() if str(path) == "-" else path.read_bytes())
    except OSError as error:
        raise Invalid(f"cannot read {path}: {error.strerror}") from None
    except Invalid:
        raise Invalid(f"{path} is not UTF-8; save it in that encoding") from None
    variables = {name: os.environ[name] for name in variables_in(text) if name in os.environ}
    return {"yaml": text, "variables": variables}
