import * as Data from "effect/Data"

/** A failure for the operator of a node. Its message names the cause and the remedy. */
export class NodeError extends Data.TaggedError("NodeError")<{ readonly message: string }> {}
