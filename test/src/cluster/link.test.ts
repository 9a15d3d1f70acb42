import { randomBytes } from "node:crypto"
import { Readable } from "node:stream"
import fc from "fast-check"
import { describe, expect, it } from "vitest"
import { encodeFrame } from "../../../src/cluster/link/frames.ts"
import { network } from "./virtual-network.ts"

const MiB = 1024 * 1024
const echo = { name: "echo", callers: "nodes" }
const privileged = { name: "privileged", callers: "servers" }
const items = { name: "items", callers: "nodes" }
const patient = { timeoutMs: 60_000 }
const never = () => new Promise(() => {})
const forever = () => new AbortController().signal
const aborted = (signal) => new Promise((resolve) => signal.addEventListener("abort", resolve))

function pair() {
  const net = network()
  const [a, b] = [net.start("a"), net.start("b")]
  const handled = []
  const serve = (link) =>
    link.handle(echo, (request) => {
      handled.push(request)
      return request
    })
  serve(b)
  return { net, a, b, handled, serve, call: (request) => net.finish(a.call("b", echo, request, patient)) }
}

async function collect(stream) {
  const seen = []
  try {
    for await (const item of stream) seen.push(item)
    return { seen }
  } catch (error) {
    return { seen, error }
  }
}

const range = (length) => Array.from({ length }, (_, index) => index)

