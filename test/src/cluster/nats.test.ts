import { spawn } from "node:child_process"
import { once } from "node:events"
import { mkdirSync, readFileSync, writeFileSync } from "node:fs"
import * as net from "node:net"
import * as tls from "node:tls"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Scope from "effect/Scope"
import { ulid } from "ulid"
import { expect, it, onTestFinished } from "vitest"
import { admit, peerOf, reissue, saveIdentity } from "../../../src/cluster/identity/index.ts"
import { generateKey, publicKeyOf } from "../../../src/cluster/identity/keys.ts"
import { makeLink } from "../../../src/cluster/link/link.ts"
import { connectNats } from "../../../src/cluster/nats/connect.ts"
import { dial } from "../../../src/cluster/nats/dial.ts"
import { findNatsServer } from "../../../src/cluster/nats/host.ts"
import { stop } from "../../../src/cluster/nats/process.ts"
import { superviseNats } from "../../../src/cluster/nats/supervise.ts"
import { startTimeOf } from "../../../src/contract/process-table.ts"
import { systemTime } from "../../../src/ports/time.ts"
import { describeWith } from "../../support/needs.ts"
import { until } from "../../support/until.ts"
import { DAY, failureOf, found, run, temporaryFolder } from "./support.ts"

const echo = { name: "echo", callers: "nodes" }

async function acquire(effect) {
  const scope = Scope.makeUnsafe()
  const release = () => run(Scope.close(scope, Exit.void))
  onTestFinished(release)
  return { ...(await run(Scope.provide(effect, scope))), release }
}

async function enrol(founder, role, address, validity = {}) {
  const node = { id: ulid(), name: `"${role}" $HOME\n`, role, address, ports: founder.ports, key: generateKey() }
  const terms = { occasion: "join", epoch: "epoch", roster: [], ...validity }
  const identity = { ...node, ...(await admit(founder, peerOf(node), publicKeyOf(node.key), terms)), apiNames: [] }
  return role === "server" ? run(reissue(identity)) : identity
}

const pidIn = (dataDir) => Number(readFileSync(`${dataDir}/nats/pid`, "utf8"))
const logOf = ({ dataDir }) => readFileSync(`${dataDir}/nats/nats.log`, "utf8")
const count = (text, phrase) => text.split(phrase).length - 1

async function startNode(identity, roster) {
  const node = { id: identity.id, identity, roster, dataDir: temporaryFolder() }
  if (identity.role === "server") node.supervisor = await acquire(superviseNats({ ...node }))
  node.nats = await acquire(connectNats({ identity: () => node.identity, servers: () => node.roster }))
  // The link trusts everyone here, so whatever is kept out is kept out by NATS.
  const entropy = { id: ulid, random: Math.random }
  node.link = makeLink({ self: node.id, wire: node.nats.wire, time: systemTime, entropy, roleOf: () => "server" })
  node.link.handle(echo, (request) => request)
  onTestFinished(() => node.link.close())
  return node
}

async function startCluster(serverCount, agentCount) {
  const identities = [await found()]
  for (let n = 2; n <= serverCount + agentCount; n++) {
    identities.push(await enrol(identities[0], n <= serverCount ? "server" : "agent", `127.0.71.${n}`))
  }
  const roster = identities.map(peerOf)
  const nodes = []
  for (const identity of identities) nodes.push(await startNode(identity, roster))
  for (const from of nodes) for (const to of nodes) await reaches(from, to)
  return nodes
}

const reaches = (from, to) =>
  until("a call gets through", async () => (await from.link.call(to.id, echo, true, { timeoutMs: 500 })).success)

async function update(node, roster) {
  node.roster = roster
  if (node.supervisor) await run(node.supervisor.update(node.identity, roster))
}

const dialing = (identity, server) => dial(() => identity, peerOf(server.identity), { reconnect: false })

async function connectAs(identity, server) {
  const connection = await run(dialing(identity, server))
  onTestFinished(() => connection.close())
  return connection
}

