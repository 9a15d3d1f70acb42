import type { VNode } from "preact"
import { useEffect } from "preact/hooks"
import { CODE_MARK } from "../../contract/dashboard.ts"
import { token } from "../data/api.ts"
import { Cell, isVisible, useCell } from "../data/cell.ts"
import { follow, outage } from "../data/live.ts"
import { caller, signIn } from "../data/session.ts"
import { Failure } from "../parts/states.tsx"
import { Shell } from "./shell.tsx"
import { SignIn } from "./sign-in.tsx"

const arrival = new Cell<{ readonly isPending?: true; readonly refusal?: unknown }>({})

/** The code leaves the address bar before it is spent. */
function spendCode(): void {
  if (!location.hash.startsWith(CODE_MARK)) return
  const code = location.hash.slice(CODE_MARK.length)
  history.replaceState(null, "", "#/")
  arrival.set({ isPending: true })
  signIn(code).then(
    () => arrival.set({}),
    (refusal: unknown) => arrival.set({ refusal }),
  )
}
spendCode()
addEventListener("hashchange", spendCode)

// Nothing that one session has seen is left in memory for the next.
token.subscribe(() => caller.value && location.reload())

function Session(): VNode | null {
  const [isSeen, known, error] = [useCell(isVisible), useCell(caller), useCell(outage)]
  // A browser has six connections to a server, for all its tabs, so a hidden one gives up its stream.
  const isWanted = isSeen || !known
  useEffect(() => {
    const left = new AbortController()
    if (isWanted) void follow(left.signal)
    return () => left.abort()
  }, [isWanted])
  if (known) return <Shell />
  return <main class="gate">{error !== undefined && <Failure error={error} />}</main>
}

export function App(): VNode | null {
  const [{ isPending, refusal }, session] = [useCell(arrival), useCell(token)]
  if (isPending) return null
  return session ? <Session /> : <SignIn refusal={refusal} />
}
