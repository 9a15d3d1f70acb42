import { type Backoff, delayAfter } from "../core/backoff.ts"
import { isoTime, optionalTime, type Target } from "../core/envelope.ts"
import { Natural, Text } from "../core/fields.ts"
import { refuse } from "../core/refusal.ts"
import { accept, type Decision, decider } from "../decider.ts"
import type { State } from "../state.ts"
import type { Certificate } from "./model.ts"

/** Let's Encrypt allows five failed validations of a host in an hour. */
const RETRY: Backoff = { firstMs: 120_000, maxMs: 3_600_000 }
const FIRST_RETRY_MS = 30_000

/** An attempt that takes longer is given up, and so is that of a leader that has gone. */
export const ATTEMPT_MS = 60_000

const targetOf = ({ host }: { readonly host: string }): Target => ({ kind: "certificate", namespace: "", name: host })

/** When the next attempt is due. A change of authority, as from a test one to the real one, makes that now. */
export const dueAtOf = (certificate: Certificate | undefined, directory: string): number =>
  Math.max(
    certificate?.directory === directory ? certificate.notBefore : 0,
    certificate?.issued?.directory === directory ? certificate.issued.renewAt : 0,
  )

const Claimed = { host: Text, attempt: Natural }

function asHolder(
  state: State,
  { host, attempt }: { host: string; attempt: number },
  decide: (held: Certificate) => Decision,
): Decision {
  const certificate = state.certificates.get(host)
  return certificate?.attempt === attempt ? decide(certificate) : refuse("Conflict", "A later attempt has begun.")
}

export const CreateAcmeAccount = decider(
  "CreateAcmeAccount",
  { directory: Text, key: Text },
  {
    from: "system",
    decide: (state, { directory, key }) =>
      state.acmeAccounts.get(directory) ? accept() : accept({ type: "AcmeAccountCreated", directory, key }),
  },
)

/** The claim that makes an issuance the only one in the cluster. */
export const OrderCertificate = decider(
  "OrderCertificate",
  { ...Claimed, directory: Text },
  {
    from: "system",
    target: targetOf,
    decide: (state, { host, attempt, directory }, { now }) => {
      const certificate = state.certificates.get(host)
      return attempt === (certificate?.attempt ?? 0) + 1 && dueAtOf(certificate, directory) <= now
        ? accept({ type: "CertificateOrdered", host, directory, attempt, notBefore: now + ATTEMPT_MS })
        : refuse("Conflict", "No attempt is due.")
    },
  },
)

export const PublishChallenge = decider(
  "PublishChallenge",
  { ...Claimed, thumbprint: Text },
  {
    from: "system",
    target: targetOf,
    decide: (state, command) =>
      asHolder(state, command, ({ host }) =>
        accept({ type: "CertificateChallenged", host, thumbprint: command.thumbprint }),
      ),
  },
)

/** It is renewed when two thirds of its life have passed. */
export const StoreCertificate = decider(
  "StoreCertificate",
  { ...Claimed, chain: Text, key: Text, expiresAt: Natural },
  {
    from: "system",
    target: targetOf,
    decide: (state, { chain, key, expiresAt, ...claim }, { now }) =>
      asHolder(state, claim, ({ host, directory }) => {
        const renewAt = now + Math.ceil(((expiresAt - now) * 2) / 3)
        return accept({
          type: "CertificateIssued",
          host,
          issued: { directory, chain, key, issuedAt: now, expiresAt, renewAt },
        })
      }),
  },
)

export const FailCertificate = decider(
  "FailCertificate",
  { ...Claimed, message: Text },
  {
    from: "system",
    target: targetOf,
    decide: (state, command, { now }) =>
      asHolder(state, command, ({ host, failures }) => {
        const retryAt = now + (delayAfter(RETRY, failures + 1) || FIRST_RETRY_MS)
        return accept({ type: "CertificateFailed", host, message: command.message, retryAt })
      }),
  },
)

export const DropCertificate = decider(
  "DropCertificate",
  { host: Text },
  { from: "system", target: targetOf, decide: (_, { host }) => accept({ type: "CertificateDropped", host }) },
)

export const certificateDeciders = [
  CreateAcmeAccount,
  OrderCertificate,
  PublishChallenge,
  StoreCertificate,
  FailCertificate,
  DropCertificate,
]

export interface IngressCertStatus {
  readonly host: string
  /** After a failed renewal it is `Failed`, though the last certificate is served until it expires. */
  readonly state: "Pending" | "Issued" | "Failed"
  readonly issuedAt?: string
  readonly expiresAt?: string
  readonly lastError?: string
  readonly nextRetry?: string
}

export function viewCertificate(state: State, host: string): IngressCertStatus {
  const { issued, lastError, notBefore = 0 } = state.certificates.get(host) ?? {}
  return {
    host,
    state: lastError !== undefined ? "Failed" : issued ? "Issued" : "Pending",
    issuedAt: optionalTime(issued?.issuedAt),
    expiresAt: optionalTime(issued?.expiresAt),
    lastError,
    nextRetry: lastError === undefined ? undefined : isoTime(notBefore),
  }
}
