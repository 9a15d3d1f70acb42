import { whyUnreachable } from "../http.ts"
import type { LogSource } from "../plan.ts"
import type { Labels } from "../store/sieve.ts"

const MAX_COMPLAINT_CHARS = 300

export interface Shipped {
  readonly time: number
  readonly workloadId: string
  readonly sequence: number
  /** Lines of one stream share the object. */
  readonly labels: Labels
  readonly text: string
}

/** A log store of the operator's own. */
export interface Backend extends LogSource {
  readonly name: string
  readonly hasParsers: boolean
  /** Lines that are sent twice are found once. It rejects if they should be sent again, and says why if they never fit. */
  write(lines: readonly Shipped[], signal: AbortSignal): Promise<string | undefined>
}

export class Refusal extends Error {
  constructor(
    readonly status: number,
    text: string,
  ) {
    super(`it answered ${status}: ${text.trim().slice(0, MAX_COMPLAINT_CHARS)}`)
  }
}

/** A user and a password in the URL become a header. */
export async function call(address: URL, request: RequestInit): Promise<string> {
  const url = new URL(address)
  const login = [url.username, url.password].map(decodeURIComponent).join(":")
  const headers = new Headers(request.headers)
  if (login !== ":") headers.set("authorization", `Basic ${Buffer.from(login).toString("base64")}`)
  Object.assign(url, { username: "", password: "" })
  const response = await fetch(url, { ...request, headers, redirect: "manual" }).catch((error: unknown) => {
    throw new Error(whyUnreachable(error))
  })
  const text = await response.text()
  if (!response.ok) throw new Refusal(response.status, text)
  return text
}
