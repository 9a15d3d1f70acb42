import { once } from "node:events"
import { createServer } from "node:http"
import { createServer as createSecureServer } from "node:https"
import { text } from "node:stream/consumers"
import { onTestFinished } from "vitest"
import { problem } from "../../../src/contract/problem.ts"

/** A server on loopback for one test. What `handle` returns is sent as JSON; if nothing, the response is its own. */
export async function fakeServer(handle, tls?) {
  const calls = []
  const listener = async (request, response) => {
    const { pathname, searchParams } = new URL(request.url, "http://localhost")
    const body = await text(request).catch(() => "")
    const query = Object.fromEntries(searchParams)
    const call = { path: pathname, query, headers: request.headers, body: body && JSON.parse(body), response }
    calls.push(call)
    const answer = await handle(call, calls.length)
    if (answer === undefined) return
    response.writeHead(answer.title ? answer.status : 200, { "content-type": "application/json" })
    response.end(JSON.stringify(answer))
  }
  const server = tls ? createSecureServer(tls, listener) : createServer(listener)
  await once(server.listen(0, "127.0.0.1"), "listening")
  const stop = async () => {
    const closed = new Promise((resolve) => server.close(resolve))
    server.closeAllConnections()
    await closed
  }
  onTestFinished(stop)
  return { url: `${tls ? "https" : "http"}://127.0.0.1:${server.address().port}`, calls, stop }
}

/** The URL of a server that has stopped. */
export async function deadUrl() {
  const server = await fakeServer(() => ({}))
  await server.stop()
  return server.url
}

export const applied = (index) => ({ status: 200, index, impacts: [] })
export const noQuorum = (fate?) => problem("NoQuorum", "There is no leader.", { fate })
export const hangUp = ({ response }) => void response.destroy()

export const rejectionOf = (promise) =>
  promise.then(
    () => Promise.reject(new Error("It did not fail.")),
    (error) => error,
  )
