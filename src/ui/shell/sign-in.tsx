import type { VNode } from "preact"
import { useState } from "preact/hooks"
import { CODE_MARK } from "../../contract/dashboard.ts"
import { messageOf } from "../../contract/thrown.ts"
import { signIn } from "../data/session.ts"
import { Logo } from "../parts/icon.tsx"
import { Notice } from "../parts/states.tsx"

export function SignIn({ refusal }: { readonly refusal: unknown }): VNode {
  const [error = refusal, setError] = useState<unknown>()
  return (
    <main class="gate">
      <form
        class="card stack"
        onSubmit={(event) => {
          event.preventDefault()
          const pasted = `${new FormData(event.currentTarget).get("secret")}`
          signIn(pasted.split(CODE_MARK).at(-1) ?? "").catch(setError)
        }}
      >
        <Logo />
        <h1>Sign in to Runelog</h1>
        <p class="muted">Run this where the CLI reaches the cluster, and open the link that it prints.</p>
        <pre class="command">rune ui</pre>
        <label>
          Or paste the link, its code or a token
          <input name="secret" type="password" autocomplete="off" required autofocus />
        </label>
        {error !== undefined && <Notice tone="bad">{messageOf(error)}</Notice>}
        <button type="submit" class="button solid">
          Sign in
        </button>
      </form>
    </main>
  )
}
