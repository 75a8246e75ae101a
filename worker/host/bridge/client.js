// The browser half: opens the conversation that a command or a tool switched to.

window.__ModuleLoader__.load({
  id: 'dsh-steward-bridge',
  factory() {
    const RECONNECT_MS = 2000
    const OPEN_TRIES = 40
    const OPEN_PAUSE_MS = 100
    const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms))

    // The switch can arrive before the page has heard of the session.
    async function open(ctx, sessionId) {
      for (let tries = 0; tries < OPEN_TRIES; tries += 1) {
        try {
          return ctx.uiWorkspace.openSession(sessionId)
        } catch {
          await pause(OPEN_PAUSE_MS)
        }
      }
      console.warn(`dsh-steward: could not switch to ${sessionId}`)
    }

    // Only a visible page listens: browsers allow few connections to one host.
    async function listen(ctx, signal) {
      while (!signal.aborted) {
        try {
          if (document.hidden) throw new Error('hidden')
          const { sessionId } = await (await fetch('api/dsh-steward/switch', { signal })).json()
          if (sessionId) await open(ctx, sessionId)
        } catch {
          await pause(RECONNECT_MS)
        }
      }
    }

    function apply(ctx) {
      ctx.effect(() => {
        const lifetime = new AbortController()
        listen(ctx, lifetime.signal)
        return () => lifetime.abort()
      })
    }

    return { inject: ['uiWorkspace'], apply }
  },
})
