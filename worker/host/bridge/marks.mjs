// Archives and restores sessions in the registry in dsh's memory.

import { use } from './attention.mjs'
import { activity } from './sessions.mjs'

export const isFunction = (value) => typeof value === 'function'
export const without = (ids, dropped) => [...new Set(ids)].filter((id) => !dropped.has(id))

export async function editMarks(ctx, archive, unarchive, unpin, onlyIfUnused) {
  if (!archive.length && !unarchive.length) return []
  const registry = ctx.get('workspaceRegistry')

  async function sort() {
    const pinned = new Set(registry.pinnedSessionIds)
    const whyNot = async (id) => (onlyIfUnused ? (pinned.has(id) && 'pin') || use(ctx, id) : (await activity(ctx, id))[0])
    const reasons = await Promise.all(archive.map(async (id) => [id, await whyNot(id)]))
    return [reasons.filter(([, reason]) => !reason).map(([id]) => id), reasons.filter(([, reason]) => reason)]
  }

  if (![registry.enqueueOperation, registry.setState, registry.requireState].every(isFunction)) {
    // The public route rewrites the file once for each id.
    const [hidden, refused] = await sort()
    for (const id of hidden) await registry.archiveSession(id).catch((error) => refused.push([id, error.name]))
    for (const id of unarchive) await registry.unarchiveSession(id)
    for (const id of unpin) await registry.unpinSession(id)
    return refused
  }
  return registry.enqueueOperation(async () => {
    const [hidden, refused] = await sort()
    const state = registry.requireState()
    await registry.setState({
      ...state,
      archivedSessionIds: without([...state.archivedSessionIds, ...hidden], new Set(unarchive)),
      pinnedSessionIds: without(state.pinnedSessionIds, new Set([...hidden, ...unpin])),
    })
    return refused
  })
}
