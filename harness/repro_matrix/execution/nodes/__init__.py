"""The parts of `--executor ray`: what travels to a node, which node gets it, and what happens there."""
