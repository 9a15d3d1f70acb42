import { createParser, type EventSourceMessage } from "eventsource-parser"
import { INDEX_HEADER, PATHS, type WatchEvent, type WatchQuery } from "../contract/api.ts"
import { type Connection, pause } from "./connection.ts"
import { RuneError } from "./error.ts"
import { brokenOff, parseJson, type Request } from "./transport.ts"

/** A server sends a comment every few seconds, so one that is silent this long is hung. */
const WATCH_SILENCE_MS = 15_000

/** Resumes after the last event that it gave, on another server, whenever the stream ends. */
export async function* watchEvents(
  connection: Connection,
  query: WatchQuery,
  signal?: AbortSignal,
): AsyncGenerator<WatchEvent> {
  let { from } = query
  for (let barrenRounds = 1; !signal?.aborted; barrenRounds++) {
    const request = { path: PATHS.watch, query: { ...query, from }, signal }
    const opened = await connection.stream(request, WATCH_SILENCE_MS).catch(unlessAborted(signal))
    if (!opened) return
    const { server, response } = opened
    from ??= response.headers[INDEX_HEADER]?.toString()
    const messages: EventSourceMessage[] = []
    const parser = createParser({ onEvent: (message) => messages.push(message) })
    try {
      for await (const text of response.setEncoding("utf8")) {
        parser.feed(text)
        for (const { id, data } of messages.splice(0)) {
          from = id ?? from
          barrenRounds = 1
          yield parseJson<WatchEvent>(server, data)
        }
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
export async function* bytesOf(connection: Connection, request: Request, silenceMs: number): AsyncGenerator<Buffer> {
  const { server, response } = await connection.stream(request, silenceMs)
  try {
    yield* response
  } catch (error) {
    throw brokenOff(server, error)
  }
}

/** One JSON value per line, until the response ends or the request is aborted. */
export async function* linesOf<Line>(connection: Connection, request: Request): AsyncGenerator<Line> {
  const decoder = new TextDecoder()
  let unfinished = ""
  try {
    for await (const chunk of bytesOf(connection, request, 0)) {
      const lines = (unfinished + decoder.decode(chunk, { stream: true })).split("\n")
      unfinished = lines.pop() ?? ""
      for (const line of lines) if (line !== "") yield parseJson<Line>(connection.servers.current, line)
    }
  } catch (error) {
    unlessAborted(request.signal)(error)
  }
}

const unlessAborted =
  (signal?: AbortSignal) =>
  (error: unknown): undefined => {
    if (!signal?.aborted) throw error
  }
