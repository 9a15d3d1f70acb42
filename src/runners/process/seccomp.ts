import pLimit from "p-limit"
import { launchFailed } from "../faults.ts"
import { runTool } from "./tools.ts"

const AUDIT_ARCHES: Readonly<Record<string, number>> = { x64: 0xc000003e, arm64: 0xc00000b7 }
/** On x86-64, calls from this number up are the x32 ones, by which a list could be evaded. */
const FIRST_X32_CALL = 0x40000000
const [LOAD, IF_EQUAL, IF_AT_LEAST, RETURN] = [0x20, 0x15, 0x35, 0x06]
const [CALL_OFFSET, ARCH_OFFSET] = [0, 4]
const ALLOW = 0x7fff0000
const FAIL_WITH_EPERM = 0x00050001

/** What setpriv calls between loading the filter and becoming the workload. */
const NEEDED_TO_START = ["execve", "prctl", "capget", "capset", "gettid", "close"]

type Instruction = readonly [code: number, value: number, skipIfTrue?: number, skipIfFalse?: number]

const numbers = new Map<string, number>()
const fewAtOnce = pLimit(4)

/** Negative for a call that only other architectures have. */
async function numberOf(call: string): Promise<number> {
  const number = numbers.get(call) ?? Number(await fewAtOnce(() => runTool("scmp_sys_resolver", [call])))
  if (/^\d/.test(call) || number === -1) throw launchFailed(`There is no system call "${call}".`)
  numbers.set(call, number)
  return number
}

const rulesFor = async (calls: readonly string[], verdict: number): Promise<Instruction[]> =>
  (await Promise.all([...new Set(calls)].map(numberOf)))
    .filter((number) => number >= 0)
    .flatMap((number): Instruction[] => [
      [IF_EQUAL, number, 0, 1],
      [RETURN, verdict],
    ])

/** A BPF program under which a call fails with EPERM if it is denied, or if others are allowed and it is not. */
export async function compileFilter(allowed: readonly string[], denied: readonly string[]): Promise<Buffer> {
  const arch = AUDIT_ARCHES[process.arch]
  if (arch === undefined) throw new Error(`system calls cannot be filtered on ${process.arch}`)
  const vital = denied.find((call) => NEEDED_TO_START.includes(call))
  if (vital) throw launchFailed(`The system call "${vital}" cannot be denied, since starting the process takes it.`)
  const program: Instruction[] = [
    [LOAD, ARCH_OFFSET],
    [IF_EQUAL, arch, 1, 0],
    [RETURN, FAIL_WITH_EPERM],
    [LOAD, CALL_OFFSET],
    [IF_AT_LEAST, FIRST_X32_CALL, 0, 1],
    [RETURN, FAIL_WITH_EPERM],
    ...(await rulesFor(denied, FAIL_WITH_EPERM)),
    ...(await rulesFor(allowed.length > 0 ? [...allowed, ...NEEDED_TO_START] : [], ALLOW)),
    [RETURN, allowed.length > 0 ? FAIL_WITH_EPERM : ALLOW],
  ]
  const bytes = Buffer.alloc(8 * program.length)
  for (const [at, [code, value, skipIfTrue = 0, skipIfFalse = 0]] of program.entries()) {
    bytes.writeUInt16LE(code, 8 * at)
    bytes.set([skipIfTrue, skipIfFalse], 8 * at + 2)
    bytes.writeUInt32LE(value, 8 * at + 4)
  }
  return bytes
}
