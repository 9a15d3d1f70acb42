import * as settings from "./settings.ts"
import { stacks } from "./stacks.ts"
import { Stage } from "./stage.ts"
import * as workloads from "./workloads.ts"

const PORTS = { api: 7861, nats: 7864, route: 7865 }

function nodes(stage) {
  stage.do("Configure", { settings: { endedKept: 2 } })
  for (const name of ["n2", "n3"]) stage.join(name, "server", { overlay: { mtu: 1450 } })
  stage.do("RenewNode", { id: "n3", location: { address: "10.0.0.3", ports: PORTS }, rejoin: true })
  stage.do("LabelNode", { name: "n2", set: { "rune.io/role": "edge" } })
  stage.do("SetNodeAvailability", { name: "n3", availability: "Cordoned" })
  stage.do("SetNodeVoting", { name: "n3", voting: false })
  stage.do("RaiseDivergenceAlarm", { id: "n3", atIndex: 1 })
  stage.do("RemoveNode", { name: "n3" })
  stage.do("FinalizeUpgrade")
}

function recovery(stage) {
  const survivor = { id: "n1", name: "n1", role: "server", keyPin: "n1", address: "10.0.0.1", ports: PORTS }
  stage.do("StartEpoch", { epoch: "second", reason: "recover", survivor, incarnation: 2 })
  for (const once of [
    { key: "retry", digest: "" },
    { session: "cli", sequence: 1, acknowledged: 0 },
  ])
    stage.decide({ actor: "user:admin", command: { type: "ConfirmEpoch" }, once })
}

/** Each goes on from the last. For a new event, add commands that lead to it, and run `npm run fixture`. */
const CHAPTERS = [
  nodes,
  settings.access,
  settings.configs,
  settings.rotation,
  settings.alerts,
  settings.packages,
  settings.archives,
  workloads.services,
  settings.ingress,
  workloads.jobs,
  workloads.volumes,
  workloads.releases,
  workloads.pins,
  settings.apps,
  stacks,
  workloads.functions,
  recovery,
]

/** The entries of a cluster in which everything has happened once. */
export function tellStory() {
  const stage = new Stage()
  for (const chapter of CHAPTERS) chapter(stage)
  return stage.entries
}
