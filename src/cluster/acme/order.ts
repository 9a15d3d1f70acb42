import "reflect-metadata"
import { X509Certificate } from "node:crypto"
import acme from "acme-client"
import pLimit from "p-limit"

const CALL_TIMEOUT_MS = 15_000
const POLLING = { backoffMin: 500, backoffMax: 4_000, backoffAttempts: 12 }

/** Two orders must not both register the account. */
const inTurn = pLimit(1)

acme.axios.defaults.timeout = CALL_TIMEOUT_MS

export interface Order {
  readonly directory: string
  readonly email?: string
  readonly accountKey: Buffer
  readonly host: string
  /** Resolves once the edges answer challenges with it. */
  publish(thumbprint: string): Promise<void>
}

export const newKey = (): Promise<Buffer> => acme.crypto.createPrivateEcdsaKey()

/** Talks to the authority, from the account to the certificate. It rejects in the authority's own words. */
export async function order({
  directory,
  email,
  accountKey,
  host,
  publish,
}: Order): Promise<{ chain: string; key: Buffer; expiresAt: number }> {
  const [key, csr] = await acme.crypto.createCsr({ altNames: [host] }, await newKey())
  const client = new acme.Client({ directoryUrl: directory, accountKey, ...POLLING })
  // An account that exists is then sent an update, which an authority may refuse as empty. The client has found the
  // account by then. If it has not, `auto` meets the same failure and reports it.
  const account = { termsOfServiceAgreed: true, ...(email && { contact: [`mailto:${email}`] }) }
  await inTurn(() => client.createAccount(account)).catch(() => {})
  const chain = await client.auto({
    csr,
    email,
    termsOfServiceAgreed: true,
    challengePriority: ["http-01"],
    // The cluster may not be able to reach its own public address.
    skipChallengeVerification: true,
    challengeCreateFn: (_, { token }, answer) => publish(answer.slice(`${token}.`.length)),
    challengeRemoveFn: async () => {},
  })
  return { chain, key, expiresAt: Date.parse(new X509Certificate(chain).validTo) }
}
