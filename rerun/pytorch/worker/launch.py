"""The worker's entry point: `python launch.py FOLDER [HARNESS ARGUMENT...]`. FOLDER holds request.json."""

import importlib
import importlib.util
import sys
from pathlib import Path

if __name__ == "__main__":
    here = Path(__file__).resolve().parent
    # As a package of their own, these files cannot shadow a user's `models` module.
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != here]
    spec = importlib.util.spec_from_file_location("logscan_worker", here / "__init__.py")
    assert spec is not None
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    if sys.argv[2:]:
        importlib.import_module("logscan_worker.harness").run_harness(Path(sys.argv[1]), sys.argv[2:])
    else:
        importlib.import_module("logscan_worker.protocol").serve(Path(sys.argv[1]))
