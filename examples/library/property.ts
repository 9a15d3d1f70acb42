// A property of your own, against the real deciders, reducers and planners. It needs no cluster.
//   npx tsx property.ts
import { deepStrictEqual } from "node:assert"
import fc from "fast-check"
import { initialState } from "runelog/domain"
import { fold } from "runelog/projections"
import { given, happen, happenings, serviceSpecs, World } from "runelog/testing"

given().when({ type: "ScaleService", name: "web", scale: 2 }).thenRefused("NotFound")

const applyingTwiceIsApplyingOnce = fc.property(fc.array(happenings), serviceSpecs, (history, spec) => {
  const world = new World()
  for (const happening of history) happen(world, happening)
  fc.pre(world.submit({ type: "ApplyService", spec }).refusal === undefined)

  const { index } = world.submit({ type: "ApplyService", spec })
  const before = fold(
    initialState,
    world.entries.filter((entry) => entry.index < index),
  )
  deepStrictEqual(
    fold(
      before.state,
      world.entries.filter((entry) => entry.index === index),
    ).changes,
    [],
  )
})

fc.assert(applyingTwiceIsApplyingOnce)
console.log("Applying a spec again changes nothing, whatever came before.")
