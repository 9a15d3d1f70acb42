import { createHash } from "node:crypto"

export const fingerprint = (text: string | Uint8Array, length = 6): string =>
  createHash("sha256").update(text).digest("hex").slice(0, length)

/** The nearest name that a resource may have. What is too long ends in a fingerprint of the whole. */
export function slug(text: string, longest = 63): string {
  const words = text.toLowerCase().match(/[a-z0-9]+/g) ?? []
  const joined = words.join("-")
  if (joined !== "" && joined.length <= longest) return joined
  return `${joined.slice(0, longest - 7).replace(/-$/, "")}-${fingerprint(text)}`.replace(/^-/, "")
}

/** Gives no name twice. */
export function namer(longest: number): (text: string) => string {
  const taken = new Set<string>()
  return (text) => {
    const plain = slug(text, longest)
    const name = taken.has(plain) ? slug(`${text}-${fingerprint(`${text} ${taken.size}`)}`, longest) : plain
    taken.add(name)
    return name
  }
}
