"""`python -m tests.benchmarks.child MODULE.FUNCTION JSON_ARGUMENTS` prints what the function returns."""

import importlib
import json
import sys

if __name__ == "__main__":
    module_name, function_name = sys.argv[1].split(".")
    module = importlib.import_module(f"tests.benchmarks.{module_name}")
    result = getattr(module, function_name)(*json.loads(sys.argv[2]))
    print(json.dumps(result, default=lambda value: value.item() if hasattr(value, "item") else None))
