"""Images shared between machines."""

from repro_matrix.environments.images import ImageWorkshop
from repro_matrix.environments.store import Store
from repro_matrix.runtimes.engine import Engine


def image_workshop(engine: Engine, store: Store) -> ImageWorkshop:
    return ImageWorkshop(engine, store)
