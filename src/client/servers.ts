import { hostOf, isLoopback } from "../contract/address.ts"
import { runeError } from "./error.ts"

const isLocal = (url: string): boolean => URL.canParse(url) && isLoopback(hostOf(new URL(url)))

/** Takes `HOST:PORT` too, with the scheme that a server there would speak. */
export function serverUrl(text: string): string {
  const url = text.includes("://") ? text : `${isLocal(`http://${text}`) ? "http" : "https"}://${text}`
  if (!/^https?:\/\//.test(url) || !URL.canParse(url))
    throw runeError("Invalid", `"${text}" is not a server's URL, such as https://10.0.0.1:7861.`)
  if (url.startsWith("http:") && !isLocal(url))
    throw runeError("Invalid", `${url} would send the token in the clear. Off loopback, servers speak https.`)
  return new URL(url).origin
}

/** The servers to try, in turn: those that were configured, then those that the cluster named. */
export class Servers {
  readonly #configured: readonly string[]
  #all: readonly string[]
  #current: string

  constructor(urls: readonly string[]) {
    this.#configured = [...new Set(urls.map(serverUrl))]
    const [first] = this.#configured
    if (first === undefined) throw runeError("Invalid", "The client needs the URL of at least one server.")
    this.#all = this.#configured
    this.#current = first
  }

  get all(): readonly string[] {
    return this.#all
  }

  get current(): string {
    return this.#current
  }

  /** Several calls may see one server fail, and must not each skip a good one. */
  moveOnFrom(failed: string): void {
    if (this.#current === failed) this.#current = this.#all[this.#all.indexOf(failed) + 1] ?? this.#all[0] ?? failed
  }

  /** A loopback address that a distant server names is on its machine, not on ours. */
  learn(urls: readonly string[], source: string = this.#current): readonly string[] {
    const usable = urls
      .filter((url) => /^https?:\/\//.test(url) && URL.canParse(url))
      .filter((url) => (isLocal(url) ? isLocal(source) : url.startsWith("https:")))
      .map((url) => new URL(url).origin)
    this.#all = [...new Set([...this.#configured, ...usable])]
    return usable
  }
}
