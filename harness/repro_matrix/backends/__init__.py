"""Back ends build an environment and start the agent in it. Users call them runtimes.

Every pytest beside us loads the plugin that reads this table, so this file imports nothing.
"""

BACKENDS = {
    "docker": "repro_matrix.backends.docker.backend:DockerBackend",
    "podman": "repro_matrix.backends.podman:PodmanBackend",
    "apptainer": "repro_matrix.backends.apptainer.backend:ApptainerBackend",
    "local": "repro_matrix.backends.local:LocalBackend",
    "host": "repro_matrix.backends.host:HostBackend",
}
"""Each name that --runtime takes, with its class. `auto` takes the first that is configured."""
