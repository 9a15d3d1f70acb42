/** Who a command came from: `user:NAME`, `service:ACCOUNT`, `node:ID` or `system:PLANNER`. */
export type Actor = `${ActorKind}:${string}`
export type ActorKind = "user" | "service" | "node" | "system"

export const kindOfActor = (actor: Actor): ActorKind => actor.slice(0, actor.indexOf(":")) as ActorKind
export const nameOfActor = (actor: Actor): string => actor.slice(actor.indexOf(":") + 1)
