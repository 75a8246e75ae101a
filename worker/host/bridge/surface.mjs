// Slash commands, model tools and page switches. All are forwarded to the worker, which decides.

import fs from 'node:fs'
import http from 'node:http'
import path from 'node:path'
import { RUN_FOLDER } from './server.mjs'

const TOOLS_FILE = new URL('./tools.json', import.meta.url)
const WORKER_TIMEOUT_MS = 30_000
const POLL_MS = 25_000
const WORKER_DOWN = 'dsh-steward is not running. Start it with `dsh-steward run`.'

const panel = () => JSON.parse(fs.readFileSync(path.join(RUN_FOLDER, 'panel.json'), 'utf8'))

async function ask(route, body) {
  let response
  try {
    const socketPath = fs.realpathSync(path.join(RUN_FOLDER, 'api.sock'))
    if (fs.statSync(socketPath).uid !== fs.statSync(RUN_FOLDER).uid) throw new Error('not our socket')
    const headers = { authorization: `Bearer ${panel().token}`, 'content-type': 'application/json' }
    const options = { socketPath, path: route, method: 'POST', headers, agent: false }
    response = await new Promise((resolve, reject) => {
      const signal = AbortSignal.timeout(WORKER_TIMEOUT_MS)
      http.request({ ...options, signal }, resolve).on('error', reject).end(JSON.stringify(body))
    })
  } catch (error) {
    throw new Error(error.name === 'AbortError' ? 'dsh-steward did not answer in time.' : WORKER_DOWN)
  }
  const reply = JSON.parse(Buffer.concat(await response.toArray()))
  if (response.statusCode !== 200) throw new Error(reply.error)
  return reply
}

/** Holds the latest switch until one page has taken it, and never gives it out again. */
class Switches {
  pending = null
  waiting = new Set()

  offer(sessionId) {
    if (!sessionId) return
    this.pending = this.waiting.size ? null : sessionId
    for (const deliver of this.waiting) deliver(sessionId)
  }

  take(signal) {
    return new Promise((resolve) => {
      const deliver = (sessionId) => {
        clearTimeout(timer)
        this.waiting.delete(deliver)
        resolve(sessionId)
      }
      const timer = setTimeout(deliver, POLL_MS, null).unref()
      signal?.addEventListener('abort', () => deliver(null), { once: true })
      this.waiting.add(deliver)
      if (this.pending) this.offer(this.pending)
    })
  }
}

function addCommands(ctx, switches) {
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
          switches.offer(reply.switch_to)
          return { kind: 'success', text: reply.text }
        } catch (error) {
          return { kind: 'error', text: error.message }
        }
      },
    })
  add('steward', 'Carry messages to another conversation', 'info | take SEQ… | list | drop | to DIR | add ID | panel')
  // Later, so that a command of dsh's own by either name is registered first and wins.
  ctx.get('loader').await().then(() => {
    for (const name of ['new', 'clear']) {
      try {
        add(name, 'Start a new conversation in this workspace')
      } catch {
        // dsh has one already
      }
    }
  }, () => {})
}

function addTools(ctx, switches) {
  const add = ({ approval, ...definition }) =>
    ctx.tools.register({
      ...definition,
      output: { schema: { type: 'object' }, render: (_, value) => [{ type: 'text', text: JSON.stringify(value, null, 2) }] },
      async execute(values, { agent, callId, signal }) {
        const call = { name: definition.name, arguments: values, session: agent?.id }
        if (approval) {
          const { reason } = await ask('/api/dsh/tool', { ...call, approved: false })
          const request = { agent, toolName: definition.name, callId, reason, signal }
          const outcome = (agent && (await ctx.get('approval')?.request(request))) ?? 'unavailable'
          if (outcome !== 'allowed-once') throw new Error(`Nothing was changed: approval was ${outcome}.`)
        }
        const reply = await ask('/api/dsh/tool', { ...call, approved: true })
        switches.offer(reply.switch_to)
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

/** dsh authenticates these routes, so the panel's token never has to appear in a transcript. */
function addRoutes(ctx, switches) {
  const add = (name, fetch) =>
    ctx.connection.fetch?.register({ path: `/api/dsh-steward/${name}`, methods: ['GET'], requestBody: 'buffered', fetch })
  const headers = { 'cache-control': 'no-store' }
  add('switch', async (request) => Response.json({ sessionId: await switches.take(request.signal) }, { headers }))
  add('panel', async () => {
    try {
      return new Response(null, { status: 302, headers: { ...headers, location: panel().url } })
    } catch {
      return new Response(WORKER_DOWN, { status: 503, headers })
    }
  })
}

export function start(ctx) {
  const switches = new Switches()
  for (const [service, add] of Object.entries({ commands: addCommands, tools: addTools, connection: addRoutes })) {
    ctx.inject([service], (scoped) => {
      try {
        add(scoped, switches)
      } catch (error) {
        ctx.logger.warn(`dsh-steward: ${service}: ${error}`)
      }
    })
  }
}
