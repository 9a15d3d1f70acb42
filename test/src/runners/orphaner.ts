// Starts one instance, and is then killed as rune might be.

import { systemTime } from "../../../src/ports/time.ts"
import { Folders } from "../../../src/runners/folders.ts"
import { makeProcessRuntime } from "../../../src/runners/process/runtime.ts"

const [dataDir, instance] = process.argv.slice(2)
await makeProcessRuntime({ folders: new Folders(dataDir), time: systemTime }).start(JSON.parse(instance), 2)
process.kill(process.pid, "SIGKILL")
