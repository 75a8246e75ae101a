// To move or rewrite a session, the worker has dsh close it. If it is on screen, dsh's page then says
// "Session unavailable" for good. This resumes it, with its draft.

import { get, pause } from '../api.js'
import { tell } from '../notices.js'
import { onScreen, summaryOf } from './navigation.js'

const LOOK_MS = 200

const isClosed = (ctx, id) => onScreen(ctx) === id && ctx.sessions.binding(id)?.session.getSnapshot().removed

/** Resuming it sooner would take it back from the job that closed it. */
async function isLeftAlone() {
  const jobs = await get('jobs', { limit: 1 }).catch(() => [])
  return !jobs.some((job) => job.state === 'running')
}

/**
 * Private. The view is kept and its session resumed, since only that keeps the draft's attachments, the scroll
 * position and the side panel. A draft's uploads belonged to the session as it was, so they are sent again.
 */
async function resume(ctx, id) {
  const { session, ctx: scope } = ctx.sessions.binding(id)
  ctx.sessions.manager.projectionStores.set(id, session.projections)
  session.removed = false
  await session.resync()
  const conversation = ctx.get('conversation')
  conversation.rebindDraftFiles(id, conversation.input.for(scope).snapshot.attachmentIds)
}

export function keepUsable(ctx) {
  let isWatching = false

  async function watch(id) {
    isWatching = true
    try {
      do await pause(LOOK_MS)
      while (isClosed(ctx, id) && !(await isLeftAlone()))
      if (isClosed(ctx, id) && summaryOf(ctx, id)) await resume(ctx, id)
    } catch {
      tell('Reload the page to go on with this conversation.')
    } finally {
      isWatching = false
    }
  }

  const look = () => {
    const id = onScreen(ctx)
    if (id && !isWatching && summaryOf(ctx, id) && isClosed(ctx, id)) watch(id)
  }
  ctx.effect(() => ctx.sessions.list.subscribe(look))
}
