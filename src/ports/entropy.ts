import * as Context from "effect/Context"

export class Entropy extends Context.Service<
  Entropy,
  {
    /** A new ULID. */
    id(): string
    /** Uniform in [0, 1). For jitter, never for secrets. */
    random(): number
  }
>()("runelog/Entropy") {}
