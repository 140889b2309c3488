-- Argo CD's health check for an Allocation, an AllocationSet or a CronAllocation. Argo CD sets the global `obj`.

---@type { generation: integer }
local metadata = obj.metadata
---@type { observedGeneration: integer?, phase: string?, reason: string?, message: string?, conditions: table[]? }
local status = obj.status or {}

---@param name string
---@return table? condition only if it is True
local function holding(name)
  for _, condition in ipairs(status.conditions or {}) do
    if condition.type == name and condition.status == "True" then
      return condition
    end
  end
  return nil
end

local stalled = holding("Stalled")
if status.observedGeneration ~= metadata.generation then
  return { status = "Progressing", message = "waits for the controller" }
elseif stalled then
  return { status = "Degraded", message = stalled.message }
elseif status.reason == "Paused" or status.reason == "Suspended" then
  return { status = "Suspended", message = status.message }
elseif holding("Reconciling") then
  return { status = "Progressing", message = status.message }
elseif status.phase == "Stopped" then
  return { status = "Suspended", message = status.message }
end
return { status = "Healthy", message = status.message }
