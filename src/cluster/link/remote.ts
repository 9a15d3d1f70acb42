import * as Result from "effect/Result"
import { messageOf } from "../../contract/thrown.ts"
import type { Entropy } from "../../ports/entropy.ts"
import type { LinkError } from "../../ports/link.ts"
import type { Cancel, Time } from "../../ports/time.ts"
import { Callee } from "./callee.ts"
import { Caller } from "./caller.ts"
import type { Conversation } from "./conversation.ts"
import { linkError } from "./errors.ts"
import { TICK_MS } from "./exchange.ts"
import {
  decodeFrame,
  decodeValueOrThrow,
  END_OF_INPUT,
  encodeFrame,
  encodeValueOrThrow,
  type Frame,
  MAX_CHUNK_BYTES,
  type Mode,
} from "./frames.ts"
import type { Handlers, RoleOf } from "./handlers.ts"
import type { Wire } from "./wire.ts"

interface Options {
  readonly wire: Wire
  readonly time: Time["Service"]
  readonly entropy: Entropy["Service"]
  readonly roleOf: RoleOf
  readonly handlers: Handlers
}

export interface Remote {
  /** Throws `LinkError`. */
  converse(node: string, mode: Mode, method: string, request: unknown): Conversation
  close(error: LinkError): void
}

interface Peer {
  readonly caller: Caller
  readonly callee: Callee
}

/** Routes frames between the wire and each peer's caller and callee, and keeps time for them. */
export const makeRemote = ({ wire, time, entropy, roleOf, handlers }: Options): Remote => {
  const peers = new Map<string, Peer>()
  let cancelTick: Cancel | undefined

  const peerOf = (node: string): Peer => {
    const known = peers.get(node)
    if (known) return known
    const send = (frame: Frame): void => wire.send(node, encodeFrame(frame))
    const caller = new Caller(node, entropy.id(), time, send)
    const peer: Peer = { caller, callee: new Callee(node, handlers, entropy, send, () => caller.forgetSession()) }
    peers.set(node, peer)
    return peer
  }

  const keepTicking = (): void => {
    cancelTick ??= time.after(TICK_MS, tick)
  }

  const tick = (): void => {
    cancelTick = undefined
    for (const [node, { caller, callee }] of peers) {
      const member = roleOf(node) !== undefined
      if (!member && !callee.idle) callee.cancel(linkError("Cancelled", `Node ${node} has left the cluster`))
      caller.tick()
      callee.tick()
      if (!caller.idle || !callee.idle) keepTicking()
      else if (!member) peers.delete(node)
    }
  }

  const stopListening = wire.listen((from, bytes) => {
    const frame = decodeFrame(bytes)
    if (!frame) return
    if (frame.kind !== "hello" && frame.kind !== "open" && frame.kind !== "ask") {
      peers.get(from)?.caller.receive(frame)
    } else if (frame.kind === "hello" && !roleOf(from)) {
      wire.send(from, encodeFrame({ kind: "unwelcome", boot: frame.boot }))
    } else if (frame.kind !== "hello" && !peers.has(from)) {
      wire.send(from, encodeFrame({ kind: "expired", session: frame.session }))
    } else {
      peerOf(from).callee.receive(frame)
      keepTicking()
    }
  })

  return {
    converse: (node, mode, method, request) => {
      const bytes = Result.getOrThrow(
        Result.try({
          try: () => encodeValueOrThrow(request),
          catch: (thrown) => linkError("Refused", messageOf(thrown)),
        }),
      )
      const exchange = peerOf(node).caller.open(mode, method, bytes)
      keepTicking()
      return {
        next: async () => {
          const value = await exchange.read()
          return value ? { value: decodeValueOrThrow(value) } : { done: true, value: undefined }
        },
        send: async (input) => {
          for await (const bytes of input)
            for (let start = 0; start < bytes.length; start += MAX_CHUNK_BYTES)
              await exchange.write(bytes.subarray(start, start + MAX_CHUNK_BYTES))
          await exchange.write(END_OF_INPUT)
        },
        cancel: (error) => exchange.cancel(error),
        close: () => exchange.close(),
      }
    },
    close: (error) => {
      stopListening()
      cancelTick?.()
      for (const { caller, callee } of peers.values()) {
        caller.cancel(error)
        callee.cancel(error)
      }
    },
  }
}
