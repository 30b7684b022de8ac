"""The soak: one agent through a thousand failovers on real API servers. Run it with `python3 -m tools.soak`."""
