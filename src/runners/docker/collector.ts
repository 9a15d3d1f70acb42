import { readFile } from "node:fs/promises"
import type Docker from "dockerode"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import pLimit from "p-limit"
import { writeAtomically } from "../../ports/files.ts"
import type { Time } from "../../ports/time.ts"
import { inspectImage, inTime, tolerate } from "./engine.ts"
import { repositoryOf } from "./image-names.ts"

/** Long enough to roll back without a pull. */
export const UNUSED_GRACE_MS = 24 * 3_600_000

/** By image id: the names that we pulled it under, and since when no container has used it. */
const Ledger = Schema.Record(
  Schema.String,
  Schema.Struct({ names: Schema.Array(Schema.String), unusedSince: Schema.optionalKey(Schema.Finite) }),
)
type Pulled = (typeof Ledger.Type)[string]

const decode = Schema.decodeUnknownOption(Schema.fromJsonString(Ledger))

const shortNameOf = (reference: string): string => repositoryOf(reference) + (/[:@][^/]*$/.exec(reference)?.[0] ?? "")

/** Removes the images that this node pulled and nothing uses any more. In doubt, an image is not ours. */
export class Collector {
  /** By workload id: the image that it has been promised, and has no container of yet. */
  readonly promised = new Map<string, string>()
  private readonly inTurn = pLimit(1)

  constructor(
    private readonly engine: () => Docker,
    private readonly ledgerPath: string,
    private readonly time: Time["Service"],
  ) {}

  /** Pulls, and takes the image for ours if it was not there before. */
  async claim<Value>(reference: string, pull: () => Promise<Value>): Promise<Value> {
    const before = await this.engine().listImages({ all: true, ...inTime() })
    const value = await pull()
    const id = (await inspectImage(this.engine(), reference))?.Id
    const claimed = this.amend(async (ledger) => {
      if (id === undefined || (!ledger.has(id) && before.some(({ Id }) => Id === id))) return
      ledger.set(id, { names: [...new Set(ledger.get(id)?.names).add(shortNameOf(reference))] })
    })
    // An image that could not be written down is merely never collected.
    await claimed.catch(() => {})
    return value
  }

  collect(isPressed: boolean): Promise<void> {
    return this.amend(async (ledger) => {
      if (ledger.size === 0) return
      const docker = this.engine()
      const promised = await Promise.all(
        Array.from(new Set(this.promised.values()), (reference) => inspectImage(docker, reference)),
      )
      const containers = await docker.listContainers({ all: true, ...inTime() })
      const used = new Set([...containers.map(({ ImageID }) => ImageID), ...promised.map((image) => image?.Id)])
      const now = this.time.now()
      for (const [id, { names, unusedSince = now }] of ledger) {
        if (used.has(id)) ledger.set(id, { names })
        else if (!isPressed && now - unusedSince < UNUSED_GRACE_MS) ledger.set(id, { names, unusedSince })
        else if (await this.remove(id, names)) ledger.delete(id)
      }
    })
  }

  /** Whether we are rid of it. One that somebody has given another name is theirs now. Nothing is forced. */
  private async remove(id: string, names: readonly string[]): Promise<boolean> {
    const docker = this.engine()
    const tags = (await inspectImage(docker, id))?.RepoTags ?? []
    if (tags.some((tag) => !names.includes(tag))) return true
    for (const name of [...tags, id]) await docker.getImage(name).remove(inTime()).catch(tolerate(404, 409))
    return (await inspectImage(docker, id)) === undefined
  }

  private amend(change: (ledger: Map<string, Pulled>) => Promise<void>): Promise<void> {
    return this.inTurn(async () => {
      const written = await readFile(this.ledgerPath, "utf8").catch(() => "{}")
      const ledger = new Map(Object.entries(Option.getOrElse(decode(written), () => ({}))))
      await change(ledger)
      const text = JSON.stringify(Object.fromEntries(ledger))
      if (text !== written) await writeAtomically(this.ledgerPath, text, 0o600)
    })
  }
}
