// Does the benchmark's work through dsh's own public services, and answers with the seconds it took.
import fs from 'node:fs'
import path from 'node:path'
import zlib from 'node:zlib'

export const inject = ['webServer', 'workspaceRegistry', 'sessionPersistence', 'sessionProjectionCache']

const BUDGET_MS = 25_000

/** A loop that outlasts the budget is stopped, and its time is scaled to `total` items. */
async function eachOf(ids, act, total = ids.length) {
  const started = performance.now()
  let count = 0
  while (count < ids.length && performance.now() - started < BUDGET_MS) await act(ids[count++])
  return { done: ids.slice(0, count), seconds: ((performance.now() - started) / 1000) * (total / count) }
}

export function apply(ctx) {
  const registry = ctx.workspaceRegistry

  async function read(id) {
    const handle = await ctx.sessionPersistence.open(id, 'read')
    const { events } = await handle.read()
    await handle.close()
    return { handle, events }
  }

  async function moveOut(id, to) {
    const source = registry.list().find((workspace) => workspace.record.sessionIds.includes(id))
    const [from, into] = [source.path, to].map((cwd) => ctx.sessionPersistence.locate({ id, cwd }).path)
    const stored = fs.readFileSync(from)
    const bodyStart = stored.indexOf(stored.subarray(0, 4), 4)
    const header = { ...JSON.parse(zlib.zstdDecompressSync(stored.subarray(0, bodyStart))), cwd: to }
    const content = Buffer.concat([zlib.zstdCompressSync(`${JSON.stringify(header)}\n`), stored.subarray(bodyStart)])
    fs.mkdirSync(path.dirname(into), { recursive: true })
    fs.writeFileSync(into, content, { flush: true })
    fs.rmSync(path.dirname(from), { recursive: true })
    await source.detachSession(id)
  }

  const tasks = {
    read: async ({ ids }) => (await eachOf(ids, read)).seconds,
    archive: async ({ ids }) => (await eachOf(ids, (id) => registry.archiveSession(id))).seconds,
    async move({ ids, to }) {
      const target = await registry.create(to)
      const leaving = await eachOf(ids, (id) => moveOut(id, to))
      // Refreshes the header index once for the batch, which favours dsh: it costs a full listing.
      const indexing = await eachOf(['no-such-session'], (id) => registry.archiveSession(id).catch(() => {}))
      const moveIn = async (id) => {
        await target.attachSession(id)
        const { handle, events } = await read(id)
        ctx.sessionProjectionCache.coldSnapshot(handle.header, handle.inheritedEventCount, events)
      }
      return leaving.seconds + indexing.seconds + (await eachOf(leaving.done, moveIn, ids.length)).seconds
    },
  }

  async function handler(request, response) {
    const { task, ...values } = JSON.parse(Buffer.concat(await request.toArray()))
    const reply = await tasks[task](values).then((seconds) => ({ seconds }), ({ stack }) => ({ error: stack }))
    response.end(JSON.stringify(reply))
  }

  ctx.effect(() => ctx.webServer.register({ kind: 'exact', path: '/baseline', handler }))
}
