import * as Result from "effect/Result"
import { expect, it, onTestFinished } from "vitest"
import { parseQuery } from "../../../domain/logql/parse.ts"
import { Forwarder } from "../../../src/observe/backends/forwarder.ts"
import { lokiBackend } from "../../../src/observe/backends/loki.ts"
import { startReceiver } from "../../support/receiver.ts"
import { until } from "../../support/until.ts"
import { openStore, write } from "./support.ts"

const labels = { namespace: "shop", service: "web", instance: "web-0", node: "n", level: "unknown", stream: "stdout" }
const stream = { ...labels, rune_service: "shop/web", rune_cluster: "c" }

it("keeps lines while Loki is down, and sends each once across a restart", async () => {
  const loki = await startReceiver(() => [503])
  onTestFinished(loki.close)
  const backend = lokiBackend({ url: loki.url.replace("//", "//me:p%40ss@"), tenantId: "t" }, "c")
  const [store, time] = [openStore(), Date.now()]
  await write(store, "web", ["same", "same"], { time })
  const first = new Forwarder(store, backend, "n")
  await until("it says that it is behind", () => first.arrears?.includes("503"))
  loki.answer = () => [204]
  await until("it has caught up", () => !first.arrears)
  first.close()
  await write(store, "web", ["later"], { time })
  const second = new Forwarder(openStore(store.options), backend, "n")
  await until("it has caught up again", () => !second.arrears)
  second.close()
  const taken = loki.calls.filter(({ status }) => status === 204)
  expect(taken[0]).toMatchObject({
    path: "/loki/api/v1/push",
    headers: { "x-scope-orgid": "t", authorization: `Basic ${btoa("me:p@ss")}` },
  })
  expect(taken.map(({ body }) => JSON.parse(body).streams)).toEqual([
    [
      {
        stream,
        values: [
          [`${time}000000`, "same"],
          [`${time}000001`, "same"],
        ],
      },
    ],
    [{ stream, values: [[`${time}000002`, "later"]] }],
  ])
})

it("asks Loki only for the caller's namespaces, and reads its streams and matrices", async () => {
  const loki = await startReceiver(() => [
    200,
    {
      data: {
        result: [
          {
            stream,
            values: [
              ["5000000001", "b"],
              ["5000000000", "a"],
            ],
          },
        ],
      },
    },
  ])
  onTestFinished(loki.close)
  const backend = lokiBackend({ url: loki.url }, "c")
  const restrictions = [{ label: "namespace", values: ["shop"], isExclusion: false }]
  const selection = {
    ...Result.getOrThrow(parseQuery('{service=`"} or {`} |= "x"')),
    restrictions,
    from: 1_000,
    to: 9_000,
  }
  const found = await backend.lines({ ...selection, limit: 1, isBackward: true })
  expect(found).toMatchObject({ lines: [{ text: "b", labels, time: "1970-01-01T00:00:05.000Z" }], hasMore: true })
  const next = await backend.lines({ ...selection, limit: 1, isBackward: true, cursor: found.lines[0].id })
  expect(next).toMatchObject({ lines: [{ text: "a" }], hasMore: false })
  const query = '{rune_cluster="c", namespace=~"shop", service="\\"} or {"} |= "x"'
  expect(Object.fromEntries(new URLSearchParams(loki.calls[1].body))).toMatchObject({
    query,
    start: "1000000000",
    end: "5000000002",
  })

  loki.answer = () => [200, { data: { result: [{ metric: { level: "warn" }, values: [[3, "7"]] }] } }]
  const sums = await backend.series({
    ...selection,
    first: 2_000,
    stepMs: 1_000,
    points: 3,
    rangeMs: 1_000,
    by: ["level"],
    sums: "lines",
  })
  expect(sums).toEqual([{ group: ["warn"], values: [0, 7, 0] }])
  expect(new URLSearchParams(loki.calls[2].body).get("query")).toBe(
    `sum by (level) (count_over_time(${query} [1000ms]))`,
  )
})
