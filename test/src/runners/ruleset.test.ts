import { writeFileSync } from "node:fs"
import { join } from "node:path"
import fc from "fast-check"
import { afterAll, beforeAll, expect, it } from "vitest"
import { Ruleset } from "../../../src/runners/network/ruleset.ts"
import { createHost, type Host } from "../../support/hosts.ts"
import { describeWith } from "../../support/needs.ts"

const own = { nodeId: "here", address: "10.77.0.1", cidr: "10.112.0.0/22", gateway: "10.112.0.1", mtu: 1450 }
const SITE = { serviceCidr: "10.96.0.0/16", instanceCidr: "10.112.0.0/12", own, keepUnknown: false }

const addressOf = (prefix, number) => `${prefix}.${4 + (number >> 8)}.${number & 255}`
const serviceOf = (number, more = {}) => [`default/s${number}`, { vip: addressOf("10.96", number), ...more }]

function endpointOf(number, service, more = {}) {
  const address = addressOf("10.112", number)
  const ports = [{ name: "http", port: 80, protocol: "tcp", host: address, hostPort: 8080 }]
  const owner = { kind: "service", id: `s${service}`, name: `s${service}` }
  const facts = { namespace: "default", labels: {}, nodeId: "there", runtime: "container", onOverlay: true }
  return [`e${number}`, { id: `e${number}`, owner, address, ports, ready: true, silent: false, ...facts, ...more }]
}

const times = (count, make) => Array.from({ length: count }, (_, at) => make(at))
const added = (items) => ({ items, removed: [] })
const removed = (key) => ({ items: [], removed: [key] })

function rulesetOf(services, endpoints, instances = []) {
  const ruleset = new Ruleset(SITE)
  ruleset.hearServices(added(services))
  ruleset.hearEndpoints(added(endpoints))
  ruleset.hearInstances({ instances, removed: [] })
  return ruleset
}

it("tells the kernel as little of one endpoint among 5,000 services, or 5,000 endpoints, as among 50", () => {
  const costOf = (services, endpoints) => {
    const ruleset = rulesetOf(
      times(services, serviceOf),
      times(endpoints, (at) => endpointOf(at, at % services)),
    )
    ruleset.table.takeAll()
    ruleset.hearEndpoints(removed("e0"))
    return { words: ruleset.table.takeChanges().split(/\s/).length, handles: ruleset.table.handleCount }
  }
  expect(costOf(5_000, 5_000)).toEqual(costOf(50, 50))
  expect(costOf(1, 5_000)).toEqual(costOf(1, 50))
})

it.each([
  [undefined, ["local", "remote", "silent"], ["local", "remote"]],
  [undefined, ["silent"], ["silent"]],
  ["prefer-local", ["local", "remote"], ["local"]],
  ["prefer-local", ["remote", "silent"], ["remote"]],
  ["local-only", ["remote", "silent"], []],
])("with the locality %s and the endpoints %j, routes to %j", (locality, present, expected) => {
  const kinds = { local: { nodeId: "here" }, remote: {}, silent: { silent: true } }
  const endpoints = present.map((kind, at) => endpointOf(at, 0, kinds[kind]))
  const { balancer } = rulesetOf([serviceOf(0, { locality })], endpoints)
  const isRoutedTo = (_, at) => balancer.leadsTo(addressOf("10.96", 0), "1", addressOf("10.112", at), "1")
  expect(present.filter(isRoutedTo)).toEqual(expected)
})

const few = (count) => fc.nat(count - 1)
const peer = fc.oneof(
  few(3).map((number) => ({ service: `s${number}` })),
  fc.constantFrom(
    { namespace: "default" },
    { cidr: "192.0.2.0/24" },
    { serviceSelector: { team: '"; flush ruleset' } },
  ),
)
const rule = (side) =>
  fc.record({ [side]: fc.array(peer, { minLength: 1, maxLength: 2 }), ports: fc.subarray(["80", "1-9/udp"]) })
const policy = fc.record(
  { ingress: fc.array(rule("from"), { maxLength: 2 }), egress: fc.array(rule("to"), { maxLength: 2 }) },
  { requiredKeys: [] },
)

const news = fc.oneof(
  fc.record({
    service: few(3),
    entry: fc.option(fc.record({ locality: fc.constantFrom(undefined, "prefer-local", "local-only") })),
  }),
  ...Array(3).fill(
    fc.record({
      endpoint: few(24),
      facts: fc.option(
        fc.record({
          nodeId: fc.constantFrom("here", "there", "there"),
          ready: fc.constantFrom(true, true, true, false),
          silent: fc.constantFrom(false, false, true),
          labels: fc.constantFrom({}, { team: '"; flush ruleset' }),
        }),
      ),
    }),
  ),
  fc.record({ resident: few(4), networkPolicy: policy }),
)

describeWith(["root", "ip", "nft"], "the kernel's table", () => {
  let host: Host
  beforeAll(async () => {
    host = await createHost()
  })
  afterAll(() => host.destroy())

  async function apply(script) {
    writeFileSync(join(host.dir, "script"), `${script}\n`)
    await host.exec("nft", ["--file", join(host.dir, "script")])
  }

  /** Each set and chain, with a pool's slots and its targets sorted apart: any order of its targets is as good. */
  async function contents() {
    const { stdout } = await host.exec("nft", ["list table ip rune"])
    const sorted = (list) => list.split(/,\s+| : /).sort()
    const blocks = stdout.replace(/^table .*\n|}\n$/g, "").split("\n\n")
    return blocks.map((block) => block.replace(/elements = \{ ([^}]*) \}/, (_, list) => sorted(list)).trim()).sort()
  }

  it("is the same after any run of changes as when it is written afresh", async () => {
    const runs = fc.array(fc.array(news, { maxLength: 12, size: "max" }), { minLength: 10, maxLength: 10 })
    const property = fc.asyncProperty(runs, async (batches) => {
      const [services, endpoints, residents] = [new Map(), new Map(), new Map()]
      const ruleset = rulesetOf([], [])
      const update = (known, [key, item], isThere) => {
        if (isThere) known.set(key, item)
        else known.delete(key)
        return isThere ? added([[key, item]]) : removed(key)
      }
      await apply(ruleset.table.takeAll())
      for (const batch of batches) {
        for (const { service, entry, endpoint, facts, resident, networkPolicy } of batch) {
          if (service !== undefined) ruleset.hearServices(update(services, serviceOf(service, entry), entry))
          if (endpoint !== undefined)
            ruleset.hearEndpoints(update(endpoints, endpointOf(endpoint, endpoint % 3, facts), facts))
          if (resident === undefined) continue
          const id = `r${resident}`
          const instance = {
            id,
            namespace: "default",
            address: `10.112.0.${resident + 2}`,
            template: { networkPolicy },
          }
          const { items, removed } = update(residents, [id, instance], !residents.has(id))
          ruleset.hearInstances({ instances: items.map(([, one]) => one), removed })
        }
        await apply(ruleset.table.takeChanges())
      }
      const stepwise = await contents()
      await apply(rulesetOf([...services], [...endpoints], [...residents.values()]).table.takeAll())
      expect(stepwise).toEqual(await contents())
    })
    await fc.assert(property, { numRuns: 6 })
  })
})
