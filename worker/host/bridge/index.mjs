// The bridge lets dsh-steward ask a running dsh for what only dsh may do. It holds no policy.

export const name = 'dsh-steward-bridge'

export async function apply(ctx) {
  // Each half loads by itself, and a fault in either is only a warning: it must never stop dsh.
  for (const half of ['./server.mjs', './surface.mjs']) {
    try {
      const { start } = await import(half)
      await start(ctx)
    } catch (error) {
      ctx.logger.warn(`dsh-steward: ${half} did not start: ${error}`)
    }
  }
}
