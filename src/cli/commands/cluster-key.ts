import { note, print } from "../output.ts"
import { clientFor, type SessionOptions } from "../session.ts"
import { readLine } from "../values.ts"

interface Options extends SessionOptions {
  readonly keyFile?: string
  readonly passphraseFile?: string
}

export async function rotate({ keyFile, passphraseFile, ...options }: Options): Promise<void> {
  const key = keyFile === undefined ? undefined : (await readLine(keyFile)).trim()
  const passphrase = passphraseFile === undefined ? undefined : await readLine(passphraseFile)
  const { fingerprint, behind, isExternal } = await (await clientFor(options)).secrets.rotateKey({ key, passphrase })
  print(`The cluster key is now ${fingerprint}.`)
  if (behind.length > 0)
    note(`Not reached: ${behind.join(", ")}. Each fetches the key from the others when it is back.`)
  if (isExternal) note("Put the new key where each server reads it from, and restart them one by one.")
  note("Later backups need the new key, which `rune cluster key export` prints. Keep the old one for earlier backups.")
}
