// The model's tools, as the worker defines them. Each call is forwarded to the worker, which decides.

import fs from 'node:fs'
import { show } from './switches.mjs'
import { ask } from './worker.mjs'

const TOOLS_FILE = new URL('./tools.json', import.meta.url)

/** dsh reports "rejected" also where its policy is never to ask. */
async function approvalOf(ctx, request) {
  const approval = ctx.get('approval')
  if (!approval || !request.agent) return 'unavailable'
  const outcome = await approval.request(request)
  return outcome === 'rejected' && approval.effectivePolicy?.(request.agent.session) === 'never'
    ? 'never-asked'
    : outcome
}

export function addTools(ctx) {
  const add = (definition) =>
    ctx.tools.register({
      ...definition,
      output: {
        schema: { type: 'object' },
        render: (_, value) => [{ type: 'text', text: JSON.stringify(value, null, 2) }],
      },
      async execute(values, { agent, callId, signal }) {
        const call = { name: definition.name, arguments: values, session: agent?.id }
        let reply = await ask('/api/dsh/tool', call)
        if (reply.question) {
          const approval = await approvalOf(ctx, {
            agent,
            toolName: definition.name,
            callId,
            reason: reply.question,
            displayReason: reply.translations,
            signal,
          })
          reply = await ask('/api/dsh/tool', { ...call, approval })
        }
        if (reply.switch_to) show(ctx, { id: reply.switch_to })
        return reply.value
      },
    })
  let removers = []
  const reload = () => {
    for (const remove of removers) remove()
    removers = []
    try {
      for (const definition of JSON.parse(fs.readFileSync(TOOLS_FILE, 'utf8'))) removers.push(add(definition))
    } catch (error) {
      if (error.code !== 'ENOENT') ctx.logger.warn(`dsh-steward: model tools: ${error}`)
    }
  }
  reload()
  ctx.on('dsh-steward/reload-tools', reload)
}
