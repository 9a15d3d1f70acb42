import type { Language } from "../../../domain/instance/template.ts"

/*
 * The loop that runs inside an instance, with the mark and the handler as its arguments. It reads a line of `SIZE RUN`
 * and that many bytes: first the code, and then one payload after another. It answers each with a line of
 * `MARK STATUS`, the output or the error, and a line of `MARK`. Whatever else it prints is the run's log.
 */

const NODE = String.raw`
const fs = require("fs")
const [mark, handler] = process.argv.slice(1)
const [name = "handler", moduleName = "main"] = handler.split(".").filter(Boolean).reverse()
for (const stream of [process.stdout, process.stderr]) stream._handle.setBlocking(true)
let call
async function load(code) {
  const path = "/tmp/" + moduleName + (/^(export|import)\s/m.test(code) ? ".mjs" : ".cjs")
  fs.writeFileSync(path, code)
  const loaded = path.endsWith(".mjs") ? await import(path) : require(path)
  call = loaded[name] ?? (handler ? undefined : (loaded.default ?? loaded))
  if (typeof call !== "function") throw "The code exports no function named " + name + "."
}
async function serve(text, run) {
  const answer = (status, body) => process.stdout.write("\n" + mark + " " + status + "\n" + body + "\n" + mark + "\n")
  try {
    answer(0, JSON.stringify(await (call ? call(JSON.parse(text), { run }) : load(text))) ?? "null")
  } catch (error) {
    console.error(error)
    answer(1, String(error))
  }
}
let held = Buffer.alloc(0)
process.stdin.on("end", () => process.exit()).on("data", (chunk) => {
  held = Buffer.concat([held, chunk])
  const start = held.indexOf(10) + 1
  const [size, run] = held.toString("utf8", 0, start).trim().split(" ")
  if (start === 0 || held.length < start + Number(size)) return
  serve(held.toString("utf8", start), run)
  held = Buffer.alloc(0)
})
`

const PYTHON = String.raw`
import inspect, json, os, sys, traceback, types
mark, handler = sys.argv[1:]
module_name, _, name = (handler or "handler").rpartition(".")
requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "w", encoding="utf-8", errors="replace")
os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
call = None
def load(code):
    global call, arity
    module = sys.modules[module_name or "main"] = types.ModuleType(module_name or "main")
    exec(compile(code, module.__name__ + ".py", "exec"), module.__dict__)
    call = getattr(module, name)
    arity = len(inspect.signature(call).parameters)
def invoke(text, run):
    value = call(*[json.loads(text), {"run": run}][:arity])
    return __import__("asyncio").run(value) if inspect.iscoroutine(value) else value
for header in requests:
    size, run = header.decode().split()
    text = requests.read(int(size))
    try:
        status, body = 0, json.dumps(invoke(text, run) if call else load(text), allow_nan=False, separators=(",", ":"))
    except Exception as error:
        traceback.print_exc()
        status, body = 1, type(error).__name__ + ": " + str(error)
    answers.write("\n%s %d\n%s\n%s\n" % (mark, status, body, mark))
    answers.flush()
`

const SHELL = String.raw`
mark=$1 handler=$2
answer() { printf '\n%s %s\n' "$mark" "$1"; cat "$2"; printf '\n%s\n' "$mark"; }
read -r size run && head -c "$size" > main.sh && answer 0 /dev/null
while read -r size run; do
  head -c "$size" > .payload
  RUNE_FUNCTION_RUN=$run sh -ec '. ./main.sh; [ -z "$0" ] || "$0"' "$handler" < .payload > .output
  answer $? .output
done
`

export const BOOTSTRAPS: Readonly<Record<Language, readonly string[]>> = {
  node: ["node", "-e", NODE],
  python: ["python3", "-u", "-c", PYTHON],
  shell: ["sh", "-c", SHELL, "sh"],
}
