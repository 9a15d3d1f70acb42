import type { CommandInput } from "../../domain/commands.ts"
import { type Applied, type CommandAnswer, MAX_COMMANDS_PER_CALL, MAX_REQUEST_BYTES, PATHS } from "../contract/api.ts"
import type { Problem } from "../contract/problem.ts"
import { type Attempt, type Connection, FATES } from "./connection.ts"
import { isTransient, mayHaveApplied, RuneError, runeError } from "./error.ts"
import { parseJson, readText } from "./transport.ts"

const MAX_BATCHES_IN_FLIGHT = 4
const MAX_BATCH_BYTES = 512 * 1024
const NUMBERING_BYTES = 128

/** The least that a server is expected to get through, which earns a large cast its time. */
const BYTES_PER_MS = 50

interface Pending {
  /** JSON text, so that the caller may change its object at once. */
  readonly command: string
  readonly bytes: number
  readonly sequence: number
  readonly submittedAt: number
  readonly resolve: (applied: Applied) => void
  readonly reject: (error: unknown) => void
}

interface Batch {
  /** In order of their numbers. */
  unanswered: readonly Pending[]
  readonly bytes: number
}

/** Sends commands in batches, numbered so that the cluster applies each once however often it is sent. */
export class Session {
  readonly #connection: Connection
  readonly #id = crypto.randomUUID()
  /** Oldest first. */
  readonly #inFlight = new Set<Batch>()
  readonly #queue: Pending[] = []
  #lastSequence = 0

  constructor(connection: Connection) {
    this.#connection = connection
  }

  submit(input: CommandInput & { readonly dryRun?: boolean }): Promise<Applied> {
    return new Promise((resolve, reject) => {
      const command = JSON.stringify(input)
      if (!command?.startsWith('{"')) throw runeError("Invalid", "A command is an object with a type.")
      const bytes = Buffer.byteLength(command) + NUMBERING_BYTES
      if (bytes > MAX_REQUEST_BYTES)
        throw runeError("TooLarge", `The command is over the limit of ${MAX_REQUEST_BYTES >> 20} MiB per request.`)
      const pending = {
        command,
        bytes,
        sequence: ++this.#lastSequence,
        submittedAt: performance.now(),
        resolve,
        reject,
      }
      if (this.#queue.push(pending) === 1) setImmediate(() => this.#flush())
    })
  }

  #flush(): void {
    while (this.#queue.length > 0 && this.#inFlight.size < MAX_BATCHES_IN_FLIGHT) void this.#deliver(this.#nextBatch())
  }

  #nextBatch(): Batch {
    let count = 0
    let bytes = 0
    for (const pending of this.#queue) {
      if (count === MAX_COMMANDS_PER_CALL || (count > 0 && bytes + pending.bytes > MAX_BATCH_BYTES)) break
      count += 1
      bytes += pending.bytes
    }
    return { unanswered: this.#queue.splice(0, count), bytes }
  }

  async #deliver(batch: Batch): Promise<void> {
    this.#inFlight.add(batch)
    try {
      const effort = { isWrite: true, extraMs: batch.bytes / BYTES_PER_MS }
      await this.#connection.persist(effort, (attempt) => this.#send(batch, attempt))
    } catch (error) {
      for (const pending of batch.unanswered) pending.reject(error)
      if (error instanceof RuneError && isTransient(error.problem)) this.#dropOverdue(error.problem)
    }
    this.#inFlight.delete(batch)
    // The callers that were just answered get to add to the next batch.
    if (this.#queue.length > 0) setImmediate(() => this.#flush())
  }

  /** Settles the commands that got a final answer, and throws if any are left. */
  async #send(batch: Batch, { server, send }: Attempt): Promise<void> {
    const [oldest = batch] = this.#inFlight
    const acknowledged = (oldest.unanswered[0]?.sequence ?? 1) - 1
    const calls = batch.unanswered.map(
      ({ command, sequence }) =>
        `${command.slice(0, -1)},"session":{"id":"${this.#id}","sequence":${sequence},"acknowledged":${acknowledged}}}`,
    )
    const response = await send({ method: "POST", path: PATHS.commands, body: `[${calls.join(",")}]` })
    const answers = parseJson<readonly CommandAnswer[] | null>(server, await readText(server, response))
    if (answers?.length !== calls.length)
      throw runeError("Internal", `${server} did not answer each command.`, { fate: "unknown" })

    let setback: Problem | undefined
    batch.unanswered = batch.unanswered.filter(({ resolve, reject }, at) => {
      const answer = answers[at] as CommandAnswer
      if ("impacts" in answer) resolve(answer)
      else if (!isTransient(answer)) reject(new RuneError(answer))
      else {
        if (!setback || mayHaveApplied(answer)) setback = answer
        return true
      }
      return false
    })
    if (setback) throw new RuneError(setback)
  }

  /** Commands that queued behind a failing batch have had their time too. */
  #dropOverdue({ title }: Problem): void {
    const cutoff = performance.now() - this.#connection.timeoutMs
    const firstFresh = this.#queue.findIndex(({ submittedAt }) => submittedAt > cutoff)
    const detail = `The cluster is not answering earlier commands. ${FATES["not-applied"]}`
    const error = runeError(title, detail, { fate: "not-applied" })
    for (const pending of this.#queue.splice(0, firstFresh < 0 ? Infinity : firstFresh)) pending.reject(error)
  }
}
