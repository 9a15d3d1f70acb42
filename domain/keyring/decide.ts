import { administer, right } from "../access/rights.ts"
import { Text } from "../core/fields.ts"
import { refuse } from "../core/refusal.ts"
import { accept, decider } from "../decider.ts"
import { KEYRING } from "./model.ts"

/** Changes nothing, and puts on record who asked. Whoever may choose the key knows it, and so must be able to reveal it. */
export const RequestKeyRotation = decider(
  "RequestKeyRotation",
  {},
  {
    from: () => [...administer(), right("reveal", "admin")],
    target: () => ({ kind: "cluster", namespace: "", name: "key" }),
    decide: () => accept(),
  },
)

/** Sent once a majority of the servers holds the new key. `replaces` is the fingerprint of the old one. */
export const RotateKey = decider(
  "RotateKey",
  { replaces: Text, keyFingerprint: Text, wrapped: Text },
  {
    from: "system",
    decide: (state, { replaces, keyFingerprint, wrapped }) =>
      state.keyring.get(KEYRING)?.fingerprints.at(-1) === replaces
        ? accept({ type: "KeyringWrapped", keyFingerprint, wrapped })
        : refuse("Conflict", "Somebody else rotated the key at the same time."),
  },
)

export const keyringDeciders = [RequestKeyRotation, RotateKey]
