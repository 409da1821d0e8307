# Passwords go in a Secret of the same name, which docs/operations.md shows how to make.
apiVersion: v1
kind: ConfigMap
metadata:
  name: expert-pool
data:
  EXPERT_POOL_KAFKA: kafka:9092
  EXPERT_POOL_MODEL: default
