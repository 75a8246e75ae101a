// `dsh web` from the 0.2.1rc2 wheel cannot resolve its directory picker, which is packed only
// beneath another package. When that one import fails, resolve it from there.
const { registerHooks } = require('node:module')

const PICKER = '@deepseek-ai/dsh-host-directory-picker'
const HOLDER = `file:///snapshot/node/node_modules/@deepseek-ai/dsh/node_modules/${PICKER}-browse/lib/index.js`

registerHooks({
  resolve(specifier, context, nextResolve) {
    const isAffected = specifier === PICKER && context.parentURL?.includes('/snapshot/node/')
    return nextResolve(specifier, isAffected ? { ...context, parentURL: HOLDER } : context)
  },
})
