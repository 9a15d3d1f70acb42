import { hex } from "./stage.ts"

export function access(stage) {
  const rules = [{ resource: "services", verbs: ["get"] }]
  stage.lifeOf("Policy", { name: "viewer", rules }, { rules: [{ resource: "*", verbs: ["get"] }] })
  stage.lifeOf("User", { name: "ada", policies: ["viewer"] }, { email: "ada@example.com" })
  stage.lifeOf("ServiceAccount", { name: "ci", policies: ["viewer"] }, { policies: ["cast"] })
  stage.do("IssueToken", { name: "laptop", subjectId: "ada", kind: "refresh", secretHash: hex("1") })
  stage.do("RotateToken", { firstHash: hex("1"), spentHash: hex("1"), refreshHash: hex("2"), accessHash: hex("3") })
  stage.do("IssueToken", { name: "brief", subjectId: "ada", secretHash: hex("4") })
  stage.do("RevokeToken", { name: "brief" })
  stage.do("IssueJoinToken", { role: "agent", secretHash: hex("5"), lifetimeSeconds: 60 })
  stage.do("RevokeJoinToken", { name: "5".repeat(12) })
  stage.send("user:ada", { type: "ConfirmEpoch" })
}

export function configs(stage) {
  stage.lifeOf("Namespace", { name: "shop" }, { quota: { instances: 100 } })
  stage.lifeOf("Configmap", { name: "settings", data: { A: "1" } }, { data: { B: "2" }, labels: { team: "web" } })
  stage.do("RollbackConfigmap", { name: "settings" })
  stage.lifeOf("Secret", { name: "key", data: { KEY: "sealed" } }, { data: { KEY: "sealed again" } })
  stage.do("RevealSecret", { name: "key" })
  stage.lifeOf("Registry", { name: "own", registry: "registry.example.com" }, { auth: { token: "sealed" } })
  stage.do("RotateKey", { replaces: "", keyFingerprint: "second", wrapped: "wrapped" })
}

export function rotation(stage) {
  stage.lifeOf("SecretsEngine", { name: "own", type: "builtin" }, { labels: { team: "web" } })
  const db = { name: "db" }
  const rotation = { onRotate: [{ reloadServices: ["reader", "absent"] }] }
  const claim = () => stage.do("ClaimRotation", { ...db, revision: stage.row("secrets", "db").revision })
  stage.do("ApplySecret", { spec: { ...db, type: "dynamic", engine: { name: "own" }, rotation } })
  stage.do("FailRotation", { ...db, claim: claim(), message: "It broke." })
  stage.do("CompleteRotation", { ...db, claim: claim(), data: { password: "sealed" } })
  stage.do("ApplyService", { spec: { name: "reader", image: "app:1", secretMounts: [{ ...db, mountPath: "/db" }] } })
  stage.run()
  stage.do("RotateSecret", db)
  stage.do("CompleteRotation", { ...db, claim: claim(), data: { password: "sealed again" } })
  const [{ id, nodeId, reload }] = stage.live("reader")
  stage.do("ReportReload", { id, index: reload.index }, `node:${nodeId}`)
  stage.do("ApplySecret", { spec: { name: "fixed", type: "dynamic", engine: { name: "own" } } })
  stage.do("ApplySecret", { spec: { name: "fixed", data: { KEY: "sealed" } } })
}

export function alerts(stage) {
  const [name, logql] = ["errors", '{service="web"} |= "error"']
  stage.lifeOf("Channel", { name: "ops", url: "https://hooks.example.com/a" }, { type: "slack" })
  stage.do("TestChannel", { name: "ops" })
  stage.lifeOf("SavedView", { name, logql }, { pinned: true })
  stage.lifeOf("AlertRule", { name, logql, channels: ["ops"] }, { threshold: 5 })
  const rule = () => stage.state.alertRules.get(name)
  for (const to of ["pending", "ok", "firing", "ok"]) {
    const { id, generation, since } = rule()
    stage.do("JudgeAlert", { name, id, generation, since, to, value: 6 })
  }
  stage.do("SettleNotice", { name, noticeId: rule().outbox[0].id })
  stage.do("SettleNotice", { name, noticeId: rule().outbox[0].id, failure: "It answered 500." })
}

export function ingress(stage) {
  stage.lifeOf("Gateway", { name: "public", ports: [{ port: 80, protocol: "HTTP" }] }, { labels: { team: "web" } })
  const http = [{ destination: { service: "web", port: 80 } }]
  stage.do("ApplyRoute", { spec: { name: "brief", gateway: "public", hosts: ["brief.example.com"], http } })
  stage.do("DeleteRoute", { name: "brief" })
  for (const host of ["example.com", "www.example.com"])
    stage.do("ApplyRoute", { spec: { name: "site", gateway: "public", hosts: [host], http } })

  const directory = "https://acme.example.com/directory"
  const [good, bad] = ["www.example.com", "lost.example.com"].map((host) => ({ host, attempt: 1 }))
  stage.do("CreateAcmeAccount", { directory, key: "sealed" })
  for (const claim of [good, bad]) stage.do("OrderCertificate", { ...claim, directory })
  stage.do("PublishChallenge", { ...good, thumbprint: "thumbprint" })
  stage.do("StoreCertificate", { ...good, chain: "chain", key: "sealed", expiresAt: stage.now + 7_776_000_000 })
  stage.do("FailCertificate", { ...bad, message: "It does not resolve." })
  stage.do("DropCertificate", { host: bad.host })
}

export function packages(stage) {
  function upload(version) {
    const release = { version, os: "all", arch: "src", size: 100, checksum: `sha256:${hex("a")}` }
    stage.do("StartPackageUpload", { header: { metadata: { name: "tool", version }, release }, chunks: [hex("a")] })
    const name = `tool_${version}_all_src`
    return { name, uploadId: stage.state.packages.get(name).upload.id }
  }
  for (const version of ["1.0.0", "1.1.0"]) {
    const one = upload(version)
    stage.do("ReceivePackageChunk", { ...one, index: 0 })
    stage.do("FinishPackageUpload", { ...one, files: 1, unpackedSize: 200 })
  }
  stage.do("FailPackageUpload", { ...upload("2.0.0"), message: "Its checksum is wrong." })
  stage.do("DeletePackage", { name: "tool_1.0.0_all_src" })
}

export function archives(stage) {
  const namespace = "default"
  for (const digest of [hex("e"), hex("f")])
    stage.do("UploadArchive", { namespace, digest, blob: { digest, size: 100, key: "sealed" } })
  stage.do("ForgetArchive", { namespace, digest: hex("f") })
}

export function apps(stage) {
  for (const name of ["wiki", "brief"]) stage.do("PublishApp", { spec: { name, image: "app:1" } })
  stage.do("DeleteAppSpec", { name: "brief" })
}
