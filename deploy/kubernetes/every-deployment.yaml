apiVersion: apps/v1
kind: Deployment
metadata:
  name: every
spec:
  template:
    spec:
      terminationGracePeriodSeconds: 30  # a job gets 20 to end
      serviceAccountName: intakt
      enableServiceLinks: false  # they would be INTAKT_* variables
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: intakt
          image: intakt
          envFrom:
            - secretRef: {name: intakt}
          # Named, so that no pod starts without them and keeps data on its own disk.
          env:
            - {name: INTAKT_DATABASE_URL, valueFrom: {secretKeyRef: {name: intakt, key: INTAKT_DATABASE_URL}}}
            - {name: INTAKT_ARCHIVE_URL, valueFrom: {secretKeyRef: {name: intakt, key: INTAKT_ARCHIVE_URL}}}
            - {name: INTAKT_CREDENTIAL_KEY, valueFrom: {secretKeyRef: {name: intakt, key: INTAKT_CREDENTIAL_KEY}}}
            - {name: INTAKT_MASK_KEY, valueFrom: {secretKeyRef: {name: intakt, key: INTAKT_MASK_KEY, optional: true}}}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: project, mountPath: /project}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - {name: project, configMap: {name: intakt-project}}
        - {name: scratch, emptyDir: {}}
