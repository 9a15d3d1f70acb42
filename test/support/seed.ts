import fc from "fast-check"

// The same cases every time, so that a run fails only for a change. RUNE_TEST_SEED explores others.
fc.configureGlobal({ seed: Number(process.env.RUNE_TEST_SEED ?? 1) })
