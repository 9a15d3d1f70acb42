import { hex } from "./stage.ts"

const blob = (digit) => ({ digest: hex(digit), size: 1 })

export function stacks(stage) {
  const dns = { name: "dns" }
  const cast = (text, name = "dns") => stage.do("ApplyStack", { spec: { name, files: { "main.tf": text } } })
  function tell(report) {
    const { id, nodeId } = stage.row("stacks", "dns").run.lease
    stage.do("ReportStack", { ...dns, lease: id, report }, `node:${nodeId}`)
  }
  function plan(action) {
    tell({ step: "Initialised", lock: "pins", rootDigest: hex("0") })
    tell({ step: "Planned", changes: [{ address: "a.b", action }], plan: blob("1") })
  }
  function apply(digit) {
    tell({ step: "Starting" })
    tell({ step: "Applied", saved: { state: blob(digit) } })
    tell({ step: "Verified", resources: ["a.b"], outputs: { host: "a" }, secrets: {} })
  }

  stage.describe("n1", { hasTofu: true })
  cast("one")
  tell({ step: "Failed", reason: "InitFailed", message: "There is no such provider.", details: "sealed" })
  stage.do("RevealStackDetails", dns)
  cast("one")
  plan("create")
  apply("2")
  stage.do("CheckStackDrift", dns)
  plan("keep")
  cast("two")
  plan("replace")
  stage.do("ApproveStack", dns)
  apply("3")
  stage.do("RollbackStack", dns)
  plan("update")
  tell({ step: "Starting" })
  tell({ step: "Interrupted", message: "Its node was stopped." })
  stage.do("ResolveStack", dns)
  stage.do("PlanStack", { ...dns, repin: true })
  stage.do("DeleteStack", dns)
  cast("one", "brief")
  stage.do("DeleteStack", { name: "brief" })
}
