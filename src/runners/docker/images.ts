import { posix } from "node:path"
import type Docker from "dockerode"
import * as Result from "effect/Result"
import type { Instance } from "../../../domain/instance/model.ts"
import type { Vault } from "../../ports/vault.ts"
import { CannotStart } from "../faults.ts"
import type { Image } from "../runtime.ts"
import { partsOf } from "../workload-id.ts"
import type { Collector } from "./collector.ts"
import { type Credentials, credentialsFor } from "./credentials.ts"
import { type ImageInfo, inspectImage } from "./engine.ts"
import { referenceOf, repositoryOf } from "./image-names.ts"
import { rolloutOf } from "./labels.ts"
import { Pull, unreachable } from "./pull.ts"

export interface ImageChoice extends Image {
  /** It was built on this node, so nothing was pulled. */
  readonly localImage: boolean
}

interface Choosing {
  readonly choice: Promise<ImageChoice>
  readonly state: { pull?: Pull }
}

const keyOf = (instance: Instance): string => `${rolloutOf(instance)} ${referenceOf(instance)}`

const onNode = (reference: string, localImage: boolean): ImageChoice => ({
  localImage,
  wasPulled: false,
  account: `${reference} ${localImage ? "was built on" : "is on"} the node.`,
})

/** An image that was built here, or only tagged here, has no digest in the repository that its name points to. */
const digestOf = (reference: string, image: ImageInfo | undefined): string | undefined =>
  image?.RepoDigests?.find((named) => repositoryOf(named) === repositoryOf(reference))?.split("@")[1]

/** Applies `imagePull`, once for each rollout. */
export class Images {
  private readonly choices = new Map<string, Choosing>()
  private readonly pulls = new Map<string, { readonly pull: Pull; readonly digest: Promise<string | undefined> }>()

  constructor(
    private readonly engine: () => Docker,
    private readonly vault: Vault["Service"],
    private readonly collector: Collector,
    private readonly closed: AbortSignal,
  ) {}

  async ensure(instance: Instance): Promise<ImageChoice> {
    const key = keyOf(instance)
    const known = this.choices.get(key)
    if (known) {
      const wasUnderway = known.state.pull !== undefined
      const choice = await known.choice
      return wasUnderway ? choice : { ...choice, ...onNode(referenceOf(instance), choice.localImage) }
    }
    const state = {}
    const choice = this.choose(instance, state)
    this.choices.set(key, { choice, state })
    choice.catch(() => this.choices.delete(key))
    return choice
  }

  async volumesOf(instance: Instance): Promise<string[]> {
    await this.ensure(instance)
    const image = await inspectImage(this.engine(), referenceOf(instance))
    if (image) return Object.keys(image.Config?.Volumes ?? {}).map((path) => posix.resolve("/", path))
    this.reconsider(instance)
    throw new Error(`The image ${referenceOf(instance)} has been removed from the node.`)
  }

  /** Nothing, unless its image is being pulled. */
  progressOf(instance: Instance): string | undefined {
    return this.choices.get(keyOf(instance))?.state.pull?.progress
  }

  /** An adopted container shows that its rollout has had its pull. */
  remember(rollout: string, reference: string, localImage: boolean): void {
    const key = `${rollout} ${reference}`
    if (!this.choices.has(key))
      this.choices.set(key, { choice: Promise.resolve(onNode(reference, localImage)), state: {} })
  }

  reconsider(instance: Instance): void {
    this.choices.delete(keyOf(instance))
  }

  clear(): void {
    this.choices.clear()
  }

  private async choose(instance: Instance, state: Choosing["state"]): Promise<ImageChoice> {
    const { imagePull, container } = instance.template
    const reference = referenceOf(instance)
    const isExact = reference.includes("@")
    const present = await inspectImage(this.engine(), reference)
    // The containerd image store gives built images a digest too, which no other node could match.
    const mayBeBuilt = present?.Descriptor !== undefined
    if (present && isExact) return onNode(reference, false)
    if (present && imagePull !== "always") {
      const digest = imagePull === "never" && mayBeBuilt ? undefined : digestOf(reference, present)
      if (imagePull !== undefined || digest === undefined)
        return { ...onNode(reference, imagePull === undefined), digest }
    }
    if (imagePull === "never") throw unreachable(`The image ${reference} is not on the node, and imagePull is never.`)
    try {
      const digest = await this.pull(reference, container?.platform, await this.credentials(instance), state)
      return { localImage: false, wasPulled: true, account: `Pulled ${reference}.`, ...(!isExact && { digest }) }
    } catch (error) {
      // There, only a failed pull tells them apart.
      if (error instanceof CannotStart && mayBeBuilt && imagePull === undefined) return onNode(reference, true)
      throw error
    }
  }

  private async credentials({ id, template: { image = "" } }: Instance): Promise<Credentials | undefined> {
    const auth = await this.vault.pullAuthFor(partsOf(id).instanceId, image)
    if (Result.isSuccess(auth)) return auth.success && credentialsFor(image, auth.success)
    const message = `Cannot get the credentials for ${image}: ${auth.failure.message}`
    throw auth.failure.isPassing ? new Error(message) : unreachable(message)
  }

  /** A pull is shared only among those with the same credentials. */
  private pull(
    reference: string,
    platform: string | undefined,
    credentials: Credentials | undefined,
    state: Choosing["state"],
  ): Promise<string | undefined> {
    const key = JSON.stringify([reference, platform, credentials])
    let shared = this.pulls.get(key)
    if (!shared) {
      const pull = new Pull(reference, platform)
      const pulled = this.collector.claim(reference, () => pull.run(this.engine(), credentials, this.closed))
      shared = { pull, digest: pulled.finally(() => this.pulls.delete(key)) }
      this.pulls.set(key, shared)
    }
    state.pull = shared.pull
    return shared.digest.finally(() => {
      state.pull = undefined
    })
  }
}
