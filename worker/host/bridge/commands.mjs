// Slash commands. Each is forwarded to the worker, which decides.

import { show } from './switches.mjs'
import { ask } from './worker.mjs'

const NEW = ['Start a new conversation in this workspace']
const OWN = ['Carry messages to another conversation', 'info | take SEQ… | list | drop | to DIR | add ID | panel']
const YIELDING = {
  new: NEW,
  clear: NEW,
  'external-session': [
    "Conversations that a project's repository carries",
    'status | list | move ID in|out | git-status',
  ],
}

export function addCommands(ctx) {
  const add = (name, description, hint) =>
    ctx.commands.register({
      name,
      description,
      ...(hint && { input: { hint } }),
      async handler({ agent, rawInput }) {
        try {
          const port = ctx.get('webServer')?.port
          const link = `${port ? `http://127.0.0.1:${port}` : ''}/api/dsh-steward/panel`
          const reply = await ask('/api/dsh/command', { name, input: rawInput, session: agent.id, link })
          if (reply.switch_to) show(ctx, { id: reply.switch_to })
          return { kind: 'success', text: reply.text }
        } catch (error) {
          return { kind: 'error', text: error.message }
        }
      },
    })
  add('steward', ...OWN)
  // Later, so that a command of dsh's own, or of another plugin, is registered first and wins.
  ctx
    .get('loader')
    .await()
    .then(
      () => {
        for (const [name, words] of Object.entries(YIELDING)) {
          try {
            add(name, ...words)
          } catch {
            // the name is taken
          }
        }
      },
      () => {},
    )
}
