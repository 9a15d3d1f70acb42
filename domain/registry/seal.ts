import type { Seal } from "../keyring/model.ts"
import type { RegistryAuth } from "./auth-spec.ts"
import type { Login } from "./choose.ts"

export function sealLogin(seal: Seal, { auth, context }: Login, stored?: RegistryAuth): RegistryAuth {
  const sealed = { ...auth }
  for (const field of ["password", "token"] as const) {
    const value = auth[field]
    if (value !== undefined) sealed[field] = seal(value, [...context, field], stored?.[field])
  }
  return sealed
}
