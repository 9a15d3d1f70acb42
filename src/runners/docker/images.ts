import type Docker from "dockerode"
import type { Instance } from "../../../domain/instance/model.ts"
import { CannotStart } from "../faults.ts"
import { CALL_TIMEOUT_MS, complaintOf, jsonLines, openStream, statusOf, tolerate } from "./engine.ts"
import { rolloutOf } from "./labels.ts"

export interface ImageChoice {
  /** It was built on this node, so nothing was pulled. */
  readonly localImage: boolean
}

type ImageInfo = Docker.ImageInspectInfo & { readonly Descriptor?: unknown }

const unreachable = (message: string): CannotStart => new CannotStart({ reason: "ImageUnreachable", message })

/** Without a tag or a digest, the engine would pull every tag. */
const withTag = (image: string): string => (/[:@][^/]*$/.test(image) ? image : `${image}:latest`)

/** Applies `imagePull`, once for each rollout. */
export class Images {
  private readonly choices = new Map<string, Promise<ImageChoice>>()
  private readonly pulls = new Map<string, Promise<void>>()

  constructor(
    private readonly engine: () => Docker,
    private readonly closed: AbortSignal,
  ) {}

  ensure(instance: Instance): Promise<ImageChoice> {
    const rollout = rolloutOf(instance)
    const known = this.choices.get(rollout)
    if (known) return known
    const choice = this.choose(instance)
    this.choices.set(rollout, choice)
    choice.catch(() => this.choices.delete(rollout))
    return choice
  }

  /** An adopted container shows that its rollout has had its pull. */
  remember(rollout: string, choice: ImageChoice): void {
    if (!this.choices.has(rollout)) this.choices.set(rollout, Promise.resolve(choice))
  }

  reconsider(instance: Instance): void {
    this.choices.delete(rolloutOf(instance))
  }

  clear(): void {
    this.choices.clear()
  }

  private async choose({ template: { image = "", imagePull } }: Instance): Promise<ImageChoice> {
    const present = imagePull === "always" ? undefined : await this.inspect(image)
    if (present && imagePull !== undefined) return { localImage: false }
    if (present && !present.RepoDigests?.length) return { localImage: true }
    if (imagePull === "never") throw unreachable(`The image ${image} is not on the node, and imagePull is never.`)
    try {
      await this.pullShared(withTag(image))
      return { localImage: false }
    } catch (error) {
      // The containerd image store gives built images a digest too. There, only a failed pull tells them apart.
      if (error instanceof CannotStart && present?.Descriptor) return { localImage: true }
      throw error
    }
  }

  private async inspect(image: string): Promise<ImageInfo | undefined> {
    const signal = AbortSignal.timeout(CALL_TIMEOUT_MS)
    const request = { method: "GET", path: `/images/${image}/json`, signal } as const
    // 400 is a name that the engine cannot parse, which the pull then explains.
    const answer = await openStream(this.engine(), request).catch(tolerate(400, 404))
    if (answer) for await (const info of jsonLines<ImageInfo>(answer)) return info
    return undefined
  }

  private pullShared(image: string): Promise<void> {
    const pull = this.pulls.get(image) ?? this.pull(image).finally(() => this.pulls.delete(image))
    this.pulls.set(image, pull)
    return pull
  }

  private async pull(fromImage: string): Promise<void> {
    const docker = this.engine()
    let complaint: string | undefined
    try {
      const request = { method: "POST", path: "/images/create", query: { fromImage }, signal: this.closed } as const
      for await (const progress of jsonLines<{ errorDetail?: { message: string } }>(await openStream(docker, request)))
        complaint ??= progress.errorDetail?.message
    } catch (error) {
      if (statusOf(error) === undefined) throw error
      complaint = complaintOf(error)
    }
    if (complaint === undefined) return
    // An engine that is shutting down fails its pulls, through no fault of the image.
    await docker.ping()
    throw unreachable(`Cannot pull ${fromImage}: ${complaint}.`)
  }
}
