import "effect/schema/SchemaJITCompiler/enable"
import { parentPort } from "node:worker_threads"
import { simulate } from "./simulate.ts"

parentPort.on("message", async (seed) => parentPort.postMessage(await simulate(seed)))
