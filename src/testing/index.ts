export { type Happening, happen, happenings, serviceSpecs, userCommands } from "./arbitraries.ts"
export { violationsIn } from "./invariants.ts"
export { GIVEN_TIME, given, type Specification, type Verdict } from "./specification.ts"
export { World } from "./world.ts"
