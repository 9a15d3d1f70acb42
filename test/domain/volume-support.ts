import { keyOf } from "../../domain/core/envelope.ts"
import { ReportDiscard, ReportVolume } from "../../domain/volume/decide.ts"
import { ReportVolumeMove } from "../../domain/volume/decide-move.ts"
import { ReportSnapshot } from "../../domain/volume/decide-snapshot.ts"
import { volumeKind } from "../../domain/volume/kind.ts"
import { isUnderway } from "../../domain/volume/snapshot-model.ts"
import { World } from "../../src/testing/world.ts"

export const BLOB = { digest: "b".repeat(64), size: 10_240, key: "sealed" }

export const templated = (more = {}) => ({ name: "data", mountPath: "/data", claimTemplate: { size: "1Gi", ...more } })
export const claiming = (name, more = {}) => ({ name: "data", mountPath: "/data", claim: { name }, ...more })

/** A world whose nodes also look after volumes. */
export class StorageWorld extends World {
  silent = new Set()

  constructor(...others) {
    super()
    for (const name of others) this.join(name)
  }

  silence(node) {
    super.silence(node)
    this.silent.add(node)
  }

  hear(node) {
    super.hear(node)
    this.silent.delete(node)
  }

  cast(name, volumes, more = {}) {
    return this.submit({ type: "ApplyService", spec: { name, image: "db:1", volumes, ...more } })
  }

  volume(name) {
    const row = this.state.volumes.get(keyOf({ namespace: "default", name }))
    return row && volumeKind.view(this.state, row)
  }

  /** The reports that faultless nodes which can be heard have yet to send, as `[node, command]`. */
  duties() {
    const { volumes, snapshots, discards, nodes } = this.state
    const all = [...volumes.values()].flatMap(({ namespace, name, nodeId, handle, path, failure, move }) => {
      if (nodeId && !path && !failure)
        return [[nodeId, ReportVolume.make({ namespace, name, handle, outcome: { path: `/${handle}` } })]]
      if (!move || move.isDone || !["allocate", "copy", "verify"].includes(move.stage) || this.silent.has(move.from))
        return []
      const { group, stage } = move
      return [
        [move.to, ReportVolumeMove.make({ namespace, name, group, stage, outcome: { path: `/${move.newHandle}` } })],
      ]
    })
    for (const { namespace, name, id, nodeId } of [...snapshots.values()].filter(isUnderway))
      all.push([nodeId, ReportSnapshot.make({ namespace, name, id, outcome: { blob: BLOB } })])
    for (const { nodeId, handle } of discards.values()) all.push([nodeId, ReportDiscard.make({ handle })])
    return all.filter(([node]) => !this.silent.has(node) && nodes.get(node))
  }

  /** Does one duty or chore, and says whether there was one. */
  step() {
    const [[node, command] = [], [chore]] = [this.duties()[0], this.chores()]
    if (node) this.send(`node:${node}`, command)
    else if (chore) this.obey(chore)
    return Boolean(node ?? chore)
  }

  converge() {
    while (this.step());
  }

  lose(node) {
    this.silence(node)
    this.wait(30_000)
  }
}
