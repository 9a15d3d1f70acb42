import { envelope, keyOf, revise } from "../domain/core/envelope.ts"
import type { Certificate, IngressEvent } from "../domain/ingress/model.ts"
import type { Draft, Reducers } from "./draft.ts"

const amend = (draft: Draft, host: string, fieldsOf: (certificate: Certificate) => Partial<Certificate>): void =>
  draft.update("certificates", host, (certificate) => ({
    ...certificate,
    ...fieldsOf(certificate),
  }))

export const ingressReducers: Reducers<IngressEvent> = {
  GatewayCreated: (draft, { id, spec }) => draft.put("gateways", { ...envelope(id, spec, draft.state), spec }),
  GatewayUpdated: (draft, { spec }) =>
    draft.update("gateways", keyOf(spec), (row) => revise(row, draft.state, { spec })),
  GatewayDeleted: (draft, event) => draft.remove("gateways", keyOf(event)),
  RouteCreated: (draft, { id, spec }) => draft.put("routes", { ...envelope(id, spec, draft.state), spec }),
  RouteUpdated: (draft, { spec }) => draft.update("routes", keyOf(spec), (row) => revise(row, draft.state, { spec })),
  RouteDeleted: (draft, event) => draft.remove("routes", keyOf(event)),
  AcmeAccountCreated: (draft, { directory, key }) => draft.put("acmeAccounts", { directory, key }),
  CertificateOrdered: (draft, { host, directory, attempt, notBefore }) =>
    draft.put("certificates", {
      host,
      failures: 0,
      ...draft.state.certificates.get(host),
      directory,
      attempt,
      notBefore,
    }),
  CertificateChallenged: (draft, { host, thumbprint }) => amend(draft, host, () => ({ thumbprint })),
  CertificateIssued: (draft, { host, issued }) =>
    amend(draft, host, () => ({ issued, failures: 0, lastError: undefined, notBefore: 0 })),
  CertificateFailed: (draft, { host, message, retryAt }) =>
    amend(draft, host, ({ failures }) => ({ failures: failures + 1, lastError: message, notBefore: retryAt })),
  CertificateDropped: (draft, { host }) => draft.remove("certificates", host),
}
