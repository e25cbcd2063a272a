{{- /*
A hook runs before the release's own PostgreSQL exists, and one that ran afterwards would wait for
services that wait for it. So a trial's first migration is a plain Job.
*/}}
{{- $hasDatabase := or (not .Values.trial.enabled) (lookup "apps/v1" "StatefulSet" .Release.Namespace (printf "%s-postgresql" (include "clew.name" .))) }}
{{- $component := ternary "migrate" "first-migration" (not (empty $hasDatabase)) }}
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "clew.metadata" (list . $component) | nindent 2 }}
  {{- if $hasDatabase }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
  {{- else }}
  annotations:
    # Argo CD never learns that the database exists, and a Job cannot be changed in place.
    argocd.argoproj.io/sync-options: Force=true,Replace=true
  {{- end }}
spec:
  backoffLimit: 2
  template:
    metadata:
      labels:
        {{- include "clew.labels" (list . $component) | nindent 8 }}
    spec:
      {{- include "clew.pod" (list . .Values.worker) | nindent 6 }}
      restartPolicy: Never
      containers:
        - name: migrate
          command: [clew, migrate, --wait, "240"]
          {{- include "clew.container" . | nindent 10 }}
          env:
            {{- include "clew.serverUrl" (list . "CLEW_MIGRATION_DATABASE_URL" "owner") | nindent 12 }}
          resources: {{ toJson .Values.worker.resources }}
