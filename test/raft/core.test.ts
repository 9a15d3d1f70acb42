import { describe, expect, it } from "vitest"
import { Core } from "../../raft/core/core.ts"
import { inTicks, Replica } from "../../raft/core/replica.ts"
import { DEFAULT_TIMING } from "../../raft/index.ts"
import { voters } from "./machine.ts"

const members = voters(..."ABC")
const at = (index, term) => ({ index, term })
const vote = (last, invited = false) => ({ type: "vote", last, invited })
const heartbeat = (previous, commit = 0) => ({ type: "append", previous, records: [], commit })
const snapshot = (index, term) => ({ type: "snapshot", checkpoint: { index, term, members } })

/** A in term 2, with records 1 to 4 of terms 1, 1, 2 and 2, of which the first is committed. */
function member(saved = {}) {
  const records = [1, 1, 2, 2].map((term, offset) => ({ index: offset + 1, term, kind: "empty" }))
  const head = { epoch: "one", term: 2, commit: 1, checkpoint: { ...at(0, 0), members }, lastIndex: 4, ...saved }
  return new Core(new Replica("A", { head, records }, inTicks(DEFAULT_TIMING), () => 0))
}

/** Delivers a message, syncs, and gives what the member sends. */
function answer(core, from, term, message) {
  core.receive(from, term, message)
  core.replica.finishWrite(core.replica.beginWrite())
  return core.flush().map(({ to, message }) => `${message.type} to ${to}`)
}

describe("a voter", () => {
  it("votes for one candidate in a term, as often as it asks", () => {
    const core = member()
    const answers = [..."BCB"].map((id) => answer(core, id, 3, vote(at(4, 2))))
    expect(answers).toEqual([["voteGranted to B"], [], ["voteGranted to B"]])
  })

  it("honours a vote from before its restart", () => {
    expect(answer(member({ vote: "B" }), "C", 2, vote(at(4, 2)))).toEqual([])
  })

  it.each([
    [at(3, 2), false],
    [at(9, 1), false],
    [at(4, 2), true],
    [at(3, 3), true],
  ])("votes for a log that ends at %j: %s", (last, granted) => {
    expect(answer(member(), "B", 4, vote(last))).toEqual(granted ? ["voteGranted to B"] : [])
  })

  it("that hears its leader votes only for a successor that the leader invited", () => {
    const core = member()
    answer(core, "B", 2, heartbeat(at(4, 2)))
    expect(answer(core, "C", 3, vote(at(4, 2)))).toEqual([])
    expect(core.status()).toMatchObject({ term: 2, leader: "B" })
    expect(answer(core, "C", 3, vote(at(4, 2), true))).toEqual(["voteGranted to C"])
  })

  it("does not lead a term again on votes from before its restart", () => {
    const core = member({ vote: "A" })
    while (core.role.name !== "candidate") core.tick()
    for (const id of "BC") answer(core, id, 2, { type: "voteGranted" })
    expect(core.status()).toMatchObject({ role: "candidate", term: 2 })
  })
})

describe("a follower", () => {
  it("commits no further than it is known to agree with the leader", () => {
    const core = member()
    answer(core, "B", 3, heartbeat(at(2, 1), 4))
    expect(core.status().commit).toBe(2)
  })

  it("keeps later records when an old append arrives again", () => {
    const core = member()
    answer(core, "B", 2, { ...heartbeat(at(2, 1)), records: [{ ...at(3, 2), kind: "empty" }] })
    expect(core.status().lastIndex).toBe(4)
  })

  it.each([
    ["is behind its commit", snapshot(2, 1), { commit: 3, lastIndex: 4, snapshotIndex: 0 }, 3],
    ["its log reaches", snapshot(3, 2), { commit: 3, lastIndex: 4, snapshotIndex: 0 }, 1],
    ["its log contradicts", snapshot(3, 3), { commit: 3, lastIndex: 3, snapshotIndex: 3 }, 1],
    ["is beyond its log", snapshot(9, 3), { commit: 9, lastIndex: 9, snapshotIndex: 9 }, 1],
  ])("installs a snapshot that %s", (_, message, expected, commit) => {
    const core = member({ commit })
    answer(core, "B", 3, message)
    expect(core.status()).toMatchObject(expected)
  })
})