async function record(connection, subject) {
  const seen = []
  connection.subscribe(subject, {
    callback: (error, message) => seen.push(error ? error.code : `${message.subject} ${message.string()}`),
  })
  await connection.flush()
  return seen
}

/** Whether the route port takes this certificate, which it shows by answering a ping. */
async function routeAdmits({ identity: { address, ports } }, key, cert) {
  const plain = net.connect(ports.route, address).on("error", () => {})
  const socket = tls.connect({ socket: plain, key, cert, rejectUnauthorized: false })
  socket.write(`CONNECT {"name":"${ulid()}","cluster":"runelog"}\r\nPING\r\n`)
  try {
    for await (const chunk of socket) if (chunk.includes("PONG")) return true
  } catch {}
  return false
}

it("names the package when nats-server is missing", () => {
  expect(findNatsServer([temporaryFolder()]).failure.message).toMatch(/install nats-server/)
})

describeWith(["nats-server"], "NATS", () => {
  it("carries large calls between all nodes, and Raft between servers", async () => {
    const [first, second, , agent] = await startCluster(3, 1)
    const request = Buffer.alloc(8 * 1024 * 1024, "runelog")
    expect(request.equals((await agent.link.call(second.id, echo, request, { timeoutMs: 60_000 })).success)).toBe(true)
    const seen = await record(second.nats.connection, "raft.x")
    await until("Raft traffic crosses a route", () => {
      first.nats.connection.publish("raft.x", "vote")
      return seen.includes("raft.x vote")
    })
    expect(agent.nats.connection).toBeUndefined()
  })

  it("confines an agent to its own subjects", async () => {
    const [server, agent, other] = await startCluster(1, 2)
    const own = await connectAs(agent.identity, server)
    const forbidden = ["raft.>", "raft.x", ">", "*.*", "link.>", "link.*.*", `link.*.${other.id}`, "$SYS.>", "_INBOX.>"]
    for (const subject of forbidden) expect(await record(own, subject)).toEqual(["PERMISSIONS_VIOLATION"])

    const raft = await record(server.nats.connection, "raft.>")
    const links = await record(server.nats.connection, `link.*.${server.id}`)
    own.publish("raft.x", "forged")
    own.publish(`link.${other.id}.${server.id}`, "forged")
    own.publish(`link.${agent.id}.${server.id}`, "genuine")
    await until("the permitted message arrives", () => links.includes(`link.${agent.id}.${server.id} genuine`))
    expect([...raft, ...links].filter((line) => line.includes("forged"))).toEqual([])
  })

  it("publishes nothing on a reply subject that an agent names", async () => {
    const [server, agent] = await startCluster(1, 1)
    const raft = await record(await connectAs(server.identity, server), "raft.>")
    const own = await connectAs(agent.identity, server)
    const link = makeLink({
      self: agent.id,
      wire: {
        listen: (receive) => agent.nats.wire.listen(receive),
        send: (to, bytes) => own.publish(`link.${agent.id}.${to}`, bytes, { reply: "raft.x" }),
      },
      time: systemTime,
      entropy: { id: ulid, random: Math.random },
      roleOf: () => "server",
    })
    onTestFinished(() => link.close())
    await reaches({ link }, server)
    own.publish(`link.${agent.id}.nobody`, "", { reply: "raft.x" })
    await own.flush()
    server.nats.connection.publish("raft.x", "last")
    await until("the marker arrives", () => raft.length > 0)
    expect(raft).toEqual(["raft.x last"])
  })

  it("admits only servers at the route port", async () => {
    const [server, agent] = await startCluster(1, 1)
    expect(await routeAdmits(server, server.identity.key, server.identity.routeCertificate)).toBe(true)
    expect(await routeAdmits(server, agent.identity.key, agent.identity.certificate)).toBe(false)
    expect(await routeAdmits(server, undefined, undefined)).toBe(false)
  })

  it("lets in an agent that started first, and locks it out once removed", async () => {
    const founder = await found()
    const identity = await enrol(founder, "agent", "127.0.71.2")
    const agent = await startNode(identity, [peerOf(founder)])
    const server = await startNode(founder, [])
    await until("the agent is turned away", () => logOf(server).includes("TLS handshake error"))
    await update(server, [peerOf(founder), peerOf(identity)])
    await reaches(agent, server)

    const open = await connectAs(identity, server)
    await update(server, [peerOf(founder)])
    await until("its connection is closed", () => open.isClosed())
    await failureOf(dialing(identity, server))
  })

  it("locks out a removed server although it holds the CA keys, without a restart", async () => {
    const [first, second, removed] = await startCluster(3, 0)
    const pids = [first, second].map(({ dataDir }) => pidIn(dataDir))
    const closures = () => count(logOf(removed), "Router connection closed")
    const before = closures()
    for (const node of [first, second]) await update(node, [first.identity, second.identity].map(peerOf))
    for (const node of [first, second]) await until("it reloads", () => logOf(node).includes("Reloaded server"))
    await until("both routes are closed", () => closures() >= before + 2)

    for (const node of [first, second]) {
      expect((await removed.link.call(node.id, echo, true, { timeoutMs: 1500 })).failure.reason).toBe("Timeout")
    }
    const forged = await run(reissue({ ...removed.identity, id: second.id, key: generateKey() }))
    for (const identity of [removed.identity, forged]) {
      await failureOf(dialing(identity, first))
      expect(await routeAdmits(first, identity.key, identity.routeCertificate)).toBe(false)
    }
    await reaches(first, second)
    expect([first, second].map(({ dataDir }) => pidIn(dataDir))).toEqual(pids)
  })

  it("does not route to a server at a listed address that has another key", async () => {
    const founder = await found()
    const listed = await enrol(founder, "server", "127.0.71.2")
    const usurper = await run(reissue({ ...listed, key: generateKey() }))
    // The usurper cannot find the founder, so the only route attempted is the founder's own.
    await startNode(usurper, [{ ...peerOf(founder), address: "127.0.71.9" }])
    const server = await startNode(founder, [peerOf(listed)])
    await until("its key is refused", () => logOf(server).includes("not pinned"))
  })

  it("is refused by an agent when its key is not the server's", async () => {
    const founder = await found()
    const agent = await enrol(founder, "agent", "127.0.71.2")
    await startNode(await run(reissue({ ...founder, key: generateKey() })), [peerOf(agent)])
    expect((await failureOf(dialing(agent, { identity: founder }))).message).toContain("not that of server")
  })

  it("renews certificates without dropping a connection, and shows them on the next", async () => {
    const [server, second] = await startCluster(2, 0)
    const expired = await enrol(server.identity, "agent", "127.0.71.3", { now: Date.now() - 200 * DAY })
    const roster = [...server.roster, peerOf(expired)]
    const agent = await startNode(expired, roster)
    const open = await connectAs(server.identity, server)
    for (const node of [server, second]) {
      node.identity = await run(reissue(node.identity))
      await update(node, roster)
      await until("it reloads", () => logOf(node).includes("Reloaded server"))
    }
    await open.flush()
    await failureOf(dialing(expired, server))
    const terms = { occasion: "renewal", epoch: "epoch", roster }
    agent.identity = { ...expired, ...(await admit(server.identity, peerOf(expired), publicKeyOf(expired.key), terms)) }
    await reaches(agent, second)
  })

  it("keeps a server's connection through expiry, renewal and a killed NATS", async () => {
    const [server, agent] = await startCluster(1, 1)
    const seen = await record(server.nats.connection, "raft.x")
    const valid = server.identity
    server.identity = await run(reissue(valid, { now: Date.now() - 200 * DAY }))
    const pid = pidIn(server.dataDir)
    process.kill(pid, "SIGKILL")
    await until("the expired certificate is refused repeatedly", () => count(logOf(server), "has expired") >= 3)
    server.identity = valid
    await reaches(agent, server)
    expect(pidIn(server.dataDir)).not.toBe(pid)
    const publisher = await connectAs(valid, server)
    publisher.publish("raft.x", "again")
    await until("the old subscription delivers", () => seen.includes("raft.x again"))
  })

  it("moves an agent off a server that is gone, frozen, or cut off from the others", async () => {
    const [first, second, third, agent] = await startCluster(3, 1)
    const everyone = agent.roster
    await update(agent, [peerOf(third.identity)])
    await update(third, [third.identity, agent.identity].map(peerOf))
    await until(
      "the third is cut off",
      async () => (await first.link.call(third.id, echo, 1, { timeoutMs: 500 })).failure,
    )
    await reaches(agent, third)
    await update(agent, everyone)
    await reaches(agent, first)

    await update(agent, [peerOf(second.identity)])
    await first.supervisor.release()
    await reaches(agent, second)
    await update(agent, everyone)
    const pid = pidIn(second.dataDir)
    process.kill(pid, "SIGSTOP")
    try {
      await reaches(agent, third)
    } finally {
      process.kill(pid, "SIGCONT")
    }
  })

  it("remakes the routes of a server that was frozen", async () => {
    const [first, second] = await startCluster(2, 0)
    const pid = pidIn(second.dataDir)
    process.kill(pid, "SIGSTOP")
    try {
      await until("the route is given up", () => logOf(first).includes("Stale Connection"))
    } finally {
      process.kill(pid, "SIGCONT")
    }
    await reaches(first, second)
  })

  it("restarts for a new address, which a reload cannot change", async () => {
    const [server] = await startCluster(1, 0)
    server.identity = await run(reissue(server.identity, { address: "127.0.71.8" }))
    await update(server, [])
    await until("it listens there", () => connectAs(server.identity, server))
  })

  it("adopts the NATS of a killed node, gives it the present roster, and stops it in the end", async () => {
    const dataDir = temporaryFolder()
    const identity = await found()
    await run(saveIdentity(dataDir, identity))
    onTestFinished(() => run(stop(`${dataDir}/nats`)))
    const node = spawn(process.execPath, ["--import", "tsx", `${import.meta.dirname}/supervisor.ts`, dataDir])
    onTestFinished(() => void node.kill("SIGKILL"))
    await once(node.stdout, "data")
    node.kill("SIGKILL")
    await once(node, "exit")

    const pid = pidIn(dataDir)
    const agent = await enrol(identity, "agent", "127.0.71.2")
    const { release } = await acquire(superviseNats({ dataDir, identity, roster: [peerOf(agent)] }))
    expect(pidIn(dataDir)).toBe(pid)
    await connectAs(agent, { identity })
    await release()
    expect(startTimeOf(pid)).toBeUndefined()
  })

  it("leaves alone a process that has taken the recorded pid", async () => {
    const bystander = spawn("cat")
    onTestFinished(() => void bystander.kill())
    const dataDir = temporaryFolder()
    mkdirSync(`${dataDir}/nats`)
    writeFileSync(`${dataDir}/nats/pid`, `${bystander.pid}\n`)
    writeFileSync(`${dataDir}/nats/start-time`, "an earlier boot/1\n")
    await (await acquire(superviseNats({ dataDir, identity: await found(), roster: [] }))).release()
    expect(startTimeOf(bystander.pid)).toBeDefined()
  })

  it("names a busy port", async () => {
    const identity = await found()
    const squatter = net.createServer().listen(identity.ports.route, identity.address)
    onTestFinished(() => void squatter.close())
    await once(squatter, "listening")
    const { message } = await failureOf(
      Effect.scoped(superviseNats({ dataDir: temporaryFolder(), identity, roster: [] })),
    )
    expect(message).toContain("127.0.71.1:7865: the port is in use")
  })
})
