# The project's tests do not apply this to a cluster. Set the image and the cache, and make the secret:
#   kubectl create secret generic reprise --from-file=tokens.yaml --from-file=redis-password
apiVersion: apps/v1
kind: Deployment
metadata:
  name: reprise
spec:
  replicas: 3
  selector:
    matchLabels: { app: reprise }
  template:
    metadata:
      labels: { app: reprise }
    spec:
      # Otherwise the Service below sets REPRISE_PORT to a tcp:// address.
      enableServiceLinks: false
      automountServiceAccountToken: false
      # The pause before SIGTERM, the drain, and a margin.
      terminationGracePeriodSeconds: 135
      containers:
        - name: reprise
          image: registry.example.com/llm-reprise:0.1.0
          args: [serve, --drain, 120s, --max-in-flight, 1GiB]
          env:
            - { name: REPRISE_CACHE, value: "redis://valkey:6379" }
            - { name: REPRISE_TOKENS, value: /etc/reprise/tokens.yaml }
            - { name: XDG_STATE_HOME, value: /state }
            - name: REPRISE_REDIS_PASSWORD
              valueFrom:
                secretKeyRef: { name: reprise, key: redis-password }
          ports:
            - { name: http, containerPort: 7411 }
          livenessProbe:
            httpGet: { path: /_reprise/health, port: http }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /_reprise/ready, port: http }
            timeoutSeconds: 5
          lifecycle:
            # Lets the Service stop sending here before the port closes.
            preStop:
              exec: { command: [sleep, "5"] }
          resources:
            requests: { cpu: "1", memory: 2Gi }
            limits: { memory: 2Gi }
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: tokens, mountPath: /etc/reprise, readOnly: true }
            - { name: state, mountPath: /state }
      volumes:
        - name: tokens
          secret:
            secretName: reprise
            items: [{ key: tokens.yaml, path: tokens.yaml }]
        - name: state
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: reprise
spec:
  selector: { app: reprise }
  # An open run lives in one proxy, and a conversation is keyed fastest by the proxy that saw its last turn.
  sessionAffinity: ClientIP
  ports:
    - { name: http, port: 7411, targetPort: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: reprise
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: reprise }
