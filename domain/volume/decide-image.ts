import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import { nameOfActor } from "../core/actor.ts"
import { AbsolutePath, Text } from "../core/fields.ts"
import { refuse } from "../core/refusal.ts"
import { accept, decider } from "../decider.ts"
import type { Event } from "../entry.ts"
import { type Instance, isWanted } from "../instance/model.ts"
import { MAX_VOLUMES } from "../instance/template.ts"
import { draft, growthBy, overStorageQuota, realise } from "./blueprint.ts"
import { inheritanceOf, unmountedAmong } from "./image.ts"
import { DOCKER_STORAGE } from "./model.ts"

/** As in `shop-db-0-data-x7k2m9qa`. */
function nameFor({ owner, ordinal }: Instance, keepAs: string, path: string, id: string): string {
  const words = (text: string): string => (text.toLowerCase().match(/[a-z0-9]+/g) ?? []).join("-")
  const stem = words(`${keepAs} ${owner.name} ${ordinal} ${path.split("/").at(-1)}`)
  return words(`${stem.slice(0, 54)} ${id.slice(-8)}`)
}

/** A node's account of the volumes that an instance's image declares. It starts the instance once they are made. */
export const ReportImageVolumes = decider(
  "ReportImageVolumes",
  { id: Text, paths: Schema.Array(AbsolutePath) },
  {
    from: "node",
    decide(state, { id, paths }, circumstances) {
      const [instance, nodeId] = [state.instances.get(id), nameOfActor(circumstances.actor)]
      const { keepAs } = instance?.template.imageVolumes ?? {}
      if (instance?.nodeId !== nodeId || !isWanted(instance) || !keepAs)
        return refuse("Conflict", "The report is stale.")
      const { namespace, owner, ordinal, template } = instance
      const wanted = unmountedAmong(template, paths)
      if (wanted.length === 0) return accept()
      if (wanted.length + (template.volumes?.length ?? 0) > MAX_VOLUMES)
        return refuse("Invalid", `With those that its image declares, it would have over ${MAX_VOLUMES} volumes.`)
      if (unmountedAmong(template, [...inheritanceOf(state, instance, template).keys()]).length > 0)
        return refuse("Conflict", "Another instance has been given its image's volumes since it was created.")
      const events: Event[] = []
      let growth = 0
      for (const path of wanted) {
        const ref = { namespace, name: nameFor(instance, keepAs, path, circumstances.newId()) }
        const blueprint = draft(state, { ...ref, ...DOCKER_STORAGE, accessMode: "ReadWriteOnce" })
        if (Result.isFailure(blueprint)) return Result.fail(blueprint.failure)
        growth += growthBy(state, blueprint.success)
        const claimant = { kind: owner.kind, name: owner.name, mount: ref.name, ordinal, image: { keepAs, path } }
        events.push(
          ...realise(state, blueprint.success, circumstances),
          { type: "VolumeClaimed", ...ref, claimant },
          { type: "VolumeBound", ...ref, nodeId },
        )
      }
      const excess = overStorageQuota(state, namespace, growth)
      return excess ? Result.fail(excess) : accept(...events, { type: "InstanceGivenImageVolumes", id })
    },
  },
)
