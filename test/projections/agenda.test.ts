import { expect, it } from "vitest"
import { SLICE_ROWS } from "../../domain/planner.ts"
import { Agenda } from "../../projections/agenda.ts"
import { transact } from "../../projections/transact.ts"
import { countingIds, decoded, World } from "../../src/testing/world.ts"

it("a burst of large services is planned a slice at a time, and in full", () => {
  const { now, ...world } = new World()
  const newId = countingIds()
  const surroundings = { now, newId: () => `Z${newId().slice(1)}`, needsVoteOf: () => undefined }
  const agenda = new Agenda(world.state)
  let { state } = world
  function decide(submission) {
    const transaction = transact(state, submission, surroundings)
    state = transaction.state
    agenda.notice(transaction.changes)
    return transaction.changes.length
  }
  for (let at = 0; at < 60; at++)
    decide({
      actor: "user:admin",
      command: decoded({ type: "ApplyService", spec: { name: `s${at}`, image: "app", scale: 100 } }),
    })
  while (agenda.dueAt <= now) {
    let changed = 0
    for (const submission of agenda.round(() => state, { silenceOf: () => 0, isHeard: () => true }, now))
      changed += decide(submission)
    expect(changed).toBeLessThanOrEqual(3 * SLICE_ROWS)
  }
  expect([state.instances.size, state.instances.count("liveOnNode", "n1")]).toEqual([6_000, 6_000])
})