describe("a call", () => {
  it("carries values unchanged and names the caller", async () => {
    const { net, a, b } = pair()
    b.handle(echo, (request, from) => ({ request, from }))
    const request = { text: "é", none: undefined, nil: null, bytes: Buffer.from("x"), map: new Map([[1, [2]]]) }
    expect((await net.finish(a.call("b", echo, request, patient))).success).toEqual({ request, from: "a" })
  })

  it("takes one frame each way on a busy link, and leaves no timer behind", async () => {
    const { net, call } = pair()
    await call(1)
    net.sent.length = 0
    await call(2)
    await net.run(1000)
    expect(net.sent.map(({ frame }) => frame.kind)).toEqual(["open", "reply"])
    expect(net.timers.size).toBe(0)
  })

  it("moves 31 MiB each way over a wire that reorders and duplicates", async () => {
    const { net, call, handled } = pair()
    net.delays = () => [(net.sent.length * 7) % 13, (net.sent.length * 5) % 17]
    const request = randomBytes(31 * MiB)
    expect(request.equals((await call(request)).success)).toBe(true)
    expect(handled.length).toBe(1)
  })

  it("names the limit for a request or an answer above it", async () => {
    const { b, call } = pair()
    expect((await call(Buffer.alloc(32 * MiB))).failure).toMatchObject({
      reason: "Refused",
      message: expect.stringContaining("32 MiB"),
    })
    b.handle(echo, () => Buffer.alloc(32 * MiB))
    const { failure } = await call(1)
    expect(failure.reason).toBe("Failed")
    expect(failure.message).toContain("32 MiB")
  })

  it("waits for a slow handler, but only seconds for a silent node", async () => {
    const { net, a, b } = pair()
    b.handle(echo, never)
    const outcomes = []
    a.call("b", echo, 1, patient).then(({ failure }) => outcomes.push(failure.reason))
    await net.run(30_000)
    expect(outcomes).toEqual([])
    net.delays = () => []
    await net.run(3500)
    expect(outcomes).toEqual(["Timeout"])
  })

  it("runs at most once and is never wrongly called refused, whatever the wire and restarts do", () =>
    fc.assert(
      fc.asyncProperty(
        fc.array(fc.array(fc.nat(2500), { maxLength: 3 }), { minLength: 5, maxLength: 40 }),
        fc.array(fc.constantFrom("call", "call", "call", "wait", "restart a", "restart b"), { minLength: 10 }),
        async (delays, steps) => {
          let { net, a, b, handled, serve } = pair()
          net.delays = () => delays[net.sent.length % delays.length]
          const calls = []
          for (const step of steps) {
            if (step === "call") calls.push(a.call("b", echo, calls.length, { timeoutMs: 5000 }))
            if (step === "restart a") {
              a.close()
              a = net.start("a")
            }
            if (step === "restart b") {
              b.close()
              b = net.start("b")
              serve(b)
            }
            await net.run(step === "wait" ? 2000 : 100)
          }
          await net.run(10_000)
          expect(new Set(handled).size).toBe(handled.length)
          for (const [request, { success, failure }] of (await Promise.all(calls)).entries()) {
            if (!failure) expect(success).toBe(request)
            else if (failure.reason === "Refused") expect(handled).not.toContain(request)
          }
        },
      ),
    ))

  it("is not run again when its frames are replayed to a restarted node", async () => {
    const { net, b, call, handled, serve } = pair()
    await call("once")
    b.close()
    serve(net.start("b"))
    for (const { from, to, bytes } of [...net.sent]) net.inject(from, to, bytes)
    await net.run(2000)
    expect(handled).toEqual(["once"])
    expect((await call("after the restart")).success).toBe("after the restart")
  })

  it("is refused for a stranger, a removed node, the wrong role and an unknown method", async () => {
    const { net, a, b, call, handled } = pair()
    b.handle(privileged, () => "secret")
    const reasonOf = async (link, method) => (await net.finish(link.call("b", method, 0, patient))).failure?.reason
    expect(await reasonOf(net.start("stranger"), echo)).toBe("Refused")
    expect(await reasonOf(net.start("agent"), privileged)).toBe("Refused")
    expect(await reasonOf(a, { name: "unknown" })).toBe("Refused")
    expect(await reasonOf(a, privileged)).toBeUndefined()
    delete net.roles.a
    expect((await call(1)).failure.reason).toBe("Refused")
    expect(handled).toEqual([])
  })

  it("takes its answer only from the node that was asked", async () => {
    const { net, a, call } = pair()
    net.start("agent").handle(echo, () => 0)
    await net.finish(a.call("agent", echo, 0, patient))
    net.delays = ({ frame, bytes }) => {
      if (frame.kind !== "reply") return [1]
      net.inject("agent", "a", bytes)
      return []
    }
    expect((await call(1)).failure.reason).toBe("Timeout")
  })

  it("is turned away once a peer has too many handlers running, even abandoned ones", async () => {
    const { net, a, b, call } = pair()
    const gate = new AbortController()
    const opened = aborted(gate.signal).then(() => "done")
    b.handle(echo, () => opened)
    const calls = await net.finish(Promise.all(range(1025).map(() => a.call("b", echo, 0, { timeoutMs: 100 }))))
    expect(calls.map(({ failure }) => failure.reason)).toEqual([...Array(1024).fill("Timeout"), "Overloaded"])
    expect((await call(0)).failure.reason).toBe("Overloaded")
    gate.abort()
    expect((await call(0)).success).toBe("done")
  })

  it("survives any bytes from an agent", async () => {
    const { net, call } = pair()
    await net.finish(net.start("agent").call("b", echo, { some: ["value", 1] }, patient))
    const genuine = net.sent.map(({ bytes }) => bytes)
    const { frame: open } = net.sent.find(({ frame }) => frame.kind === "open")
    let id = 1
    const damaged = fc
      .tuple(fc.constantFrom(...genuine), fc.nat(), fc.nat(255))
      .map(([bytes, at, byte]) => Uint8Array.from(bytes).with(at % bytes.length, byte))
    const badValue = fc.uint8Array().map((request) => encodeFrame({ ...open, id: ++id, size: request.length, request }))
    const hugeArray = Uint8Array.of(0xdd, 0xff, 0xff, 0xff, 0xff)
    const deep = new Uint8Array(500_000).fill(0x91)
    for (const bytes of [hugeArray, deep, ...fc.sample(fc.oneof(fc.uint8Array(), damaged, badValue), 3000)]) {
      net.inject("agent", "b", bytes)
    }
    expect((await call("still here")).success).toBe("still here")
  })
})

