# docs/deployment.md explains the image and the secret that this needs.
# Scale a role with: kubectl -n lazarus scale deployment/service --replicas 3
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Namespace
    metadata:
      name: lazarus
      labels: {pod-security.kubernetes.io/enforce: restricted}

  - apiVersion: v1
    kind: ConfigMap
    metadata: &own
      name: lazarus
      namespace: lazarus
      labels: {lazarus.enable: "false"}
    data:
      lazarus.yaml: |
        defaults: 2
        mode: observe
        discover:
          - kubernetes: {namespace: default}
            labels: {lazarus.enable: "true"}

  - apiVersion: v1
    kind: ServiceAccount
    metadata: *own

  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata: {name: lazarus}
    rules:
      - {apiGroups: [apps], resources: [deployments, statefulsets], verbs: [get, list, patch]}
      - {apiGroups: [apps], resources: [replicasets], verbs: [list]}
      - {apiGroups: ["", metrics.k8s.io], resources: [pods], verbs: [list]}
      - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
      - {apiGroups: [""], resources: [pods/log], verbs: [get]}

  # The role counts only where it is bound. Repeat this for each namespace that Lazarus may heal.
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata: {name: lazarus, namespace: default}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: lazarus}
    subjects: [{kind: ServiceAccount, name: lazarus, namespace: lazarus}]

  - apiVersion: apps/v1
    kind: Deployment
    metadata: {<<: *own, name: intake}
    spec:
      selector: {matchLabels: &intake {app: lazarus, role: intake}}
      template:
        metadata: {labels: *intake}
        spec:
          <<: &pod
            automountServiceAccountToken: false
            # Else the Service below would put LAZARUS_PORT and others into the environment.
            enableServiceLinks: false
            securityContext:
              runAsNonRoot: true
              runAsUser: 1000
              fsGroup: 1000
              seccompProfile: {type: RuntimeDefault}
            volumes:
              - {name: config, configMap: {name: lazarus}}
              - {name: state, emptyDir: {}}
          containers:
            - <<: &container
                name: lazarus
                image: lazarus:0.1.0
                command: [lazarus]
                envFrom: [{secretRef: {name: lazarus}}]
                env: [{name: LAZARUS_CONFIG, value: /etc/lazarus/lazarus.yaml}]
                volumeMounts:
                  - {name: config, mountPath: /etc/lazarus, readOnly: true}
                  - {name: state, mountPath: /var/lib/lazarus}
                resources: {requests: {cpu: 20m, memory: 200Mi}}
                securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
                # Not for liveness: it also fails while Redis is away, which no restart mends.
                readinessProbe: {exec: {command: [lazarus, alive]}, periodSeconds: 120, timeoutSeconds: 30}
              args: [worker, intake]

  # Only the roles that probe or restart workloads get the account.
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {<<: *own, name: scheduler}
    spec:
      selector: {matchLabels: &scheduler {app: lazarus, role: scheduler}}
      template:
        metadata: {labels: *scheduler}
        spec:
          <<: &trusted-pod
            <<: *pod
            serviceAccountName: lazarus
            automountServiceAccountToken: true
          containers: [{<<: *container, args: [scheduler]}]

  - apiVersion: apps/v1
    kind: Deployment
    metadata: {<<: *own, name: service}
    spec:
      selector: {matchLabels: &service {app: lazarus, role: service}}
      template:
        metadata: {labels: *service}
        spec:
          <<: *trusted-pod
          containers: [{<<: *container, args: [worker, service]}]

  - apiVersion: apps/v1
    kind: Deployment
    metadata: {<<: *own, name: database}
    spec:
      selector: {matchLabels: &database {app: lazarus, role: database}}
      template:
        metadata: {labels: *database}
        spec:
          <<: *trusted-pod
          containers: [{<<: *container, args: [worker, database]}]

  - apiVersion: apps/v1
    kind: Deployment
    metadata: {<<: *own, name: agent}
    spec:
      selector: {matchLabels: &agent {app: lazarus, role: agent}}
      template:
        metadata: {labels: *agent}
        spec:
          <<: *trusted-pod
          containers: [{<<: *container, args: [worker, agent]}]

  - apiVersion: apps/v1
    kind: Deployment
    metadata: {<<: *own, name: pipeline}
    spec:
      selector: {matchLabels: &pipeline {app: lazarus, role: pipeline}}
      template:
        metadata: {labels: *pipeline}
        spec:
          <<: *pod
          containers: [{<<: *container, args: [worker, pipeline]}]

  - apiVersion: apps/v1
    kind: Deployment
    metadata: {<<: *own, name: notify}
    spec:
      selector: {matchLabels: &notify {app: lazarus, role: notify}}
      template:
        metadata: {labels: *notify}
        spec:
          <<: *pod
          containers: [{<<: *container, args: [worker, notify]}]

  - apiVersion: apps/v1
    kind: Deployment
    metadata: {<<: *own, name: browser}
    spec:
      selector: {matchLabels: &browser {app: lazarus, role: browser}}
      template:
        metadata: {labels: *browser}
        spec:
          <<: *pod
          containers: [{<<: *container, args: [worker, browser]}]

  - apiVersion: apps/v1
    kind: Deployment
    metadata: {<<: *own, name: file}
    spec:
      selector: {matchLabels: &file {app: lazarus, role: file}}
      template:
        metadata: {labels: *file}
        spec:
          <<: *pod
          containers: [{<<: *container, args: [worker, file]}]

  - apiVersion: apps/v1
    kind: Deployment
    metadata: {<<: *own, name: celery}
    spec:
      selector: {matchLabels: &celery {app: lazarus, role: celery}}
      template:
        metadata: {labels: *celery}
        spec:
          <<: *pod
          containers: [{<<: *container, args: [worker, celery]}]

  - apiVersion: apps/v1
    kind: Deployment
    metadata: {<<: *own, name: decision}
    spec:
      selector: {matchLabels: &decision {app: lazarus, role: decision}}
      template:
        metadata: {labels: *decision}
        spec:
          <<: *pod
          containers: [{<<: *container, args: [worker, decision]}]

  - apiVersion: apps/v1
    kind: Deployment
    metadata: {<<: *own, name: script}
    spec:
      selector: {matchLabels: &script {app: lazarus, role: script}}
      template:
        metadata: {labels: *script}
        spec:
          <<: *pod
          containers: [{<<: *container, args: [worker, script]}]

  - apiVersion: apps/v1
    kind: Deployment
    metadata: {<<: *own, name: web}
    spec:
      selector: {matchLabels: &web {app: lazarus, role: web}}
      template:
        metadata: {labels: *web}
        spec:
          <<: *pod
          containers:
            - <<: *container
              args: [serve, --host, 0.0.0.0]
              readinessProbe: {tcpSocket: {port: 7734}}

  - apiVersion: v1
    kind: Service
    metadata: *own
    spec: {selector: *web, ports: [{name: http, port: 7734}]}
