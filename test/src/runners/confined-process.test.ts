import { execFileSync, spawnSync } from "node:child_process"
import { existsSync, mkdirSync, readFileSync, readlinkSync, statfsSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { afterAll, beforeAll, expect, it, onTestFinished } from "vitest"
import { startTimeOf } from "../../../src/contract/process-table.ts"
import { systemTime } from "../../../src/ports/time.ts"
import { pressureOn } from "../../../src/runners/disks.ts"
import { Folders } from "../../../src/runners/folders.ts"
import { allowanceOf } from "../../../src/runners/limits.ts"
import { Cgroup } from "../../../src/runners/process/cgroups.ts"
import { makeProcessRuntime } from "../../../src/runners/process/runtime.ts"
import { compileFilter } from "../../../src/runners/process/seccomp.ts"
import { makeRunner } from "../../../src/runners/runner.ts"
import { describeWith } from "../../support/needs.ts"
import { removeDir, scratchDir } from "../../support/rune.ts"
import { until } from "../../support/until.ts"
import { FakeRuntime } from "./fakes.ts"
import { FakeCluster, FakeVault, gather, instanceOf, never, probeOf } from "./support.ts"

describeWith(["root", "scmp_sys_resolver"], "a confined process", () => {
  const cluster = new FakeCluster()
  const vault = new FakeVault()
  let dir: string
  let folders: Folders
  let runner: ReturnType<typeof makeRunner>
  let lacks: Record<string, string>

  function boot() {
    const time = systemTime
    const runtimes = { container: new FakeRuntime(), process: makeProcessRuntime({ folders, time }) }
    const onAvailability = (unavailable) => (lacks = unavailable)
    runner = makeRunner({ view: cluster.view, submit: cluster.submit, time, vault, runtimes, onAvailability })
    runtimes.container.sync()
    cluster.confirm()
  }

  beforeAll(() => {
    dir = scratchDir()
    execFileSync("chmod", ["755", dir])
    folders = new Folders(dir)
    boot()
  })
  afterAll(async () => {
    await runner.stopWorkloads()
    runner.close()
    removeDir(dir)
  })

  const place = (text, { securityContext, ...template } = {}) =>
    cluster.put(instanceOf({ process: { command: "sh", args: ["-c", text], securityContext }, ...template }))
  const field = (id, name) => until(`${id} has ${name}`, () => cluster.instances.get(id)[name])
  const output = (id, query = {}) => gather(runner.output(id, query, never)).done
  const printedBy = async (id) => (await field(id, "ending")) && output(id)
  const secretAt = (mountPath) => ({
    inputs: vault.hold({ secrets: { db: { pass: "planted" } } }),
    secretMounts: [{ name: "db", mountPath, items: [{ key: "pass", path: "in/pass" }] }],
  })

  it("has its user, capabilities, ulimits and exact environment, under its own pid", async () => {
    const id = place(
      "echo $$ $(id -un) $(id -g) $USER $(ulimit -Sn) $(ulimit -Hn); grep CapEff /proc/$$/status; touch here && tr '\\0' '\\n' < /proc/$$/environ",
      {
        securityContext: { user: "nobody", group: "4242", capabilities: ["cap_net_bind_service"] },
        ulimits: { nofile: { soft: 100, hard: 200 } },
        env: { "a.b": "$c 'd' \\e", "-i": "" },
      },
    )
    const [first, capabilities, ...variables] = await printedBy(id)
    expect(first).toBe(`${cluster.instances.get(id).whereabouts.pid} nobody 4242 nobody 100 200`)
    expect(capabilities).toBe("CapEff:\t0000000000000400")
    expect(variables).toEqual(expect.arrayContaining(["a.b=$c 'd' \\e", "-i="]))
    expect(variables.filter((variable) => /^(V\d+|PWD|OLDPWD)=/.test(variable))).toEqual([])
  })

  it("alone sees its mounts, which are in memory, outlast rune, and go with it", async () => {
    const mountPath = join(dir, "it's $here")
    const id = place('cat "$AT/in/pass"; echo; exec sleep 600', {
      ...secretAt(mountPath),
      env: { AT: mountPath },
      securityContext: { user: "nobody" },
      health: { readiness: probeOf({ type: "exec", command: ["grep", "-q", "planted", `${mountPath}/in/pass`] }) },
    })
    await field(id, "ready")
    expect(await until("it has printed", async () => (await output(id))[0])).toBe("planted")
    const store = readlinkSync(folders.path(id, "process-mounts"))
    const stranger = spawnSync("cat", [join(store, "0/in/pass")], { uid: 65534, encoding: "utf8" })
    expect([existsSync(join(mountPath, "in")), statfsSync(store).type]).toEqual([false, 0x01021994])
    expect(stranger.stderr).toContain("Permission denied")
    expect(readFileSync(folders.path(id, "process.json"), "utf8")).not.toContain("planted")
    runner.close()
    boot()
    expect(await until("it is probed", () => runner.health(id)?.checks[0])).toMatchObject({ success: true })
    cluster.change(id, { stopRequested: true })
    await field(id, "ending")
    expect(existsSync(store)).toBe(false)
  })

  it("cannot write outside its own folder under readOnlyFS, nor undo that as root", async () => {
    const tries = [`touch ${dir}/file`, `touch ${dir}/ro/file`, `mount -o remount,bind,rw ${dir}/ro`, "touch own"]
    const id = place(tries.map((text) => `${text} 2>/dev/null && echo yes || echo no`).join(";"), {
      ...secretAt(join(dir, "ro")),
      securityContext: { readOnlyFS: true },
    })
    expect(await printedBy(id)).toEqual(["no", "no", "no", "yes"])
  })

  it("is killed at its memory limit, and leaves no cgroup", async () => {
    const resources = { memory: { limit: "16Mi" }, cpu: { limit: "900m" } }
    const id = place("grep -c rune- /proc/self/cgroup; exec dd if=/dev/zero of=/dev/null bs=200M count=1", {
      resources,
    })
    expect(await field(id, "ending")).toMatchObject({ reason: "OutOfMemory", exitCode: 137 })
    const left = () => ["", "memory", "cpu"].some((tree) => existsSync(join("/sys/fs/cgroup", tree, `rune-${id}`)))
    await until("the cgroup is gone", () => !left())
  })

  it.each([
    [{ securityContext: { user: "no-such-user" } }, 'no user "no-such-user"'],
    [{ securityContext: { capabilities: ["FLYING"] } }, "flying"],
    [{ ulimits: { nofile: Number.MAX_SAFE_INTEGER } }, "NOFILE"],
  ])("does not start without %j", async (template, hint) => {
    const id = place("echo ran", template)
    expect(await field(id, "ending")).toMatchObject({ reason: "LaunchFailed", message: expect.stringContaining(hint) })
    expect(await output(id)).toEqual([])
  })

  it("gets its stop signal", async () => {
    const id = place("trap 'echo got INT; exit' INT; echo up; while :; do sleep 0.05; done", {
      stopSignal: "SIGINT",
      restartPolicy: "Never",
    })
    await until("it has printed", async () => (await output(id)).length)
    cluster.change(id, { stopRequested: true })
    expect(await printedBy(id)).toEqual(["up", "got INT"])
  })

  it("keeps its exit code while rune is away, as do its init steps, which run once", async () => {
    const awaiting = (file) => `until [ -e ${file} ]; do sleep 0.02; done`
    const init = {
      name: "one",
      command: "sh",
      args: ["-c", `echo $$; ${awaiting("first")}`],
      restartPolicy: "OnFailure",
    }
    const id = place(`echo $$; ${awaiting("second")}`, { restartPolicy: "OnFailure", initSteps: [init] })
    for (const [file, query] of [
      ["first", { initStep: "one" }],
      ["second", {}],
    ]) {
      const pid = Number(await until("it has printed", async () => (await output(id, query))[0]))
      runner.close()
      writeFileSync(folders.path(id, `work/${file}`), "")
      await until("it has ended", () => startTimeOf(pid) === undefined)
      boot()
    }
    expect(await field(id, "ending")).toMatchObject({ status: "Exited", exitCode: 0 })
    expect(await output(id, { initStep: "one" })).toHaveLength(1)
  })

  it("has a probe that hangs killed, and is then stopped as unhealthy", async () => {
    const liveness = probeOf({ type: "exec", command: ["sleep", "600"], timeoutSeconds: 1, failureThreshold: 1 })
    const id = place("exec sleep 600", { health: { liveness } })
    expect((await field(id, "ending")).message).toBe("The liveness probe failed: no answer within 1s.")
  })

  it("has its system calls filtered, or else is not started", async () => {
    const id = place("mkdir new 2>&1", { securityContext: { user: "nobody", deniedSyscalls: ["mkdir", "mkdirat"] } })
    const said = [...(await printedBy(id)), cluster.instances.get(id).ending.message].join()
    expect(said).toContain(lacks.processSyscalls ?? "Operation not permitted")
  })

  it("gets a filter that the kernel honours", async () => {
    const prctl = execFileSync("scmp_sys_resolver", ["prctl"], { encoding: "utf8" }).trim()
    const load = `$/ = undef; $f = <STDIN>; syscall(${prctl}, 22, 2, pack("S x6 P", length($f) / 8, $f)) == 0 or die`
    const tryAll = 'syswrite STDOUT, join " ", mkdir("new") + 0, chdir(".") + 0'
    const under = async (allowed, denied) =>
      execFileSync("perl", ["-e", `${load}; ${tryAll}`], {
        input: await compileFilter(allowed, denied),
        cwd: dir,
        encoding: "utf8",
      })
    expect(await under([], ["mkdir", "mkdirat"])).toBe("0 1")
    expect(await under(["mkdir", "mkdirat", "write", "exit_group"], [])).toBe("1 0")
    await expect(compileFilter([], ["no_such_call"])).rejects.toThrow('no system call "no_such_call"')
  })

  it("makes a disk count as pressed until it has room to spare", async () => {
    const disk = join(dir, "disk")
    mkdirSync(disk)
    execFileSync("mount", ["-t", "tmpfs", "-o", "size=1000k", "none", disk])
    onTestFinished(() => void execFileSync("umount", [disk]))
    let pressure: string | undefined
    const history = []
    for (const kilobytes of [880, 920, 880, 800]) {
      writeFileSync(join(disk, "file"), Buffer.alloc(kilobytes * 1024))
      pressure = await pressureOn([disk], pressure)
      history.push(pressure?.includes(disk) ?? false)
    }
    expect(history).toEqual([false, true, true, false])
  })
})

it("writes limits in the terms of cgroup v2", () => {
  const root = scratchDir()
  onTestFinished(() => removeDir(root))
  const file = (name) => join(root, "rune-one", name)
  mkdirSync(file(""))
  writeFileSync(join(root, "cgroup.controllers"), "cpu memory")
  writeFileSync(file("memory.swap.max"), "max")
  const cgroup = new Cgroup("one", root)
  cgroup.create(allowanceOf({ cpu: { request: "1", limit: "1500m" }, memory: { request: "1Mi", limit: "8Mi" } }))
  const names = ["cpu.max", "cpu.weight", "memory.low", "memory.max", "memory.swap.max"]
  expect(names.map((name) => readFileSync(file(name), "utf8"))).toEqual([
    "150000 100000",
    "100",
    "1048576",
    "8388608",
    "0",
  ])
  const ranOut = (count) =>
    writeFileSync(file("memory.events"), `oom 1\noom_kill ${count}\n`) ?? cgroup.hasRunOutOfMemory
  expect([ranOut(0), ranOut(1)]).toEqual([false, true])
})
