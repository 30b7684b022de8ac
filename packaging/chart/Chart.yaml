apiVersion: v2
name: hubtether
description: Keeps a worker cluster tied to the hub that is Active
type: application
# packaging/build.sh sets both versions.
version: 0.0.0
appVersion: 0.0.0
kubeVersion: ">=1.25.0-0"
keywords: [failover, multicluster, kubeslice, hive]
