import { spawnSync } from "node:child_process"

/** As root, runs this program again in a network namespace with only loopback, and exits with it. */
export function isolate(): void {
  if (process.env.BENCH_ISOLATED || process.getuid?.() !== 0) return
  const again = [process.execPath, ...process.execArgv, ...process.argv.slice(1)]
  const { status, error } = spawnSync(
    "unshare",
    ["--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh", ...again],
    {
      stdio: "inherit",
      env: { ...process.env, BENCH_ISOLATED: "yes" },
    },
  )
  if (error) throw error
  process.exit(status ?? 1)
}
