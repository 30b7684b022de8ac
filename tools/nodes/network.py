"""The guest's addresses. They exist only inside QEMU, which forwards a few of them to loopback and drops the rest."""

# It must contain every forwarded address, and so the lab's range for Services, 10.96.0.0/16.
NETWORK = "10.96.0.0/15"
GUEST = "10.97.0.15"

KUBERNETES_SERVICE = "10.96.0.1:443"
HUBS = {"hub-a": "10.97.0.21:6443", "hub-b": "10.97.0.22:6443"}
REGISTRY = "10.97.0.30:5000"


def host_of(address: str) -> str:
    return address.partition(":")[0]
