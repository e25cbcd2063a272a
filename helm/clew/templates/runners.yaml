{{- range $name, $given := .Values.runners }}
{{- $own := mergeOverwrite (deepCopy $.Values.runnerDefaults) $given }}
{{- $_ := set $own "pool" ($own.pool | default $name) }}
{{- range $key, $what := dict "image" "your agent's image" "existingSecret" "a Secret with the token of a member of the pool" "args" "the agent's command, such as [--, ./agent.sh]" }}
{{- if not (get $own $key) }}
{{- fail (printf "Set runners.%s.%s to %s." $name $key $what) }}
{{- end }}
{{- end }}
{{- $it := list $ $name $own }}
{{- $metadata := include "clew.metadata" (list $ (printf "runner-%s" $name)) }}
{{- $isJob := eq $own.kind "ScaledJob" }}
{{- if $isJob }}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledJob
metadata:
  {{- $metadata | nindent 2 }}
spec:
  pollingInterval: 10
  maxReplicaCount: {{ $own.autoscaling.maxReplicas }}
  successfulJobsHistoryLimit: 3
  failedJobsHistoryLimit: 10
  # Or an upgrade would end the jobs that are running.
  rollout: {strategy: gradual}
  jobTargetRef:
    # Clew offers a failed step again by itself.
    backoffLimit: 0
    template:
      {{- include "clew.runnerPod" $it | nindent 6 }}
  triggers:
    {{- include "clew.runnerTrigger" $it | nindent 4 }}
{{- else }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- $metadata | nindent 2 }}
spec:
  {{- if not $own.autoscaling.enabled }}
  replicas: {{ $own.replicas }}
  {{- end }}
  selector:
    matchLabels:
      {{- include "clew.runnerSelector" (list $ $name) | nindent 6 }}
  template:
    {{- include "clew.runnerPod" $it | nindent 4 }}
{{- if $own.autoscaling.enabled }}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  {{- $metadata | nindent 2 }}
spec:
  scaleTargetRef: {name: {{ include "clew.name" $ }}-runner-{{ $name }}}
  pollingInterval: 10
  minReplicaCount: {{ $own.autoscaling.minReplicas }}
  maxReplicaCount: {{ $own.autoscaling.maxReplicas }}
  triggers:
    {{- include "clew.runnerTrigger" $it | nindent 4 }}
{{- end }}
{{- end }}
{{- if or $isJob $own.autoscaling.enabled }}
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  {{- $metadata | nindent 2 }}
spec:
  secretTargetRef:
    - {parameter: token, name: {{ $own.existingSecret | quote }}, key: {{ $own.tokenKey | quote }}}
{{- end }}
{{- end }}
