import { afterAll, afterEach, beforeAll, expect, it } from "vitest"
import { describeWith } from "../../support/needs.ts"
import { until } from "../../support/until.ts"
import { boot, host, leavesNothing, script, setUp } from "./docker-node.ts"

describeWith(["root", "dockerd", "busybox", "ip"], "tasks in a container", () => {
  beforeAll(setUp)
  afterEach(leavesNothing)
  afterAll(() => host?.destroy())

  it("run as their user in their directory, and a restart of rune neither repeats nor overlaps them", async () => {
    const tasks = [
      { name: "who", onStartup: true, user: "2048", workingDir: "/tmp", script: "echo $(id -u) $PWD" },
      { name: "once", onStartup: true, script: "echo once >> /marks" },
      {
        name: "long",
        intervalSeconds: 1,
        dependsOn: ["once"],
        script: "echo in >> /marks; until rm /go 2>/dev/null; do sleep 0.1; done; echo out >> /marks",
      },
      { name: "beat", intervalSeconds: 1, script: "echo beat" },
    ]
    const first = boot()
    const { id, containerId } = await first.run(
      script("trap exit TERM; touch /marks; tail -n +1 -f /marks & wait", { tasks }),
    )
    await first.isReady(id)
    expect(await first.output(id, { task: "who" })).toEqual(["2048 /tmp"])
    await until("the long task runs", async () => (await first.output(id)).includes("in"))
    first.die()

    const second = boot(first.cluster)
    await until("its instants have come again", async () => (await second.output(id, { task: "beat" })).length >= 3)
    expect(await second.output(id)).toEqual(["once", "in"])
    const release = await second.runtime.attach({ id, whereabouts: { containerId } }, { argv: ["touch", "/go"] })
    await release.success.exited
    await until("it runs again", async () => (await second.output(id)).length === 4)
    expect(await second.output(id)).toEqual(["once", "in", "out", "in"])
  })
})
