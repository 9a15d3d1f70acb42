import type { Right } from "../../../domain/access/model.ts"
import { covers, grants } from "../../../domain/access/rules.ts"
import { ACCESS_PATHS, type Whoami } from "../../contract/access.ts"
import { post, submit, token } from "./api.ts"
import { Cell } from "./cell.ts"

export const caller = new Cell<Whoami | undefined>(undefined)

/** For what to offer. The server decides what is allowed. */
export const may = (verb: Right["verb"], resource: string, namespace = ""): boolean =>
  caller.value?.rules.some((rule) => grants(rule, { verb, resource, namespace })) ?? false

export const maySomewhere = (verb: Right["verb"], resource: string): boolean =>
  caller.value?.rules.some((rule) => covers(rule, verb, resource)) ?? false

export async function signIn(secret: string): Promise<void> {
  token.set((await post<{ readonly token: string }>(ACCESS_PATHS.sessions, { secret })).token)
}

export const signOut = (): Promise<unknown> => submit({ type: "SignOut" }).finally(() => token.set(undefined))
