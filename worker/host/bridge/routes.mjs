// What dsh's page can fetch. dsh admits only its signed-in owner, and the worker's token stays out of the page.

import fs from 'node:fs'
import path from 'node:path'
import { Readable } from 'node:stream'
import { fileURLToPath } from 'node:url'
import { hangUp, nextSwitch } from './switches.mjs'
import { panelAddress, send, WORKER_DOWN } from './worker.mjs'

const PANEL_FOLDER = fileURLToPath(new URL('./panel', import.meta.url))
const TYPES = { '.js': 'text/javascript; charset=utf-8', '.css': 'text/css; charset=utf-8' }
const HEADERS = { 'cache-control': 'no-store', 'x-content-type-options': 'nosniff' }
const PASSED_HEADERS = ['content-type', 'server-timing']

const refusal = (status, error) => Response.json({ error }, { status, headers: HEADERS })

/** dsh's routes are exact paths, so the worker's own address comes as a parameter. */
async function forward(request) {
  const { method, body, signal } = request
  const address = new URL(request.url).searchParams.get('address')
  const length = request.headers.get('content-length')
  if (!/^\/api\/[!-~]+$/.test(address)) return refusal(400, 'give an address under /api/')
  if (body && length === null) return refusal(411, 'send a Content-Length')
  try {
    const response = await send({ method, address, body: body ?? [], length: body ? length : 0, signal })
    const headers = { ...HEADERS, ...Object.fromEntries(PASSED_HEADERS.map((name) => [name, response.headers[name]])) }
    return new Response(Readable.toWeb(response), { status: response.statusCode, headers })
  } catch {
    return refusal(503, WORKER_DOWN)
  }
}

function leadToPanel() {
  try {
    return new Response(null, { status: 302, headers: { ...HEADERS, location: panelAddress().url } })
  } catch {
    return new Response(WORKER_DOWN, { status: 503, headers: HEADERS })
  }
}

export function addRoutes(ctx) {
  const add = (name, fetch, methods = ['GET'], requestBody = 'buffered') =>
    ctx.connection.fetch?.register({
      path: `/api/dsh-steward/${name}`,
      methods,
      requestBody,
      fetch: async (request) => fetch(request),
    })
  ctx.effect(() => hangUp)
  add('switch', async (request) => Response.json(await nextSwitch(request), { headers: HEADERS }))
  add('panel', leadToPanel)
  // Two, because dsh can stream a request's body only where every method has one.
  add('get', forward)
  add('post', forward, ['POST'], 'streaming')
  for (const name of fs.readdirSync(PANEL_FOLDER, { recursive: true })) {
    const headers = { ...HEADERS, 'content-type': TYPES[path.extname(name)] }
    if (!headers['content-type']) continue
    const content = fs.readFileSync(path.join(PANEL_FOLDER, name)) // now, since an upgrade removes this folder
    add(`panel/${name}`, () => new Response(content, { headers }))
  }
}
