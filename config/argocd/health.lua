-- Argo CD's health check for a ManagedFieldsMigration or a ManagedFieldsAudit. docs/install.md says where it goes.
local status = obj.status or {}
local conditions = {}
for _, condition in ipairs(status.conditions or {}) do
  conditions[condition.type] = condition
end
local ready, stalled = conditions.Ready, conditions.Stalled

if ready == nil or status.observedGeneration ~= obj.metadata.generation then
  return { status = "Progressing", message = "The operator has not seen this version of the spec yet." }
elseif ready.status == "True" then
  return { status = "Healthy", message = ready.message }
elseif stalled ~= nil and stalled.status == "True" then
  return { status = "Degraded", message = ready.message }
elseif ready.reason == "TargetNeverSeen" then
  return { status = "Suspended", message = ready.message }
end
return { status = "Progressing", message = ready.message }
