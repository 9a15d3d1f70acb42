import fc from "fast-check"
import type { CommandInput } from "../../domain/commands.ts"
import type { ServiceSpec } from "../../domain/service/model.ts"
import type { World } from "./world.ts"

/** Few names, so that commands meet. */
const serviceName = fc.constantFrom("api", "db", "web", "web-api", "worker")
const namespaceName = fc.constantFrom("default", "default", "prod")
const nodeName = fc.constantFrom("n2", "n3", "n4")
const scale = fc.integer({ min: 0, max: 5 })
const ref = { namespace: namespaceName, name: serviceName }

export const serviceSpecs: fc.Arbitrary<ServiceSpec> = fc.record(
  {
    ...ref,
    scale,
    image: fc.constantFrom("app:1", "app:2"),
    labels: fc.dictionary(fc.constantFrom("team", "tier"), fc.constantFrom("a", "b"), { noNullPrototype: true }),
    atMostOne: fc.boolean(),
    ports: fc
      .constantFrom(8080, 8081)
      .map((hostPort) => [{ name: "http", port: 80, protocol: "tcp" as const, hostPort }]),
  },
  { requiredKeys: ["namespace", "name", "scale", "image"], noNullPrototype: true },
)

export const userCommands: fc.Arbitrary<CommandInput> = fc.oneof(
  { weight: 4, arbitrary: serviceSpecs.map((spec): CommandInput => ({ type: "ApplyService", spec })) },
  fc.array(serviceSpecs, { maxLength: 4 }).map((services): CommandInput => ({ type: "Cast", services })),
  fc.record({ ...ref, scale }).map((fields): CommandInput => ({ type: "ScaleService", ...fields })),
  fc.record(ref).map((fields): CommandInput => ({ type: "RestartService", ...fields })),
  { weight: 3, arbitrary: fc.record(ref).map((fields): CommandInput => ({ type: "DeleteService", ...fields })) },
  fc
    .record({ name: namespaceName, force: fc.boolean() })
    .map((fields): CommandInput => ({ type: "DeleteNamespace", ...fields })),
  fc.record({ name: nodeName, force: fc.boolean() }).map((fields): CommandInput => ({ type: "RemoveNode", ...fields })),
)

/** Something that happens to a cluster. `pick` chooses among the instances that there are by then. */
export type Happening =
  | { readonly is: "command"; readonly command: CommandInput }
  | { readonly is: "chore" | "crash"; readonly pick: number }
  | { readonly is: "join" | "silence" | "return"; readonly node: string }
  | { readonly is: "wait"; readonly durationMs: number }
  | { readonly is: "converge" | "election" }

export const happenings: fc.Arbitrary<Happening> = fc.oneof(
  { weight: 6, arbitrary: fc.record({ is: fc.constant("command"), command: userCommands }) },
  { weight: 4, arbitrary: fc.record({ is: fc.constantFrom("chore", "chore", "crash"), pick: fc.nat(50) }) },
  { weight: 2, arbitrary: fc.record({ is: fc.constantFrom("join", "join", "silence", "return"), node: nodeName }) },
  { weight: 2, arbitrary: fc.record({ is: fc.constant("wait"), durationMs: fc.constantFrom(500, 11_000, 61_000) }) },
  { weight: 2, arbitrary: fc.record({ is: fc.constantFrom("converge", "converge", "election") }) },
)

export function happen(world: World, happening: Happening): void {
  switch (happening.is) {
    case "command":
      return void world.submit(happening.command)
    case "chore":
    case "crash": {
      const candidates = happening.is === "chore" ? world.chores() : world.live().filter(({ nodeId }) => nodeId)
      const instance = candidates[happening.pick % candidates.length]
      return void (instance && (happening.is === "chore" ? world.obey(instance) : world.end(instance)))
    }
    case "join":
      return void world.join(happening.node, "agent", { overlay: { mtu: 1450 } })
    case "silence":
      return void world.silence(happening.node)
    case "return":
      return void world.hear(happening.node)
    case "wait":
      return void world.wait(happening.durationMs)
    case "converge":
      return void world.converge()
    case "election":
      return void world.changeLeader()
  }
}
