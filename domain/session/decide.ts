import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import type { Right } from "../access/model.ts"
import { right } from "../access/rights.ts"
import { keyOf, type Target } from "../core/envelope.ts"
import { Name, NonEmptyText, withDefault } from "../core/fields.ts"
import { describe, type Refusal, refuse } from "../core/refusal.ts"
import { accept, decider, type Rules } from "../decider.ts"
import { findInstance } from "../instance/decide.ts"
import { type Instance, isLive } from "../instance/model.ts"
import { reachesHost } from "../instance/needs-spec.ts"
import { runtimeOf } from "../instance/template.ts"
import { isSilent } from "../node/model.ts"
import type { State } from "../state.ts"
import { ExecSpec, ForwardedPorts } from "./model.ts"
import { declaredPort } from "./ports.ts"

const Door = Schema.Struct({
  namespace: withDefault(Name, "default"),
  name: NonEmptyText.check(Schema.isMaxLength(253, { message: "must be at most 253 characters" })),
  /** Without it, a service of that name comes before an instance. */
  kind: Schema.optionalKey(Schema.Literals(["service", "instance"])),
  /** One of the service's instances, by name or ordinal. */
  instance: Schema.optionalKey(NonEmptyText),
})
type Door = typeof Door.Type

function candidatesAt(state: State, door: Door): readonly Instance[] | undefined {
  const service = door.kind === "instance" ? undefined : state.services.get(keyOf(door))
  if (service) return state.instances.within("owner", service.id)
  const instance = door.kind === "service" ? undefined : findInstance(state, door)
  return instance && [instance]
}

/** The instance that a session enters: a running one, and of those the soundest with the lowest ordinal. */
function instanceAt(state: State, door: Door): Result.Result<Instance, Refusal> {
  const title = describe({ ...door, kind: door.kind ?? "service or instance" })
  const candidates = candidatesAt(state, door)
  if (!candidates) return refuse("NotFound", `There is no ${title}.`)
  const named = candidates.filter(({ name, ordinal }) => [undefined, name, String(ordinal)].includes(door.instance))
  if (door.instance !== undefined && named.length === 0)
    return refuse("NotFound", `The ${title} has no such instance.`, "instance")
  const flawsOf = ({ nodeId = "", stopRequested, ready }: Instance): number => {
    const node = state.nodes.get(nodeId)
    return (!node || isSilent(node) ? 4 : 0) + (stopRequested ? 2 : 0) + (ready ? 0 : 1)
  }
  const [best] = named
    .filter((instance) => isLive(instance) && instance.whereabouts)
    .sort((a, b) => flawsOf(a) - flawsOf(b) || a.ordinal - b.ordinal || (a.id < b.id ? -1 : 1))
  return best ? Result.succeed(best) : refuse("Conflict", `Nothing of the ${title} is running.`)
}

const entering = (verb: Right["verb"]): Pick<Rules<Door>, "from" | "target"> => ({
  from(state, door): readonly Right[] {
    const instance = Result.getOrUndefined(instanceAt(state, door))
    const verbs = instance && reachesHost(instance.template) ? [verb, "privileged" as const] : [verb]
    return verbs.map((needed) => right(needed, "services", door.namespace))
  },
  target(door, state): Target {
    const { namespace, kind = "service", name } = door
    const instance = Result.getOrUndefined(instanceAt(state, door))
    return instance ? { kind: "instance", namespace, name: instance.name } : { kind, namespace, name }
  },
})

export const StartExec = decider(
  "StartExec",
  { ...Door.fields, exec: ExecSpec },
  {
    ...entering("exec"),
    decide: (state, command) =>
      Result.flatMap(instanceAt(state, command), ({ id }) =>
        accept({ type: "ExecStarted", instanceId: id, ...command.exec }),
      ),
  },
)

export const StartPortForward = decider(
  "StartPortForward",
  { ...Door.fields, ports: ForwardedPorts },
  {
    ...entering("port-forward"),
    decide: (state, command) =>
      Result.flatMap(instanceAt(state, command), ({ id, template }) => {
        const stray = command.ports.find((port) => !declaredPort(template, port))
        // A process shares its address with everything else on the node.
        return stray !== undefined && runtimeOf(template) === "process"
          ? refuse("Invalid", `Port ${stray} is not one of the TCP ports that the process declares.`, "ports")
          : accept({ type: "PortForwardStarted", instanceId: id, ports: command.ports })
      }),
  },
)

export const sessionDeciders = [StartExec, StartPortForward]
