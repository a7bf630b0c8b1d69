"""What leaves this machine: bundles and standalone Dockerfiles."""
