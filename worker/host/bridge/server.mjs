// Answers the worker: one JSON line in and one out for each connection, on an owner-only socket.

import { randomBytes } from 'node:crypto'
import fs from 'node:fs'
import net from 'node:net'
import os from 'node:os'
import path from 'node:path'
import { inUse } from './attention.mjs'
import { applyChange, missingMembers } from './registry.mjs'
import { append, close, defaultPermission, flush, logName, presets, prompt } from './sessions.mjs'
import { show } from './switches.mjs'
import { uploads } from './uploads.mjs'

const PROTOCOL = 2
const MAX_SOCKET_PATH_BYTES = 100
const MAX_REQUEST_CHARACTERS = 256 * 1024 * 1024
const REGISTRY_PACKAGE = '@deepseek-ai/dsh-workspace'
const STORAGE_PACKAGE = '@deepseek-ai/dsh-storage-json'

// Found as dsh finds it. These files may have been loaded from another home, which this one is a copy of.
const HOME = path.resolve((process.env.DSH_HOME?.trim() ? process.env.DSH_HOME : '~/.dsh').replace(/^~(?=\/|$)/, os.homedir()))
export const RUN_FOLDER = path.join(HOME, 'steward', 'run')

/** The same for a folder by any path, as worker/core/system.py has it. */
function identity(folder) {
  const found = fs.statSync(folder, { bigint: true, throwIfNoEntry: false })
  return found ? `${found.dev}-${found.ino}` : null
}

function folders(ctx) {
  const storage = [...ctx.get('loader').entries()].find((entry) => entry.options.name === STORAGE_PACKAGE)
  const roots = { home: HOME, sessions: ctx.get('sessionPersistence')?.root, storages: storage?.fiber?.config?.root }
  const known = Object.entries(roots).filter(([, root]) => typeof root === 'string')
  return Object.fromEntries(known.map(([name, root]) => [name, { path: path.resolve(root), identity: identity(root) }]))
}

function registryState(ctx) {
  if (ctx.get('workspaceRegistry')) return 'ready'
  const entries = [...ctx.get('loader').entries()]
  const names = entries.filter((entry) => !entry.disabled).map((entry) => entry.options.name)
  // Until the profile has loaded its storage, the lack of a registry proves nothing.
  return names.includes(REGISTRY_PACKAGE) || !ctx.get('sessionPersistence') ? 'starting' : 'absent'
}

function hello(ctx) {
  const open = (ctx.get('sessions')?.list() ?? []).map((session) => session.id)
  const registry = registryState(ctx)
  return {
    protocol: PROTOCOL,
    pid: process.pid,
    registry,
    folders: folders(ctx),
    log_name: logName(ctx),
    permission: defaultPermission(ctx),
    open,
    running: open.filter((id) => ctx.get('agents')?.get(id)?.status === 'running'),
    missing: registry === 'ready' ? missingMembers(ctx) : [],
  }
}

const reloadTools = (ctx) => ctx.emit('dsh-steward/reload-tools')

const READS = { hello, inUse, presets, reloadTools, show }
const WRITES = { apply: applyChange, close, flush, append, prompt, uploads }

export async function start(ctx) {
  // Writes run in order, so a repeat can never overtake a call that the worker gave up on.
  let lastWrite = Promise.resolve()

  async function answer(line) {
    const { method, arguments: values } = JSON.parse(line)
    if (Object.hasOwn(READS, method)) return READS[method](ctx, values)
    if (!Object.hasOwn(WRITES, method)) throw new Error(`unknown method ${method}; restart dsh`)
    const write = lastWrite.then(() => WRITES[method](ctx, values))
    lastWrite = write.catch(() => {})
    return write
  }

  const server = net.createServer((socket) => {
    let line = ''
    socket.setEncoding('utf8').unref()
    socket.on('error', () => {})
    socket.on('data', (text) => {
      line += text
      if (line.length > MAX_REQUEST_CHARACTERS) socket.destroy()
      if (!text.endsWith('\n')) return
      answer(line)
        .then((value) => JSON.stringify({ value }))
        .catch((error) => JSON.stringify({ error: String(error?.message ?? error) }))
        .then((reply) => socket.end(`${reply}\n`))
    })
  })
  server.on('error', (error) => ctx.logger.warn(`dsh-steward: ${error}`))

  fs.mkdirSync(RUN_FOLDER, { recursive: true, mode: 0o700 })
  const link = path.join(RUN_FOLDER, `dsh-${randomBytes(4).toString('hex')}.sock`)
  const shortFolder = Buffer.byteLength(link) > MAX_SOCKET_PATH_BYTES && fs.mkdtempSync(`/tmp/dsh-steward-${identity(RUN_FOLDER)}-`)
  const address = shortFolder ? path.join(shortFolder, 'socket') : link
  ctx.effect(() => () => {
    server.close()
    for (const leftover of [link, shortFolder]) if (leftover) fs.rmSync(leftover, { recursive: true, force: true })
  })
  await new Promise((resolve, reject) => server.once('error', reject).listen(address, resolve).unref())
  fs.chmodSync(address, 0o600)
  if (shortFolder) fs.symlinkSync(address, link)
}
