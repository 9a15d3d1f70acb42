import { Natural } from "../core/fields.ts"
import { refuse } from "../core/refusal.ts"
import { accept, type Circumstances, type Decision, decider } from "../decider.ts"
import type { State } from "../state.ts"
import type { TokenTerms } from "./model.ts"
import { expiredBy, revoked, SecretHash } from "./tokens.ts"

const SESSION_LIFETIME_SECONDS = 12 * 3600

/** It takes no right to make one, so they must not pile up. */
const MAX_OFFSPRING_PER_TOKEN = 20

/** A token for the caller, which ends with the one that it came from and so gives nothing that it lacked. */
function beget(
  state: State,
  { actor, tokenId = "", now, newId }: Circumstances,
  terms: Pick<TokenTerms, "kind" | "secretHash" | "lifetimeSeconds">,
): Decision {
  const proof = state.tokens.get(tokenId)
  if (!proof || proof.kind === "session")
    return refuse("Forbidden", "A session of the dashboard cannot start another. Run `rune ui`.")
  const parentId = proof.parentId ?? proof.id
  const expired = expiredBy(state, now)
  const surplus = state.tokens
    .within("subject", actor)
    .filter((one) => one.parentId === parentId && one.id !== tokenId && !expired.some(({ id }) => id === one.id))
    .toSorted((a, b) => b.revision - a.revision)
    .slice(MAX_OFFSPRING_PER_TOKEN - 1)
  const id = newId()
  const name = `ui-${id.slice(-10).toLowerCase()}`
  return accept(
    ...(proof.kind === "code" ? [revoked(proof, "Spent")] : []),
    { type: "TokenIssued", id, name, subject: actor, issuedBy: actor, parentId, ...terms },
    ...expired,
    ...surplus.map((token) => revoked(token, "Expired")),
  )
}

const byAnybody = { from: () => [], isRouted: true } as const

export const IssueCode = decider(
  "IssueCode",
  { secretHash: SecretHash, lifetimeSeconds: Natural },
  {
    ...byAnybody,
    decide: (state, { secretHash, lifetimeSeconds }, circumstances) =>
      beget(state, circumstances, { kind: "code", secretHash, lifetimeSeconds }),
  },
)

/** It comes with a code, which it spends, or with a bearer's token. */
export const SignIn = decider(
  "SignIn",
  { secretHash: SecretHash },
  {
    ...byAnybody,
    decide: (state, { secretHash }, circumstances) =>
      beget(state, circumstances, { kind: "session", secretHash, lifetimeSeconds: SESSION_LIFETIME_SECONDS }),
  },
)
