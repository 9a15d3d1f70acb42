import { PATHS, type WatchEvent, type WatchQuery } from "../contract/api.ts"
import { BrokenOff, type Carrier, type Effort, parseJson, pause, type Request } from "./carrier.ts"
import { RuneError } from "./error.ts"

/** A server says where it is every few seconds, so one that is silent this long is hung. */
const WATCH_SILENCE_MS = 10_000

/** Whole lines only, as many at a time as have arrived. */
async function* linesIn(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<readonly string[]> {
  const decoder = new TextDecoder()
  let unfinished = ""
  for await (const chunk of chunks) {
    const [first, ...rest] = decoder.decode(chunk, { stream: true }).split("\n")
    const lines = [unfinished + first, ...rest]
    unfinished = lines.pop() ?? ""
    yield lines
  }
}

/** Server-sent events. Parsers for them drop those with only an id, which are how a quiet watch keeps its place. */
async function* messagesIn(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<{ id?: string; data?: string }> {
  let message: Record<string, string> = {}
  for await (const lines of linesIn(chunks))
    for (const line of lines) {
      const field = /^(id|data): ?/.exec(line)
      if (field?.[1]) message[field[1]] = line.slice(field[0].length)
      else if (line === "") {
        yield message
        message = {}
      }
    }
}

/** Resumes after the last event that it gave, on another server, whenever the stream ends. */
export async function* watchEvents(
  connection: Carrier,
  query: WatchQuery,
  signal?: AbortSignal,
): AsyncGenerator<WatchEvent> {
  let { from } = query
  for (let barrenRounds = 1; !signal?.aborted; barrenRounds++) {
    const request = { path: PATHS.watch, query: { ...query, from }, signal }
    const opened = await connection.stream(request, WATCH_SILENCE_MS).catch(unlessAborted(signal))
    if (!opened) return
    const { server, response } = opened
    try {
      for await (const { id, data } of messagesIn(response)) {
        from = id ?? from
        if (data === undefined) continue
        barrenRounds = 1
        yield parseJson<WatchEvent>(server, data)
      }
    } catch (error) {
      if (error instanceof RuneError) throw error
    }
    if (signal?.aborted) return
    connection.servers.moveOnFrom(server)
    await pause(barrenRounds)
  }
}

/** Fails if the response breaks off, so that a part is never taken for the whole. */
export async function* bytesOf(
  connection: Carrier,
  request: Request,
  silenceMs: number,
  effort?: Effort,
): AsyncGenerator<Uint8Array> {
  const { server, response } = await connection.stream(request, silenceMs, effort)
  try {
    yield* response
  } catch (error) {
    throw new BrokenOff(server, error)
  }
}

/** One JSON value per line, until the response ends or the request is aborted. */
export async function* valuesOf<Value>(connection: Carrier, request: Request, effort?: Effort): AsyncGenerator<Value> {
  try {
    for await (const lines of linesIn(bytesOf(connection, request, 0, effort)))
      for (const line of lines) if (line !== "") yield parseJson<Value>(connection.servers.current, line)
  } catch (error) {
    unlessAborted(request.signal)(error)
  }
}

const unlessAborted =
  (signal?: AbortSignal) =>
  (error: unknown): undefined => {
    if (!signal?.aborted) throw error
  }
