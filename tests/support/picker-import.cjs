// `dsh web` from the 0.2.1rc2 wheel cannot resolve its directory picker, which is packed only
// beneath another package. When that one import fails, name the packed file.
const { registerHooks } = require('node:module')

const PICKER = '@deepseek-ai/dsh-host-directory-picker'
const PACKED = ['/snapshot/node', '@deepseek-ai/dsh', `${PICKER}-browse`, PICKER].join('/node_modules/')

registerHooks({
  resolve(specifier, context, nextResolve) {
    try {
      return nextResolve(specifier, context)
    } catch (error) {
      if (specifier !== PICKER) throw error
      return { url: `file://${PACKED}/lib/index.js`, format: 'module', shortCircuit: true }
    }
  },
})
