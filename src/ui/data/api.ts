import type { CommandInput } from "../../../domain/commands.ts"
import { Access } from "../../client/access.ts"
import { type Carrier, type Indexed, parseJson, queryString, type Request } from "../../client/carrier.ts"
import { RuneError, runeError } from "../../client/error.ts"
import { HistoryClient } from "../../client/history.ts"
import { Observe } from "../../client/observe.ts"
import { Releases } from "../../client/releases.ts"
import { ACCESS_PATHS } from "../../contract/access.ts"
import { type Applied, type CommandAnswer, INDEX_HEADER, PATHS } from "../../contract/api.ts"
import { Cell, remembered } from "./cell.ts"

export const token = remembered("runelog.session")

/** The latest entry that the page has heard of. */
export const head = new Cell(0)

export const reach = (index: number): void => head.set(Math.max(head.value, index))

async function send({ method, path, query, headers, body, signal }: Request): Promise<Response> {
  const bearer = token.value
  const options = {
    method,
    body: body as BodyInit | undefined,
    signal,
    headers: { ...(bearer && { authorization: `Bearer ${bearer}` }), ...headers },
  }
  const response = await fetch(path + queryString(query), { ...options, cache: "no-store" }).catch(() => {
    const doubt = method === "POST" ? " The change may or may not have been applied." : ""
    throw runeError("NoQuorum", `The server does not answer.${doubt}`)
  })
  reach(Number(response.headers.get(INDEX_HEADER)))
  if (response.ok) return response
  if (response.status === 401 && token.value === bearer && path !== ACCESS_PATHS.sessions) token.set(undefined)
  const isProblem = response.headers.get("content-type")?.includes("problem+json")
  throw isProblem ? new RuneError(await response.json()) : runeError("NoQuorum", `A proxy answered ${response.status}.`)
}

async function* chunksOf({ body }: Response, silenceMs: number): AsyncGenerator<Uint8Array> {
  const reader = body?.getReader()
  while (reader) {
    const timer = silenceMs > 0 ? setTimeout(() => reader.cancel().catch(() => {}), silenceMs) : undefined
    const { value } = await reader.read().finally(() => clearTimeout(timer))
    if (!value) return
    yield value
  }
}

/** A page may speak only to the server that it came from. */
export const carrier: Carrier = {
  servers: { current: location.origin, moveOnFrom: () => {} },
  async json<Value>(request: Request): Promise<Indexed<Value>> {
    const response = await send(request)
    return {
      value: parseJson(location.origin, await response.text()),
      index: Number(response.headers.get(INDEX_HEADER)),
    }
  },
  stream: async (request, silenceMs) => ({
    server: location.origin,
    response: chunksOf(await send(request), silenceMs),
  }),
}

export const access = new Access(carrier)
export const history = new HistoryClient(carrier)
export const observe = new Observe(carrier)
export const releases = new Releases(carrier, "default")

export const read = async <Value>(path: string, query?: object): Promise<Value> =>
  (await carrier.json<Value>({ path, query })).value

export const post = async <Value>(path: string, body: object): Promise<Value> =>
  (await carrier.json<Value>({ method: "POST", path, body: JSON.stringify(body) })).value

export async function submit(command: CommandInput): Promise<Applied> {
  // A browser may send a request again by itself when its connection breaks.
  const [answer] = await post<[CommandAnswer]>(PATHS.commands, [{ ...command, id: crypto.randomUUID() }])
  if ("impacts" in answer) return answer
  throw new RuneError(answer)
}

export async function gather<Item>(items: AsyncIterable<Item>): Promise<Item[]> {
  const all: Item[] = []
  for await (const item of items) all.push(item)
  return all
}
