# Teaches Argo CD the health of Klamm's resources. Use it as a kustomize patch, or:
#
#   kubectl --namespace argocd patch configmap argocd-cm --patch-file deploy/argocd/argocd-cm.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-cm
data:
  resource.customizations.health.klamm.io_KafkaCluster: &health |
    local status = obj.status or {}
    local conditions = {}
    for _, condition in ipairs(status.conditions or {}) do
      conditions[condition.type] = condition
    end
    local function holds(kind)
      return conditions[kind] ~= nil and conditions[kind].status == "True"
    end

    local ready = conditions.Ready
    if ready == nil or status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "the operator has not seen this spec yet"}
    end
    -- Not ready, with nothing under way, is a stall or an outage.
    local health = "Degraded"
    if holds("Paused") or ready.reason == "Paused" then
      health = "Suspended"
    elseif holds("Reconciling") then
      health = "Progressing"
    elseif holds("Ready") then
      health = "Healthy"
    end
    return {status = health, message = ready.message}
  resource.customizations.health.klamm.io_KafkaTopic: *health
  resource.customizations.health.klamm.io_KafkaUser: *health
