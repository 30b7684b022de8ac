"""Set-up for tests that have the agent publish its hub to a workload."""


def publish_to_an_operator(test):
    """Makes the Deployment `operator`, and has the config restart it for the Secret `hub`. Returns the Deployments."""
    labels = {"app": "operator"}
    pod = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "main", "image": "operator"}]}}
    deployments = test.worker.objects("apps/v1", "Deployment")
    deployments.apply("operator", spec={"selector": {"matchLabels": labels}, "template": pod})
    secret = {"namespace": test.worker.namespace, "name": "hub"}
    test.config["publish"] = [{"secret": secret, "restart": ["deployment/operator"]}]
    return deployments
