"""A narrated failover between real API servers. `./dev demo` runs it."""
