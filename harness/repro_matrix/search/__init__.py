"""From a failing check to the release that changed it."""
