apiVersion: apps/v1
kind: Deployment
metadata: {name: shop}
spec:
  replicas: ${{hubtether.values.replicas:-1}}
  selector: {matchLabels: {app: shop}}
  template:
    metadata: {labels: {app: shop}}
    spec:
      containers: [{name: shop, image: "shop:1.0"}]
