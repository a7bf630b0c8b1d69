"""Moves one folder's files over another's. It runs in a builder, on the environment's Python: 3.6 or newer.

    merge.py SOURCE TARGET

Nothing is written through a link, so a file that TARGET shares with other folders stays as it is there.
"""

import os
import shutil
import sys


def is_folder(path):
    return os.path.isdir(path) and not os.path.islink(path)


def merge(source, target):
    for name in os.listdir(source):
        new, old = os.path.join(source, name), os.path.join(target, name)
        if is_folder(new) and is_folder(old):
            merge(new, old)
            continue
        if is_folder(old):
            shutil.rmtree(old)
        elif os.path.lexists(old):
            os.remove(old)
        os.rename(new, old)
    os.rmdir(source)


if __name__ == "__main__":
    merge(*sys.argv[1:])
