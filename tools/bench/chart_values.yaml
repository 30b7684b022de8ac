# The project's chart, as the application that `rollout` ships. It has no Secret, and stays in its namespace.
image:
  repository: registry.example.com/hubtether
config:
  cluster:
    namespace: fleet
    name: ${hubtether.worker}
  hubs:
    - {name: hub-a, endpoint: "https://hub-a.example.com:6443"}
    - {name: hub-b, endpoint: "https://hub-b.example.com:6443"}
podLabels:
  site: ${hubtether.values.site}
monitoring:
  dashboard: true
