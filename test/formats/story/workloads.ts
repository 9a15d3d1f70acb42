import { hex } from "./stage.ts"

const DONE = { status: "Exited", reason: "Exited", exitCode: 0 }
const DIGEST = `sha256:${hex("d")}`

const service = (name, more = {}) => ({ name, image: "app:1", ...more })
const job = (name, more = {}) => ({ name, template: { image: "app:1" }, ...more })

export function services(stage) {
  const web = { name: "web" }
  const ports = [{ name: "http", port: 80 }]
  const spec = service("web", { ports, envFrom: ["configmap:settings"], expose: { port: "http", host: "example.org" } })
  stage.do("ApplyService", { spec })
  const steps = [{ stage: "pull", status: "Succeeded", attempt: 1, durationMs: 5 }]
  stage.report(stage.live("web")[0], { imageDigest: DIGEST, steps })
  stage.run()
  stage.do("StartExec", { ...web, exec: { command: ["sealed"] } })
  stage.do("StartPortForward", { ...web, ports: [80] })
  stage.do("ScaleService", { ...web, scale: 2, gradual: { intervalSeconds: 1 } })
  stage.run()
  stage.do("PatchConfigmap", { name: "settings", data: { A: "3" } })
  stage.run()
  stage.do("RestartService", web)
  stage.run()
  const [{ name, nodeId }] = stage.live("web")
  stage.do("MoveInstance", { name, to: nodeId === "n1" ? "n2" : "n1" })
  stage.run()
  for (const image of ["app:bad", "app:bad", "app:2"]) {
    stage.do("ApplyService", { spec: { ...spec, image, scale: 2 } })
    stage.run()
  }

  const troubled = [
    service("crashing", { image: "app:bad" }),
    service("picky", { affinity: { required: ["disk=tape"] } }),
    service("waiting", { dependencies: [{ service: "absent", timeoutSeconds: 5 }] }),
    service("busy", { resources: { cpu: { request: "100m" } }, autoscale: { max: 2, target: "50%", cooldown: "5s" } }),
  ]
  stage.usageOf = () => ({ cpu: 100, memory: 0 })
  stage.do("Cast", { services: troubled })
  stage.run(8)
  stage.do("Cast", { services: troubled })
  stage.do("DeleteService", { name: "crashing" })
  stage.run(60)
  for (const one of ["picky", "waiting", "busy"]) stage.do("DeleteService", { name: one })
  stage.run()
}

export function jobs(stage) {
  const finish = (name, ending = DONE) => stage.end(stage.live(name)[0], ending)
  const migrate = (image) => ({ spec: job("migrate", { template: { image } }) })
  stage.do("ApplyJob", migrate("app:1"))
  stage.do("ApplyService", { spec: service("api", { dependencies: ["job:migrate"] }) })
  stage.report(stage.live("migrate")[0], { imageDigest: DIGEST })
  stage.start(stage.live("migrate")[0])
  finish("migrate", { status: "Failed", reason: "Exited", exitCode: 1 })
  for (const image of ["app:1", "app:2"]) {
    stage.do("ApplyJob", migrate(image))
    finish("migrate")
  }
  stage.do("ApplyJob", migrate("app:1"))

  stage.do("ApplyJob", { spec: job("report", { schedule: "@every 1m" }) })
  stage.run(130)
  stage.do("StopJob", { name: "report" })
  stage.do("DeleteJob", { name: "report" })
  stage.run()
}

export function functions(stage) {
  const spec = { runtime: "shell", code: { inline: "true" }, networkPolicy: { allow: [{ host: "api.example.com" }] } }
  stage.lifeOf("Function", { name: "hook", spec }, { labels: { team: "web" } })
  stage.do("RefreshFunction", { name: "hook", addresses: { "api.example.com": ["192.0.2.9"] } })
  const runs = ["Succeeded", "Failed", "TimedOut"].map((status) => {
    const name = `hook-${stage.do("InvokeFunction", { name: "hook", input: { digest: hex("c"), size: 2 } })}`
    stage.run(1)
    stage.do("EndFunctionRun", { name, status, durationMs: 5 }, `node:${stage.row("functionRuns", name).nodeId}`)
    return name
  })
  stage.do("DeleteFunctionRun", { name: runs[2] })
}

