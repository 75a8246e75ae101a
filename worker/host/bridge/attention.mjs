// Which sessions someone is using. dsh keeps a session loaded until it exits, so being loaded says nothing.

import { activity, hasTerminal, occupation } from './sessions.mjs'

const watched = new Map() // how many pages show each session
let loadedEarlier = new Set() // a page may have been showing any of these since before we counted
let history

/** Private: a page follows the history of the session that it shows, also in a hidden tab. */
export function start(ctx) {
  ctx.inject(['sessionController'], (scoped) => {
    const found = scoped.sessionController.history
    if (typeof found?.follow !== 'function' || !(found.closeFollowers instanceof Set)) return
    const { follow } = Object.getPrototypeOf(found)
    loadedEarlier = new Set(ctx.get('sessions').list().map(({ id }) => id))
    scoped.effect(() => {
      history = found
      history.follow = async function* (request, signal) {
        const { sessionId, parentSessionId = sessionId } = request?.address ?? {}
        count(parentSessionId, 1)
        try {
          yield* follow.call(this, request, signal)
        } finally {
          count(parentSessionId, -1)
        }
      }
      return () => {
        delete found.follow
        history = undefined
      }
    })
  })
}

function count(id, change) {
  const pages = (watched.get(id) ?? 0) + change
  if (pages) watched.set(id, pages)
  else watched.delete(id)
}

function screenUse(ctx, id) {
  if (watched.has(id)) return 'screen'
  if (!history) return ctx.get('sessionController') && ctx.get('sessions').get(id) && 'unknown'
  const counted = [...watched.values()].reduce((sum, pages) => sum + pages, 0)
  if (history.closeFollowers.size <= counted) loadedEarlier.clear()
  return loadedEarlier.has(id) && 'unknown'
}

/** Why a sweep must leave a session in the sidebar, if it must. */
export async function use(ctx, id) {
  const work = await activity(ctx, id)
  return work[0] || occupation(ctx, id) || (hasTerminal(ctx, id) && 'terminal') || screenUse(ctx, id)
}

export async function inUse(ctx) {
  const ids = [...new Set([...(ctx.get('sessions')?.list() ?? []).map(({ id }) => id), ...watched.keys()])]
  const uses = await Promise.all(ids.map(async (id) => [id, await use(ctx, id)]))
  return uses.filter(([, kind]) => kind)
}
