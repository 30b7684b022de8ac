"""The benchmark: the agent against the API server's own floor. Run it with `python3 -m tools.bench [SECTION...]`."""
