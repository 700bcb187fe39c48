"""Python's CSV reader, with room for a field as long as a document.

The limit on a field belongs to the `_csv` module, and so to the whole process. Each instance of that module
has a limit of its own, so this one is ours alone.
"""

import importlib.util
from typing import Any

from plsa_cli.runtime.reading import MAX_LINE_CHARACTERS

_spec: Any = importlib.util.find_spec("_csv")
_csv = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(_csv)
_csv.field_size_limit(MAX_LINE_CHARACTERS)

reader = _csv.reader
Error = _csv.Error
