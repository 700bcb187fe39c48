"""`python -m tests.benchmarks.child MODULE.FUNCTION JSON_ARGUMENTS` prints what the function returns."""

import importlib
import json
import sys

if __name__ == "__main__":
    module, function = sys.argv[1].split(".")
    result = getattr(importlib.import_module(f"tests.benchmarks.{module}"), function)(
        *json.loads(sys.argv[2])
    )
    print(json.dumps(result, default=lambda value: value.item() if hasattr(value, "item") else None))
