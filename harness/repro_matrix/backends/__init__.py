"""Where processes run: docker, local and host. Only this package imports the Docker SDK."""
