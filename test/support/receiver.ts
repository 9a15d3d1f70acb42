import { once } from "node:events"
import { createServer } from "node:http"
import { text } from "node:stream/consumers"

/** An HTTP server on loopback that records its calls. `answer` gives a status, and perhaps a value to send as JSON. */
export async function startReceiver(answer = (_call): [number, unknown?] => [200]) {
  const receiver = { calls: [], answer, url: "", close: () => server.close().closeAllConnections() }
  const server = createServer(async (request, response) => {
    const call = { path: request.url, headers: request.headers, body: await text(request) }
    const [status, json] = receiver.answer(call)
    receiver.calls.push({ ...call, status })
    response.writeHead(status).end(JSON.stringify(json))
  })
  await once(server.listen(0, "127.0.0.1"), "listening")
  receiver.url = `http://127.0.0.1:${server.address().port}`
  return receiver
}
