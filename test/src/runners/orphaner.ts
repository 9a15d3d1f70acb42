// Starts one instance, and is then killed as rune might be.

import { systemTime } from "../../../src/ports/time.ts"
import { Folders } from "../../../src/runners/folders.ts"
import { makeProcessRuntime } from "../../../src/runners/process/runtime.ts"
import { launchOf } from "./support.ts"

const dataDir = process.argv[2]
const instance = JSON.parse(process.argv[3])
await makeProcessRuntime({ folders: new Folders(dataDir), time: systemTime }).start(instance, launchOf(instance, 2))
process.kill(process.pid, "SIGKILL")
