import * as Result from "effect/Result"
import type { ChannelSpec } from "../../../domain/observe/channel-spec.ts"
import type { Notice } from "../../../domain/observe/model.ts"
import type { Delivery } from "../../contract/observe.ts"
import { whyUnreachable } from "../http.ts"
import { messageFor, type Opener } from "./message.ts"

const TIMEOUT_MS = 10_000
/** The receiver has understood, and will never take this body. */
const FINAL_STATUSES = [400, 413, 415, 422]

export interface Attempt extends Delivery {
  readonly isFinal: boolean
}

/** One try. Redirects are not followed, since they would take the secrets elsewhere, and the answer's body is not read. */
export async function deliver(sealed: ChannelSpec, notice: Notice, open: Opener): Promise<Attempt> {
  const channel = open.channel(sealed)
  const message = channel
    ? messageFor(channel, notice, open.secret)
    : Result.fail("this server cannot open the channel")
  if (Result.isFailure(message)) return { isDelivered: false, isFinal: false, message: message.failure }
  const { url, ...request } = message.success
  try {
    const signal = AbortSignal.timeout(TIMEOUT_MS)
    const { ok, status, body } = await fetch(url, { ...request, method: "POST", redirect: "manual", signal })
    void body?.cancel().catch(() => {})
    return {
      isDelivered: ok,
      isFinal: ok || FINAL_STATUSES.includes(status),
      message: `the receiver answered ${status}`,
    }
  } catch (error) {
    return { isDelivered: false, isFinal: false, message: whyUnreachable(error) }
  }
}

export const sampleNotice = (id: string, channel: string, at: number): Notice => ({
  id,
  channel,
  at,
  state: "firing",
  previous: "ok",
  value: 1,
  rule: {
    name: "channel-test",
    description: "This is a test. Nothing is wrong.",
    logql: '{level="error"}',
    window: "5m",
    op: ">",
    threshold: 0,
    interval: "60s",
    channels: [channel],
  },
})
