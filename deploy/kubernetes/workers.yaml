# One Deployment for each role. They are a List so that the second and third can share the first's settings.
apiVersion: v1
kind: List
items:
  - apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: expert-pool-learner
    spec:
      replicas: 2  # One learns and one stands by. More would learn no faster.
      selector:
        matchLabels: &learner {app.kubernetes.io/name: expert-pool, app.kubernetes.io/component: learner}
      template:
        metadata:
          labels: *learner
        spec:
          <<: &pod
            automountServiceAccountToken: false
            enableServiceLinks: false
            terminationGracePeriodSeconds: 45
            securityContext:
              runAsNonRoot: true
              seccompProfile: {type: RuntimeDefault}
            volumes:
              - {name: tmp, emptyDir: {}}
          containers:
            - <<: &worker
                name: worker
                image: expert-pool:0.1.0  # Wherever you have pushed it.
                envFrom:
                  - configMapRef: {name: expert-pool}
                  - secretRef: {name: expert-pool}
                ports:
                  - {name: metrics, containerPort: 9783}
                startupProbe:
                  httpGet: {path: /healthz, port: metrics}
                  periodSeconds: 2
                  failureThreshold: 60
                livenessProbe:
                  httpGet: {path: /healthz, port: metrics}
                  timeoutSeconds: 5
                readinessProbe:
                  httpGet: {path: /readyz, port: metrics}
                  periodSeconds: 5
                  timeoutSeconds: 5
                securityContext:
                  allowPrivilegeEscalation: false
                  readOnlyRootFilesystem: true
                  capabilities: {drop: [ALL]}
                volumeMounts:
                  - {name: tmp, mountPath: /tmp}
              args: [run, --role, learner]
              resources:
                requests: {cpu: 500m, memory: 1Gi}
                limits: {memory: 2Gi}

  - apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: expert-pool-trainer
    spec:
      replicas: 1
      selector:
        matchLabels: &trainer {app.kubernetes.io/name: expert-pool, app.kubernetes.io/component: trainer}
      template:
        metadata:
          labels: *trainer
        spec:
          <<: *pod
          containers:
            - <<: *worker
              args: [run, --role, trainer]
              resources:
                requests: {cpu: 500m, memory: 1Gi}
                limits: {memory: 4Gi}

  - apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: expert-pool-classifier
    spec:  # scaling.yaml sets the number of replicas.
      selector:
        matchLabels: &classifier {app.kubernetes.io/name: expert-pool, app.kubernetes.io/component: classifier}
      template:
        metadata:
          labels: *classifier
        spec:
          <<: *pod
          containers:
            - <<: *worker
              args: [run, --role, classifier, --http, "0.0.0.0:8080"]
              lifecycle:
                preStop:  # Keep answering until the Service has stopped sending requests here.
                  exec: {command: [sleep, "5"]}
              resources:
                requests: {cpu: "1", memory: 1Gi}
                limits: {memory: 2Gi}
