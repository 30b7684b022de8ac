apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

# After a change to the rules in config.yaml: hubtether manifests --offline --config config.yaml > rbac.yaml
resources: [rbac.yaml, daemonset.yaml]

configMapGenerator:
  - name: hubtether-config
    namespace: hubtether
    files: [config.yaml]
    # A fixed name lets the agent reload in place.
    options: {disableNameSuffixHash: true}

images:
  - name: hubtether
    # Where you pushed the image.
    newName: registry.example.com/hubtether
    newTag: 0.2.0
