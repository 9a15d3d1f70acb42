import * as Clock from "effect/Clock"
import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import { hostOf } from "../../contract/address.ts"
import { Admission, isLoopback } from "../../contract/join.ts"
import { caFingerprintOf, fetchPinnedCa } from "../../contract/pin.ts"
import { messageOf } from "../../contract/thrown.ts"

const CONNECT_TIMEOUT_MS = 3000
const ANSWER_TIMEOUT_MS = 15_000
const ROUND_PAUSE_MS = 500
const MAX_ANSWER_BYTES = 16 * 1024 * 1024

export class AdmissionError extends Data.TaggedError("AdmissionError")<{
  /**
   * `NotMember` is HTTP 403, `Removed` 410, and `Refused` any other definite no.
   * `Untrusted`: no server belongs to this cluster.
   */
  readonly reason: "NotMember" | "Removed" | "Refused" | "Untrusted" | "Unanswered"
  readonly message: string
}> {}

interface Petition {
  readonly servers: readonly string[]
  readonly caFingerprint: string
  readonly path: string
  /** Called for each attempt, as a signed request goes stale. */
  readonly body: () => object
  readonly patienceMs: number
}

const admissionIn = Schema.decodeUnknownOption(Schema.fromJsonString(Admission))
const problemIn = Schema.decodeUnknownOption(Schema.fromJsonString(Schema.Struct({ detail: Schema.String })))

const failure = (reason: AdmissionError["reason"], message: string): AdmissionError =>
  new AdmissionError({ reason, message })

/** The CA that the server must prove itself against before it is sent anything. Loopback HTTP has none. */
const caFor = (server: string, caFingerprint: string): Effect.Effect<string | undefined, AdmissionError> => {
  const url = URL.parse(server)
  if (url?.protocol === "http:" && isLoopback(hostOf(url))) return Effect.undefined
  if (url?.protocol !== "https:") return Effect.fail(failure("Untrusted", `${server} is neither https nor loopback`))
  return Effect.promise(() => fetchPinnedCa(server, caFingerprint, CONNECT_TIMEOUT_MS)).pipe(
    Effect.flatMap((pinned) => Effect.fromResult(pinned)),
    Effect.mapError(({ reason, message }) => failure(reason === "Mismatch" ? "Untrusted" : "Unanswered", message)),
  )
}

const post = (
  server: string,
  ca: string | undefined,
  { path, body }: Petition,
): Effect.Effect<{ status: number; text: string }, AdmissionError> =>
  Effect.tryPromise({
    try: async (signal) => {
      // Most starts never join or renew, and this is a quarter of what a node would load.
      const { Client } = await import("undici").then((undici) => undici.default)
      const client = new Client(new URL(server).origin, {
        connect: { ca, rejectUnauthorized: true, timeout: CONNECT_TIMEOUT_MS },
        headersTimeout: ANSWER_TIMEOUT_MS,
        bodyTimeout: ANSWER_TIMEOUT_MS,
        maxResponseSize: MAX_ANSWER_BYTES,
      })
      try {
        const headers = { "content-type": "application/json" }
        const answer = await client.request({ method: "POST", path, headers, body: JSON.stringify(body()), signal })
        return { status: answer.statusCode, text: await answer.body.text() }
      } finally {
        await client.destroy()
      }
    },
    catch: (error) => failure("Unanswered", `${server} cannot be reached: ${messageOf(error)}`),
  })

const ask = Effect.fnUntraced(function* (server: string, plea: Petition): Effect.fn.Return<Admission, AdmissionError> {
  const { status, text } = yield* post(server, yield* caFor(server, plea.caFingerprint), plea)
  const admission = Option.getOrUndefined(admissionIn(text))
  if (admission) {
    const fingerprint = Result.getOrUndefined(Result.try(() => caFingerprintOf(admission.ca)))
    if (fingerprint === plea.caFingerprint) return admission
    return yield* failure("Untrusted", `${server} belongs to another cluster: its CA has another fingerprint`)
  }
  const detail = Option.getOrUndefined(problemIn(text))?.detail
  if (detail && status === 403) return yield* failure("NotMember", detail)
  if (detail && status === 410) return yield* failure("Removed", detail)
  if (detail && status >= 400 && status < 500 && status !== 429) return yield* failure("Refused", detail)
  return yield* failure("Unanswered", `${server} answered ${status}${detail ? `: ${detail}` : ""}`)
})

/** Asks each server in turn, round after round, until one decides or patience runs out. */
export const petition = Effect.fnUntraced(function* (plea: Petition): Effect.fn.Return<Admission, AdmissionError> {
  const deadline = (yield* Clock.currentTimeMillis) + plea.patienceMs
  for (let round = 0; ; round++) {
    const failures: AdmissionError[] = []
    for (const server of new Set(plea.servers)) {
      const answer = yield* Effect.result(ask(server, plea))
      if (Result.isSuccess(answer)) return answer.success
      if (answer.failure.reason !== "Untrusted" && answer.failure.reason !== "Unanswered") return yield* answer.failure
      failures.push(answer.failure)
    }
    const causes = failures.map(({ message }) => message).join("; ")
    if (failures.length === 0) return yield* failure("Unanswered", "This node knows of no other server.")
    if (failures.every(({ reason }) => reason === "Untrusted")) {
      return yield* failure(
        "Untrusted",
        `${causes}. Check the address, or get a new token from \`rune cluster token\`.`,
      )
    }
    if ((yield* Clock.currentTimeMillis) >= deadline) {
      const remedy = "Check that a majority of the servers is up and that their API port is open to this host."
      return yield* failure("Unanswered", `No server answered: ${causes}. ${remedy}`)
    }
    if (round === 0) yield* Effect.logInfo(`Waiting for a server: ${causes}`)
    yield* Effect.sleep(ROUND_PAUSE_MS)
  }
})
