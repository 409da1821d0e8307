apiVersion: v1
kind: Service
metadata:
  name: expert-pool
spec:
  selector: {app.kubernetes.io/name: expert-pool, app.kubernetes.io/component: classifier}
  ports:
    - {name: http, port: 8080}
---
# Names every worker, ready or not, for Prometheus to find.
apiVersion: v1
kind: Service
metadata:
  name: expert-pool-metrics
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: expert-pool}
  ports:
    - {name: metrics, port: 9783}
