// Does the benchmark's work through dsh's own public services, and answers with the seconds it took.
import fs from 'node:fs'
import path from 'node:path'
import zlib from 'node:zlib'

export const inject = ['webServer', 'workspaceRegistry', 'sessionPersistence', 'sessionProjectionCache']

export function apply(ctx) {
  const registry = ctx.workspaceRegistry

  async function readOne(id) {
    const handle = await ctx.sessionPersistence.open(id, 'read')
    const { events } = await handle.read()
    await handle.close()
    return { handle, events }
  }

  const tasks = {
    async read({ ids }) {
      for (const id of ids) await readOne(id)
    },
    async archive({ ids }) {
      for (const id of ids) await registry.archiveSession(id)
    },
    // The header index is refreshed once for the batch, which favours dsh: it costs a full listing.
    async move({ ids, to }) {
      const target = await registry.create(to)
      for (const id of ids) {
        const source = registry.list().find((workspace) => workspace.record.sessionIds.includes(id))
        const [from, into] = [source.path, to].map((cwd) => ctx.sessionPersistence.locate({ id, cwd }).path)
        const stored = fs.readFileSync(from)
        const { buffer, engine } = zlib.zstdDecompressSync(stored.subarray(0, stored.indexOf(stored.subarray(0, 4), 4)), { info: true })
        const header = zlib.zstdCompressSync(`${JSON.stringify({ ...JSON.parse(buffer), cwd: to })}\n`)
        fs.mkdirSync(path.dirname(into), { recursive: true })
        fs.writeFileSync(into, Buffer.concat([header, stored.subarray(engine.bytesWritten)]), { flush: true })
        fs.rmSync(path.dirname(from), { recursive: true })
        await source.detachSession(id)
      }
      await registry.archiveSession('no-such-session').catch(() => {})
      for (const id of ids) {
        await target.attachSession(id)
        const { handle, events } = await readOne(id)
        ctx.sessionProjectionCache.coldSnapshot(handle.header, handle.inheritedEventCount, events)
      }
    },
  }

  async function handler(request, response) {
    const { task, ...values } = JSON.parse(Buffer.concat(await request.toArray()))
    const started = performance.now()
    const error = await tasks[task](values).catch((failure) => failure.stack)
    response.end(JSON.stringify({ seconds: (performance.now() - started) / 1000, error }))
  }

  ctx.effect(() => ctx.webServer.register({ kind: 'exact', path: '/baseline', handler }))
}
