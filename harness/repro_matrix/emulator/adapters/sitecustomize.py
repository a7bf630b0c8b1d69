"""Every Python that a check starts runs this, even a Python 2. It lies at the top of adapters.zip."""

import os
import sys

if sys.version_info >= (3, 6):
    __import__("repro_adapters").watch_imports()

sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
ours = sys.modules.pop("sitecustomize")
try:
    __import__("sitecustomize")  # the next one, which this file hides
except ImportError as error:
    if "sitecustomize" not in str(error):
        raise
finally:
    sys.modules.setdefault("sitecustomize", ours)
