# Two coordinators, and an announcer on each node that runs a proxy worker.
# README.md says how to make the image and the Secret named rollcall, which these need.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: rollcall-coordinator
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: rollcall, app.kubernetes.io/component: coordinator}
  template:
    metadata:
      labels: {app.kubernetes.io/name: rollcall, app.kubernetes.io/component: coordinator}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: rollcall, app.kubernetes.io/component: coordinator}
      containers:
        - name: coordinator
          image: rollcall:local
          # The tokens are files, so a change to the Secret needs no restart.
          args: [coordinator, --api-secret-file, /etc/rollcall/api-secret, --read-token-file, /etc/rollcall/read-token]
          env:
            - name: ROLLCALL_DATABASE
              valueFrom: {secretKeyRef: {name: rollcall, key: database}}
            - name: ROLLCALL_DISCOVERY
              valueFrom: {secretKeyRef: {name: rollcall, key: discovery}}
            - name: ROLLCALL_TOKEN_FILE # for `kubectl exec … -- rollcall workers`
              value: /etc/rollcall/read-token
          ports:
            - {name: http, containerPort: 10200}
          livenessProbe:
            httpGet: {path: /health/livez, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /health/readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          # No CPU limit: a throttled coordinator reports deaths late.
          resources:
            requests: {cpu: 100m, memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: secret, mountPath: /etc/rollcall, readOnly: true}
      volumes:
        - name: secret
          secret: {secretName: rollcall}
---
apiVersion: v1
kind: Service
metadata:
  name: rollcall
spec:
  selector: {app.kubernetes.io/name: rollcall, app.kubernetes.io/component: coordinator}
  ports:
    - {name: http, port: 10200, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: rollcall-coordinator
spec:
  maxUnavailable: 1
  # No coordinator is ready while the database is down, and that must not block a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: rollcall, app.kubernetes.io/component: coordinator}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: rollcall-worker
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: rollcall, app.kubernetes.io/component: worker}
  # The new announcer runs before the old one says goodbye, so an update makes no worker LOST.
  minReadySeconds: 10
  updateStrategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  template:
    metadata:
      labels: {app.kubernetes.io/name: rollcall, app.kubernetes.io/component: worker}
    spec:
      nodeSelector: {rollcall/proxy: "true"}
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: announcer
          image: rollcall:local
          args: [worker, --authority, $(NODE_NAME), --hostname, $(NODE_IP), --port-range, 10205-10300, --health-url, "http://$(NODE_IP):10201/status"]
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: NODE_IP
              valueFrom: {fieldRef: {fieldPath: status.hostIP}}
            - name: ROLLCALL_DISCOVERY
              valueFrom: {secretKeyRef: {name: rollcall, key: discovery}}
          resources:
            requests: {cpu: 10m, memory: 48Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
