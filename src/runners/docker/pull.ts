import type Docker from "dockerode"
import { CannotStart } from "../faults.ts"
import type { Credentials } from "./credentials.ts"
import { complaintOf, jsonLines, openStream, statusOf } from "./engine.ts"

interface PullEvent {
  readonly id?: string
  readonly status?: string
  readonly progressDetail?: { readonly current?: number }
  readonly errorDetail?: { readonly message: string }
}

export const unreachable = (message: string): CannotStart => new CannotStart({ reason: "ImageUnreachable", message })

/** One pull, which any number of instances may be waiting for. */
export class Pull {
  private readonly layers = new Map<string, { isDone: boolean; bytes: number }>()

  constructor(
    private readonly image: string,
    private readonly platform?: string,
  ) {}

  get progress(): string {
    const layers = [...this.layers.values()]
    if (layers.length === 0) return `Asking the registry for ${this.image}.`
    const done = layers.filter(({ isDone }) => isDone).length
    const megabytes = Math.round(layers.reduce((sum, { bytes }) => sum + bytes, 0) / 1e6)
    return `Pulling ${this.image}: ${done} of ${layers.length} layers, ${megabytes} MB so far.`
  }

  /** Gives the digest that the registry named. */
  async run(docker: Docker, authconfig: Credentials | undefined, signal: AbortSignal): Promise<string | undefined> {
    const query = { fromImage: this.image, ...(this.platform && { platform: this.platform }) }
    let complaint: string | undefined
    let digest: string | undefined
    try {
      const events = await openStream(docker, { method: "POST", path: "/images/create", query, authconfig, signal })
      for await (const event of jsonLines<PullEvent>(events)) {
        complaint ??= event.errorDetail?.message
        digest ??= /^Digest: (sha256:[a-f0-9]{64})$/.exec(event.status ?? "")?.[1]
        this.hear(event)
      }
    } catch (error) {
      if (statusOf(error) === undefined) throw error
      complaint = complaintOf(error)
    }
    if (complaint === undefined) return digest
    // An engine that is shutting down fails its pulls, through no fault of the image.
    await docker.ping()
    throw unreachable(`Cannot pull ${this.image}: ${complaint}.`)
  }

  private hear({ id, status = "", progressDetail }: PullEvent): void {
    if (id === undefined || progressDetail === undefined) return
    const bytes = (status === "Downloading" ? progressDetail.current : this.layers.get(id)?.bytes) ?? 0
    this.layers.set(id, { bytes, isDone: status === "Pull complete" || status === "Already exists" })
  }
}
