import { once } from "node:events"
import { connect } from "node:net"

export interface Run {
  readonly perSecond: number
  readonly latenciesMs: readonly number[]
}

/** Makes `count` calls in all, each worker one at a time. */
export async function drive(workers: readonly (() => Promise<unknown>)[], count: number): Promise<Run> {
  const latenciesMs: number[] = []
  const startedAt = performance.now()
  let left = count
  await Promise.all(
    workers.map(async (call) => {
      while (left-- > 0) {
        const sentAt = performance.now()
        await call()
        latenciesMs.push(performance.now() - sentAt)
      }
    }),
  )
  return { perSecond: count / ((performance.now() - startedAt) / 1000), latenciesMs }
}

export interface Caller {
  /** Rejects unless the answer has this status. */
  call(method: string, path: string, body: string, status: number): Promise<void>
  close(): void
}

/** One keep-alive connection. Node's own client would take a quarter of the cores that the servers need. */
export async function openCaller(url: string, token: string): Promise<Caller> {
  const { hostname, port, host } = new URL(url)
  const socket = connect({ host: hostname, port: Number(port), noDelay: true }).setEncoding("latin1")
  await once(socket, "connect")
  let received = ""
  let settle = (_answer: string): void => {}
  socket.on("error", (error) => settle(error.message))
  socket.on("data", (text) => {
    received += text
    const bodyAt = received.indexOf("\r\n\r\n") + 4
    if (bodyAt < 4 || received.length < bodyAt + Number(/content-length: (\d+)/i.exec(received)?.[1])) return
    const answer = received
    received = ""
    settle(answer)
  })
  return {
    call: (method, path, body, status) =>
      new Promise((resolve, reject) => {
        settle = (answer) => (answer.startsWith(`HTTP/1.1 ${status}`) ? resolve() : reject(new Error(answer)))
        const headers = `host: ${host}\r\nauthorization: Bearer ${token}\r\ncontent-type: application/json`
        socket.write(`${method} ${path} HTTP/1.1\r\n${headers}\r\ncontent-length: ${body.length}\r\n\r\n${body}`)
      }),
    close: () => void socket.destroy(),
  }
}
