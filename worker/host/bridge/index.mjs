// The bridge lets dsh-steward ask a running dsh for what only dsh may do. It holds no policy.

export const name = 'dsh-steward-bridge'

export async function apply(ctx) {
  // Each module loads by itself, and a fault in one is only a warning: it must never stop dsh.
  for (const module of ['./attention.mjs', './server.mjs', './surface.mjs']) {
    try {
      const { start } = await import(module)
      await start(ctx)
    } catch (error) {
      ctx.logger.warn(`dsh-steward: ${module} did not start: ${error}`)
    }
  }
}
