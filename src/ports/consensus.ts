import * as Context from "effect/Context"
import type { Store, Transport } from "../../raft/index.ts"

export class RaftStore extends Context.Service<RaftStore, Store>()("runelog/RaftStore") {}

export class RaftTransport extends Context.Service<RaftTransport, Transport>()("runelog/RaftTransport") {}
