import type { Node } from "../../domain/node/model.ts"
import type { State } from "../../domain/state.ts"
import type { Peer, Roster } from "../contract/join.ts"

export const asPeer = ({ id, name, role, address, ports, keyPin }: Node): Peer => ({
  id,
  name,
  role,
  address,
  ports,
  keyPin,
})

export const rosterOf = (state: State): Roster => Array.from(state.nodes.values(), asPeer)

export const serversOf = (state: State): Roster => state.nodes.within("role", "server").map(asPeer)
