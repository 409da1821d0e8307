apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: expert-pool-classifier
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: expert-pool-classifier}
  minReplicas: 2
  maxReplicas: 6  # No more can share the stream than it has --partitions.
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 70}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: expert-pool-classifier
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: expert-pool, app.kubernetes.io/component: classifier}
