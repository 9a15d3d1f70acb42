import { once } from "node:events"
import { connect } from "node:http2"
import { join } from "node:path"
import { removeDir, scratchDir } from "../../test/support/rune.ts"
import { drive, freshSerials, type Run, SERIAL, send, serialText } from "../load.ts"
import { leaderAmong, peerServer, type System, specOf, whenLed } from "./system.ts"

const VALUE = Buffer.from(JSON.stringify(specOf(serialText(0))))

function start(): Promise<System> {
  const home = scratchDir()
  const hosts = [1, 2, 3].map((at) => `127.0.71.${at}`)
  const founders = hosts.map((host) => `${host}=http://${host}:2380`).join(",")
  const servers = hosts.map((host) => {
    const [url, peerUrl] = [`http://${host}:2379`, `http://${host}:2380`]
    return peerServer(url, "etcd", [
      ...["--name", host, "--data-dir", join(home, host), "--initial-cluster", founders],
      ...["--listen-client-urls", url, "--advertise-client-urls", url],
      ...["--listen-peer-urls", peerUrl, "--initial-advertise-peer-urls", peerUrl],
    ])
  })
  const post = (path: string, body: object) => ({ method: "POST", path: `/v3/${path}`, body: JSON.stringify(body) })
  const leader = () =>
    leaderAmong(servers, async ({ url }) => {
      const { leader, header } = await send(url, post("maintenance/status", {}))
      return leader === header.member_id
    })
  const everyKey = post("kv/range", { key: "AA==", range_end: "AA==", count_only: true })
  // Keys are in base64, which any twelve digits are.
  return whenLed({
    name: "etcd",
    servers,
    write: post("kv/put", { key: SERIAL, value: VALUE.toString("base64") }),
    read: post("kv/range", { key: SERIAL }),
    leader,
    stored: async () => Number((await send((await leader()).url, everyKey)).count ?? 0),
    async destroy() {
      await Promise.all(servers.map((server) => server.crash()))
      removeDir(home)
    },
  })
}

export const etcd = { needs: ["etcd"], start }

/** A gRPC frame with a PutRequest: field 1 is the key, and field 2 the value, whose length takes two bytes. */
function putRequest(key: string): Buffer {
  const valueHead = [0x12, 0x80 | (VALUE.length & 0x7f), VALUE.length >> 7]
  const frame = Buffer.concat([
    Buffer.of(0, 0, 0, 0, 0, 0x0a, key.length),
    Buffer.from(key),
    Buffer.from(valueHead),
    VALUE,
  ])
  frame.writeUInt32BE(frame.length - 5, 1)
  return frame
}

/** On bare HTTP/2: `h2load` can send only one key, and etcd's client for Node is slower than etcd. */
export async function putsOverGrpc(url: string, inFlight: number, seconds: number): Promise<Run> {
  const session = connect(url)
  const headers = { ":method": "POST", ":path": "/etcdserverpb.KV/Put", "content-type": "application/grpc" }
  await once(session, "connect")
  const put = () =>
    new Promise((resolve, reject) => {
      const stream = session.request(headers).on("error", reject).on("close", resolve)
      stream.resume().end(putRequest(serialText(freshSerials())))
    })
  return drive(inFlight, { seconds }, put).finally(() => session.close())
}
