"""Real kubelets for the lab's worker. They run in an emulated guest, never on this machine. See tests/nodes."""
