"""The `docker` back end. Only this package imports the Docker SDK."""
