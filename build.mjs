import { chmod, cp, readFile, rm, writeFile } from "node:fs/promises"
import { build } from "esbuild"

const shared = { bundle: true, splitting: true, format: "esm", platform: "node", target: "node20", logLevel: "warning" }

await rm("dist", { recursive: true, force: true })

// The binary bundles its dependencies, which makes it start several times sooner. Native ones stay outside.
const program = {
  ...shared,
  outdir: "dist/bin",
  // acme-client brings an older copy, and two copies corrupt the registry of algorithms that they share.
  alias: { "@peculiar/x509": "@peculiar/x509" },
  // Less to read and parse at each start. Names stay, for stack traces and profiles.
  minifyWhitespace: true,
  lineLimit: 200,
  external: ["level", "msgpackr", "dockerode"],
  banner: {
    js: 'import { createRequire as requireFrom } from "node:module"; const require = requireFrom(import.meta.url);',
  },
}
await build({ ...program, entryPoints: { rune: "src/cli/main.ts" } })
// The edge process is one file, since it keeps running while an upgrade replaces the others.
await build({ ...program, entryPoints: { edge: "src/edge/main.ts" }, splitting: false })
await cp("src/contract/agent", "dist/bin/agent", { recursive: true })
await chmod("dist/bin/rune.js", 0o755)

// The libraries share their dependencies with the program that imports them.
await build({
  ...shared,
  entryPoints: {
    client: "src/client/index.ts",
    domain: "domain/index.ts",
    projections: "projections/index.ts",
    raft: "raft/index.ts",
    testing: "src/testing/index.ts",
  },
  outdir: "dist/lib",
  packages: "external",
})

// The dashboard holds all that it needs, down to its fonts, so it carries their licences too.
await build({
  entryPoints: { app: "src/ui/main.tsx", style: "src/ui/styles/index.css", icon: "src/ui/icon.svg" },
  outdir: "dist/ui",
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2023",
  loader: { ".woff2": "file", ".svg": "copy" },
  logLevel: "warning",
})
const bundled = ["preact", "uplot", "lucide", "@fontsource-variable/inter", "@fontsource-variable/jetbrains-mono"]
const licences = bundled.map(async (name) => `${name}\n\n${await readFile(`node_modules/${name}/LICENSE`, "utf8")}`)
await writeFile("dist/ui/licences.txt", (await Promise.all(licences)).join("\n\n"))
