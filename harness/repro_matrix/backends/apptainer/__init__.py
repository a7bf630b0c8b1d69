"""The `apptainer` back end, for clusters, where there is no daemon and nobody is root."""
