"""CPU forms of the operators that only CUDA has, or whose results differ there."""

from . import attention, general, normalisation, recurrent
from .table import OPAQUE, SUBSTITUTES, Seed

__all__ = ["OPAQUE", "SUBSTITUTES", "Seed", "attention", "general", "normalisation", "recurrent"]
