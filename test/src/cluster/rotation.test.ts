import { chmodSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import * as Result from "effect/Result"
import { expect, it, onTestFinished } from "vitest"
import { rotateSecrets } from "../../../src/cluster/rotation/runner.ts"
import { Ring, secretContext } from "../../../src/cluster/vault/ring.ts"
import { systemTime } from "../../../src/ports/time.ts"
import { World } from "../../../src/testing/world.ts"
import { removeDir, scratchDir } from "../../support/rune.ts"
import { until } from "../../support/until.ts"

it("asks a plugin again once the claim of a server that died has run out, and refuses that server's answer", async () => {
  const [world, ring, folder] = [new World(), Ring.create(), scratchDir()]
  onTestFinished(() => removeDir(folder))
  const [path, calls] = [join(folder, "plugin"), join(folder, "calls")]
  writeFileSync(path, `#!/bin/sh\necho >> ${calls}\necho "{\\"data\\": {\\"call\\": \\"$(grep -c '' ${calls})\\"}}"`)
  chmodSync(path, 0o755)
  world.submit({ type: "ApplySecretsEngine", spec: { name: "vendor", type: "plugin", path } })
  world.submit({ type: "ApplySecret", spec: { name: "db", type: "dynamic", engine: { name: "vendor" } } })
  const secret = () => world.state.secrets.get("default/db")

  /** Its waits are cut short, and it goes by the world's clock. */
  function lead(submit) {
    const server = { looks: 0 }
    const after = (ms, act) => systemTime.after(ms > 5_000 ? ms : 5, act)
    const stop = rotateSecrets({
      time: { ...systemTime, now: () => world.now, after },
      keys: { ringFor: () => ++server.looks && ring, ringOrThrow: () => ring },
      replica: {
        raft: { status: () => ({ leading: true, term: 1 }) },
        state: () => world.state,
        current: async () => Result.succeed(world.state),
        subscribe: () => () => {},
        submit,
      },
    })
    onTestFinished(stop)
    return Object.assign(server, { stop })
  }
  const commit = async ({ actor, command }) => Result.succeed(world.send(actor, command))
  const lost = []
  const first = lead((one) => (one.command.type === "ClaimRotation" ? commit(one) : new Promise(() => lost.push(one))))
  await until("the plugin has answered the first server", () => lost.length > 0)
  first.stop()

  const second = lead(commit)
  world.wait(89_000)
  await until("the second has looked a few times", () => second.looks > 3)
  expect([readFileSync(calls, "utf8"), secret().dynamic.failure]).toEqual(["\n", undefined])
  world.wait(1_000)
  await until("it gives the claim up", () => secret().dynamic.failure?.message.includes("may have asked the engine"))
  world.wait(30_000)
  await until("it has a version", () => secret().generation === 1)
  expect((await commit(lost[0])).success.refusal.reason).toBe("Conflict")
  expect(String(ring.open(secret().data.call, secretContext(secret(), "call")))).toBe("2")
})
