import { CLUSTER } from "../domain/cluster/model.ts"
import { KEYRING, type KeyringEvent } from "../domain/keyring/model.ts"
import type { Reducers } from "./draft.ts"

export const keyringReducers: Reducers<KeyringEvent> = {
  KeyringWrapped: (draft, { keyFingerprint, wrapped }) => {
    const earlier = draft.state.keyring.get(KEYRING)?.fingerprints ?? []
    draft.put("keyring", { wrapped, fingerprints: [...earlier, keyFingerprint] })
    draft.update("cluster", CLUSTER, (cluster) => ({ ...cluster, keyFingerprint }))
  },
}