export function volumes(stage) {
  stage.lifeOf("StorageClass", { name: "fast", driver: "local" }, { reclaimPolicy: "delete" })
  stage.lifeOf("Volume", { name: "shared", size: "1Gi" }, { size: "2Gi" })
  const mounting = (name, more) =>
    service(name, { volumes: [{ name: "data", mountPath: "/data", claimTemplate: { size: "1Gi", ...more } }] })
  const data = { name: "data-db-0" }
  const home = () => stage.row("volumes", data.name).nodeId
  const elsewhere = () => ({ ...data, to: home() === "n1" ? "n2" : "n1" })

  const db = mounting("db", { storageClassName: "fast", snapshotSchedule: { cron: "0 0 1 6 *", retention: 1 } })
  stage.do("ApplyService", { spec: { ...db, initSteps: [{ name: "seed", image: "app:1", command: "true" }] } })
  while (stage.duties().length > 0) stage.step()
  stage.report(stage.live("db")[0], { steps: [{ stage: "init:seed", status: "Succeeded", attempt: 1, durationMs: 5 }] })
  stage.run()
  stage.do("CreateSnapshot", { name: "broken", sourceVolume: data.name })
  const { id } = stage.row("snapshots", "broken")
  stage.do("ReportSnapshot", { name: "broken", id, outcome: { message: "The disk is full." } }, `node:${home()}`)
  stage.do("DeleteSnapshot", { name: "broken" })
  stage.do("CreateSnapshot", { name: "monday", sourceVolume: data.name })
  stage.run()
  stage.do("RestoreVolume", { name: "copy", snapshot: "monday" })
  stage.do("MoveVolume", elsewhere())
  stage.do("CancelVolumeMove", data)
  stage.run()
  stage.do("MoveVolume", elsewhere())
  stage.run()

  stage.do("ApplyService", { spec: { ...mounting("cache", { reclaimPolicy: "retain" }), scale: 2 } })
  const { handle, nodeId } = stage.row("volumes", "data-cache-0")
  stage.do(
    "ReportVolume",
    { name: "data-cache-0", handle, outcome: { message: "The disk is full." } },
    `node:${nodeId}`,
  )
  stage.do("RetryVolume", { name: "data-cache-0" })
  stage.do("ScaleService", { name: "cache", scale: 0 })
  stage.run()
  stage.do("DetachVolume", { name: "data-cache-1" })
  stage.do("DeleteService", { name: "cache" })
  stage.do("ApplyService", { spec: service("queue", { imageVolumes: { keepAs: "queue" } }) })
  const [queue] = stage.live("queue")
  stage.do("ReportImageVolumes", { id: queue.id, paths: ["/data"] }, `node:${queue.nodeId}`)
  stage.run()
}

export function releases(stage) {
  function deploy(name, resources, more = {}) {
    stage.do("CastRelease", { name, resources, prune: true, ...more })
    stage.run()
  }
  const configmaps = ["used", "unused"].map((name) => ({ name, data: { A: "1" } }))
  deploy("blog", { configmaps, services: [service("blog")] }, { values: "sealed", valueNames: ["tag"] })
  stage.do("RevealReleaseValues", { name: "blog", revision: 1 })
  stage.do("ApplyService", { spec: service("user", { envFrom: ["configmap:used"] }) })
  deploy("blog", { services: [service("blog", { image: "app:2" })] }, { resetValues: true })

  const [namespace, name] = ["shop", "till"]
  deploy(name, { services: [service(name, { namespace, scale: 2 })] }, { namespace })
  const resources = { services: [service(name, { namespace, image: "app:bad" })] }
  stage.do("CastRelease", { namespace, name, resources, atomic: true })
  stage.do("ApplyNamespace", { spec: { name: namespace, quota: { instances: 1 } } })
  stage.run()
  for (const purge of [false, true]) {
    stage.do("UninstallRelease", { namespace, name, purge })
    stage.run()
  }
}

/** A rollback returns a job, a function and a service to the images and packages that they ran, until a cast is forced. */
export function pins(stage) {
  const resources = (word) => ({
    jobs: [job("backfill", { template: { image: "app:1", args: [word] } })],
    services: [service("tooled", { args: [word], packages: [{ name: "tool" }] })],
    functions: [{ name: "mail", spec: { runtime: "shell", code: { inline: word } } }],
  })
  for (const [word, imageDigest] of Object.entries({ one: DIGEST, two: `sha256:${hex("e")}` })) {
    stage.do("CastRelease", { name: "tools", resources: resources(word) })
    const run = `mail-${stage.do("InvokeFunction", { name: "mail" })}`
    for (const one of stage.chores()) stage.report(one, { imageDigest })
    stage.run(2)
    stage.do("EndFunctionRun", { name: run, status: "Succeeded" }, `node:${stage.row("functionRuns", run).nodeId}`)
    stage.end(stage.live("backfill")[0], DONE)
    stage.run()
  }
  stage.do("RollbackRelease", { name: "tools" })
  stage.do("Cast", { ...resources("one"), force: true, tag: "v1" })
  stage.run()
}
