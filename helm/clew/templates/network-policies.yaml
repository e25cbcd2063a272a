{{- define "clew.peer" -}}
- podSelector:
    matchLabels:
      {{- include "clew.selector" . | nindent 6 }}
{{- end }}

{{- /* It takes (list $ COMPONENT PORT PEERS). No peers means anyone. */}}
{{- define "clew.policy" }}
{{- $it := slice . 0 2 }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "clew.metadata" $it | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "clew.selector" $it | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: {{ index . 2 }}}]
      from: {{ toJson (last .) }}
{{- end }}

{{- if .Values.networkPolicy.enabled }}
{{- $policy := .Values.networkPolicy }}
{{- $release := include "clew.peer" (list . "") | fromYamlArray }}
{{- $gateways := include "clew.peer" (list . "gateway") | fromYamlArray }}
{{- $test := include "clew.peer" (list . "test") | fromYamlArray }}
{{- $runners := dict "matchLabels" (include "clew.runnerSelector" (list . "") | fromYaml) }}
---
# Closes every pod of the release. Those that follow open one port each.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "clew.metadata" (list . "") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "clew.selector" (list . "") | nindent 6 }}
  policyTypes: [Ingress{{ if $policy.egress }}, Egress{{ end }}]
  {{- with $policy.metricsFrom }}
  ingress:
    - ports: [{port: 9464}]
      from: {{ toJson . }}
  {{- end }}
  {{- with $policy.egress }}
  egress: {{ append . (dict "to" $release) | toJson }}
  {{- end }}
{{- include "clew.policy" (list . "gateway" 8400 (and $policy.gatewayFrom (concat $policy.gatewayFrom $release (list (dict "podSelector" $runners))))) }}
{{- include "clew.policy" (list . "engine" 8410 (concat $gateways $test)) }}
{{- if .Values.runners }}
---
# Nothing calls a runner.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "clew.metadata" (list . "runners") | nindent 2 }}
spec:
  podSelector: {{ toJson $runners }}
  policyTypes: [Ingress]
{{- end }}
{{- if .Values.trial.enabled }}
{{- include "clew.policy" (list . "postgresql" 5432 $release) }}
{{- include "clew.policy" (list . "redis" 6379 $release) }}
{{- end }}
{{- end }}
