"""A narrated rollout and failover between real API servers. `./dev demo` runs it."""
