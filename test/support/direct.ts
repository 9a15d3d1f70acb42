import { once } from "node:events"
import http from "node:http"
import https from "node:https"
import { json } from "node:stream/consumers"
import { resolveOptions } from "../../src/client/config.ts"

/** Bare HTTP calls to one server. The client would retry and fail over, and so hide which server said what. */
export async function directTo(url, config) {
  const { token, ca } = await resolveOptions({ config })
  const protocol = url.startsWith("https:") ? https : http

  async function open(path, { method = "GET", body, headers, signal } = {}) {
    const standard = { authorization: `Bearer ${token}`, "content-type": "application/json" }
    const request = protocol.request(url + path, { method, ca, signal, headers: { ...standard, ...headers } })
    const [response] = await once(request.on("error", () => {}).end(JSON.stringify(body)), "response")
    return response
  }

  async function call(path, options) {
    const response = await open(path, options)
    return { status: response.statusCode, headers: response.headers, body: await json(response) }
  }

  /** This server's own copy. It rejects if the history has a gap. */
  async function log() {
    const entries = []
    for (let from = "1"; from !== undefined; ) {
      const { status, body } = await call(`/v1/log?stale=true&limit=1000&from=${from}`)
      if (status !== 200) throw new Error(body.detail)
      entries.push(...body.items)
      from = body.next
    }
    return entries
  }

  return { open, call, log }
}
