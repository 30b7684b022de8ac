"""Builders for the few documents that every user of the lab needs."""

from collections.abc import Sequence

from .client import Json


def allow(verbs: str, resources: str, group: str = "") -> Json:
    """An RBAC rule, from words separated by spaces: allow("get list watch", "secrets")."""
    return {"apiGroups": [group], "resources": resources.split(), "verbs": verbs.split()}


def custom_resource_definition(
    group: str,
    kind: str,
    versions: Sequence[str] = ("v1",),
    *,
    plural: str | None = None,
    namespaced: bool = True,
    schema: Json | None = None,
) -> Json:
    """A kind with a status subresource. Without `schema` it accepts any fields."""
    plural = plural or f"{kind.lower()}s"
    schema = schema or {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "names": {"kind": kind, "plural": plural},
            "scope": "Namespaced" if namespaced else "Cluster",
            "versions": [
                {
                    "name": version,
                    "served": True,
                    "storage": version == versions[0],
                    "schema": {"openAPIV3Schema": schema},
                    "subresources": {"status": {}},
                }
                for version in versions
            ],
        },
    }


def kubeconfig(cluster: Json, user: Json, name: str = "lab") -> Json:
    """One context, from the inner `cluster` and `user` mappings of the kubeconfig format."""
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": name, "cluster": cluster}],
        "users": [{"name": name, "user": user}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        "current-context": name,
    }
