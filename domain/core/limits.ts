const MIB = 1024 * 1024

export const MAX_OBJECT_BYTES = MIB
export const MAX_REQUEST_BYTES = 16 * MIB
export const MAX_NESTING = 64
export const MAX_SCALE = 10_000
