"""A narrated rollout, failover and rescue between real API servers. `./dev demo` runs it."""
