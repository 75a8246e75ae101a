// The browser half. It loads the panel's modules, which dsh serves behind its own sign-in.

window.__ModuleLoader__.load({
  id: 'dsh-steward-bridge',
  factory(require) {
    function apply(ctx) {
      const entry = new URL('api/dsh-steward/panel/dsh/main.js', document.baseURI)
      // Not awaited, and only a warning if it fails: it must never hold up dsh's page.
      import(entry).then(({ start }) => start(ctx, require)).catch((error) => console.warn('dsh-steward:', error))
    }

    return { inject: ['slots', 'sessions', 'layout', 'uiWorkspace', 'uiConversation'], apply }
  },
})
