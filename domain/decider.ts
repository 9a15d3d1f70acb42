import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import type { Right } from "./access/model.ts"
import type { Actor } from "./core/actor.ts"
import type { Target } from "./core/envelope.ts"
import type { Refusal } from "./core/refusal.ts"
import type { Event } from "./entry.ts"
import type { State } from "./state.ts"

/** What the engine supplies, so that a decision stays pure. */
export interface Circumstances {
  readonly actor: Actor
  /** The token that the command came with, if it came through the API. */
  readonly tokenId?: string
  /** The state before this entry, without what its earlier commands did. */
  readonly prior: State
  readonly now: number
  readonly newId: () => string
  /** Why the cluster cannot now do without this server's vote, if it cannot. */
  readonly needsVoteOf: (nodeId: string) => string | undefined
}

export type Decision = Result.Result<readonly Event[], Refusal>

export const accept = (...events: readonly Event[]): Decision => Result.succeed(events)

export interface Tagged {
  readonly type: string
}

export interface Rules<Command> {
  /** Nodes and planners have commands of their own. A user needs the rights that the function lists. */
  readonly from: "node" | "system" | ((state: State, command: Command, actor: Actor) => readonly Right[])
  /** A server fills it in for its sender, who cannot write it out. */
  readonly isRouted?: true
  readonly target?: (command: Command, state: State) => Target
  /** Commands to run first, in the same entry. If any is refused, all are. */
  readonly before?: (state: State, command: Command) => readonly Tagged[]
  readonly decide: (state: State, command: Command, circumstances: Circumstances) => Decision
  /** For a planner's command: the user who sends the commands of `before`, and needs the rights to them. */
  readonly onBehalfOf?: (state: State, command: Command) => Actor | undefined
  /** What to record in place of a refusal, so that a planner does not try for ever. */
  readonly otherwise?: (command: Command, refusal: Refusal) => readonly Event[]
}

type CommandSchema<Type extends string, Fields extends Schema.Struct.Fields> = Schema.Struct<
  { readonly type: Schema.Literal<Type> } & Fields
>

export interface Decider<Type extends string, Fields extends Schema.Struct.Fields>
  extends Rules<CommandSchema<Type, Fields>["Type"]> {
  readonly type: Type
  readonly schema: CommandSchema<Type, Fields>
  readonly make: (fields: Schema.Struct<Fields>["Type"]) => CommandSchema<Type, Fields>["Type"] & Tagged
}

/** Declares a command: its shape, who may send it, and how it is decided. */
export const decider = <const Type extends string, const Fields extends Schema.Struct.Fields>(
  type: Type,
  fields: Fields,
  rules: Rules<CommandSchema<Type, Fields>["Type"]>,
): Decider<Type, Fields> => ({
  ...rules,
  type,
  schema: Schema.Struct({ type: Schema.Literal(type), ...fields }),
  make: (values) => ({ type, ...values }) as CommandSchema<Type, Fields>["Type"] & Tagged,
})