describe("a notification", () => {
  it("arrives once, large or small, and is not answered", async () => {
    const { net, a, handled } = pair()
    net.delays = () => [1, 2]
    a.notify("b", echo, "small")
    await net.run(5000)
    expect(net.sent.filter(({ frame }) => frame.kind === "reply")).toEqual([])
    a.notify("b", echo, "x".repeat(3 * MiB))
    await net.run(5000)
    expect(handled.map((text) => text.length)).toEqual([5, 3 * MiB])
  })
})

describe.each(["a", "b"])("a stream with input, from node a to node %s", (node) => {
  const serve = (source) => {
    const { net, a, b } = pair()
    for (const link of [a, b]) link.provide(items, source)
    return { net, open: (input, request = 0) => a.stream(node, items, request, forever(), input) }
  }

  it("carries the input whole after a long request, and answers after its end", async () => {
    const { net, open } = serve(async function* (_request, _from, _signal, input) {
      yield "ready"
      yield Buffer.concat((await collect(input)).seen).toString("hex")
    })
    net.delays = () => [(net.sent.length * 7) % 53, (net.sent.length * 5) % 17]
    const chunks = [randomBytes(1), Buffer.alloc(0), randomBytes(3 * MiB), randomBytes(10)]
    const { seen } = await net.finish(collect(open(Readable.from(chunks), randomBytes(MiB))))
    expect(seen[1] === Buffer.concat(chunks).toString("hex")).toBe(true)
  })

  it("holds the input back while the source does not read", async () => {
    let produced = 0
    const { net, open } = serve(async function* (_request, _from, signal, input) {
      yield "ready"
      yield await input.next()
      await aborted(signal)
    })
    async function* endless() {
      for (; ; produced++) yield Buffer.alloc(100_000)
    }
    const stream = open(endless())
    await net.finish(stream.next().then(() => stream.next()))
    await net.run(30_000)
    expect(produced).toBeLessThan(15)
  })

  it("fails on both sides when the input does", async () => {
    let left = false
    const { net, open } = serve(async function* (_request, _from, signal, input) {
      signal.addEventListener("abort", () => (left = true))
      yield "ready"
      yield* input
    })
    const broken = Readable.from([Buffer.from("x")]).destroy(new Error("broken"))
    expect((await net.finish(collect(open(broken.on("error", () => {}))))).error.message).toBe("broken")
    await net.run(100)
    expect(left).toBe(true)
  })
})

describe("a stream from another node", () => {
  it("keeps its order over a wire that reorders and duplicates", async () => {
    const { net, a, b } = pair()
    net.delays = () => [(net.sent.length * 7) % 53, (net.sent.length * 5) % 17]
    b.provide(items, async function* (count) {
      yield* range(count)
    })
    expect(await net.finish(collect(a.stream("b", items, 1500, forever())))).toEqual({ seen: range(1500) })
  })

  it("holds the source back while the reader does not read", async () => {
    const { net, a, b } = pair()
    let produced = 0
    b.provide(items, async function* () {
      for (; produced < 200; produced++) yield Buffer.alloc(100_000)
    })
    const stream = a.stream("b", items, 0, forever())
    await net.finish(stream.next())
    await net.run(30_000)
    expect(produced).toBeLessThan(15)
    expect((await net.finish(collect(stream))).seen.length).toBe(199)
  })

  it("lives while idle, and ends on both sides within seconds of silence", async () => {
    const { net, a, b } = pair()
    const ended = []
    b.provide(items, async function* (_request, _from, signal) {
      yield 1
      await aborted(signal)
      ended.push("source")
    })
    collect(a.stream("b", items, 0, forever())).then(({ error }) => ended.push(error.reason))
    await net.run(60_000)
    expect(ended).toEqual([])
    net.delays = () => []
    await net.run(3500)
    expect(ended.sort()).toEqual(["Timeout", "source"])
  })

  it.each([3, 9])("fails at lost item %i and skips nothing", async (lost) => {
    const { net, a, b } = pair()
    let parts = 0
    net.delays = ({ frame }) => (frame.message?.kind === "value" && parts++ === lost ? [] : [1])
    b.provide(items, async function* () {
      yield* range(10)
      await never()
    })
    const { seen, error } = await net.finish(collect(a.stream("b", items, 0, forever())))
    expect(seen).toEqual(range(lost))
    expect(error.message).toContain("was lost")
    expect(net.now()).toBeLessThan(3600)
  })

  it("ends when its reader is removed from the cluster", async () => {
    const { net, a, b } = pair()
    b.provide(items, async function* () {
      yield 1
      delete net.roles.a
      await never()
    })
    expect((await net.finish(collect(a.stream("b", items, 0, forever())))).error.reason).toBe("Failed")
  })
})

