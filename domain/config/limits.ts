import { settingsOf } from "../cluster/model.ts"
import type { Target } from "../core/envelope.ts"
import { describe, refuse } from "../core/refusal.ts"
import type { Decision } from "../decider.ts"
import type { State } from "../state.ts"
import type { Data } from "./model.ts"
import type { ConfigKind } from "./reference-spec.ts"

/** A box ends in base64 of a digest, the value and a tag. */
const BOX_OVERHEAD_BYTES = 32

const BYTES_IN: Readonly<Record<ConfigKind, (value: string) => number>> = {
  configmap: (text) => new TextEncoder().encode(text).length,
  secret: (box) => Math.floor((box.length - box.lastIndexOf(".") - 1) * 0.75) - BOX_OVERHEAD_BYTES,
}

/** A refusal, if the data is past the limits that a runefile has set. */
export function overLimits(
  state: State,
  target: Target & { readonly kind: ConfigKind },
  data: Data,
): Decision | undefined {
  const { bytes, keyLength } = settingsOf(state)[`${target.kind}Limits`] ?? {}
  const over = (what: string): Decision =>
    refuse("Invalid", `The ${describe(target)} would be over this cluster's limit of ${what}.`, "data")
  if (keyLength && Object.keys(data).some((key) => key.length > keyLength))
    return over(`${keyLength} characters in a key's name`)
  if (bytes && Object.values(data).reduce((sum, value) => sum + BYTES_IN[target.kind](value), 0) > bytes)
    return over(`${bytes} bytes`)
  return undefined
}
