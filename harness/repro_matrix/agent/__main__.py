"""usage: python AGENT_FOLDER ROLE ARGUMENT...

A folder is run, because some frameworks crash under `python -c`.
"""

import importlib
import os
import sys

if __name__ == "__main__":
    parent, package = os.path.split(os.path.dirname(os.path.abspath(__file__)))
    sys.path[0] = parent
    role = importlib.import_module(package + "." + sys.argv[1])
    del sys.path[0]
    role.main(*sys.argv[2:])