describe.each(["the same node", "another node"])("a link to %s", (where) => {
  const setUp = () => {
    const net = network()
    const callee = net.start("b", where === "another node")
    return { net, callee, caller: where === "another node" ? net.start("a") : callee }
  }

  it("reports a handler that throws as failed, whatever it throws", async () => {
    const { net, caller, callee } = setUp()
    callee.handle(echo, async () => {
      throw (await callee.call("b", { name: "missing" }, 0, patient)).failure
    })
    const { failure } = await net.finish(caller.call("b", echo, 0, patient))
    expect(failure.reason).toBe("Failed")
    expect(failure.message).toContain("missing")
  })

  it("ends a call on its timeout, its signal or the link's closing", async () => {
    const { net, caller, callee } = setUp()
    callee.handle(echo, never)
    const controller = new AbortController()
    const calls = [{ timeoutMs: 50 }, { ...patient, signal: controller.signal }, patient].map((options) =>
      caller.call("b", echo, 0, options),
    )
    expect((await net.finish(calls[0])).failure.reason).toBe("Timeout")
    controller.abort()
    expect((await calls[1]).failure.reason).toBe("Cancelled")
    caller.close()
    expect((await calls[2]).failure.reason).toBe("Cancelled")
  })

  it("delivers a source's items before its failure", async () => {
    const { net, caller, callee } = setUp()
    callee.provide(items, async function* () {
      yield* [undefined, 1]
      throw new Error("broken")
    })
    const { seen, error } = await net.finish(collect(caller.stream("b", items, 0, forever())))
    expect([seen, error.reason, error.message]).toEqual([[undefined, 1], "Failed", "broken"])
  })

  it.each(["breaks", "aborts"])("stops the source when the reader %s", async (how) => {
    const { net, caller, callee } = setUp()
    let cleanedUp = false
    callee.provide(items, async function* (_request, _from, signal) {
      try {
        yield 1
        await aborted(signal)
      } finally {
        cleanedUp = signal.aborted
      }
    })
    const controller = new AbortController()
    const stream = caller.stream("b", items, 0, controller.signal)
    await net.finish(stream.next())
    if (how === "breaks") await stream.return()
    else {
      const rest = collect(stream)
      controller.abort()
      expect((await rest).error.reason).toBe("Cancelled")
    }
    await net.run(10)
    expect(cleanedUp).toBe(true)
  })
})

describe("a link without a wire", () => {
  it("serves itself every method with nothing copied, and refuses other nodes", async () => {
    const link = network().start("agent", false)
    link.handle(privileged, (request) => request)
    const request = { run: () => {} }
    expect((await link.call("agent", privileged, request, patient)).success).toBe(request)
    expect((await link.call("b", privileged, request, patient)).failure.reason).toBe("Refused")
  })
})
